"""The columns around the scores in the table of runs. Workers import these without pandas."""

LEADING = ["dataset", "method", "params", "seed", "status"]
TRAILING = ["seconds", "error", "parameters", "precision", "run"]
