"""From stored scores to ranked tables."""
