"""From codes and factors to scores."""
