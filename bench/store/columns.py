"""The columns around the scores in the table of runs. No score may take one of their names."""

LEADING = ["dataset", "method", "params", "seed", "status"]
TRAILING = [
    "seconds",
    "error",
    "parameters",
    "precision",
    "engine",
    "run",
    "search",
    "chosen",
    "shipped",
    "step",
    "device",
]
# The other columns of the leaderboard, and the endings of those that it has for each score.
LEADERBOARD = [
    "rank",
    "behind_leader",
    "settings_used",
    "selection",
    "supervision",
    "n_runs",
    "n_settings",
    "n_failed",
    "n_stopped",
    "n_unfinished",
    "external",
]
SUFFIXES = ["_sd", "_low", "_high", "_worst", "_failed", "_ceiling", "_chance"]
