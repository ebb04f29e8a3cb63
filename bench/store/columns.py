"""The columns around the scores in the table of runs. No score may take one of their names."""

LEADING = ["dataset", "method", "params", "seed", "status"]
TRAILING = ["seconds", "error", "parameters", "precision", "engine", "run"]
