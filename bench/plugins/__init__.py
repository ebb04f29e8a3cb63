"""Finding, loading and configuring methods, metrics and data sets."""
