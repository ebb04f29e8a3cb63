"""What a group of runs scored, with each failure counted as the worst score."""

from typing import Any

import numpy as np
import pandas as pd

from ..store.records import Manifest, MetricInfo
from . import statistics
from .runs import FAILED_SCORES


def sign(manifest: Manifest, score: str) -> int:
    """What a score is multiplied by for higher to be better."""
    return -1 if manifest.scores[score].lower_is_better else 1


def has_failed(runs: pd.DataFrame, score: str) -> np.ndarray:
    """For each run, whether its training or this one score failed."""
    return np.array([score in names for names in runs[FAILED_SCORES]], bool)


def with_failures_counted(manifest: Manifest, runs: pd.DataFrame) -> pd.DataFrame:
    """Nothing better than the worst possible value ensures that failing never helps."""
    counted = runs.copy()
    for name, metric in manifest.scores.items():
        low, high = bounds(metric, runs[name].dropna().to_numpy())
        counted.loc[has_failed(runs, name), name] = high if metric.lower_is_better else low
    return counted


def bounds(metric: MetricInfo, values: np.ndarray) -> tuple[float, float]:
    """The metric's bounds, apart from one that it has passed, as when its author set none."""
    low = -np.inf if metric.low is None else metric.low
    high = np.inf if metric.high is None else metric.high
    slack = 1e-6  # for rounding
    passes_low, passes_high = (values < low - slack).any(), (values > high + slack).any()
    return -np.inf if passes_low else low, np.inf if passes_high else high


def counted_scores(runs: pd.DataFrame, score: str) -> tuple[np.ndarray, np.ndarray]:
    """The scores that count, and which of them are failures. Failures alone give no score."""
    values, failed = runs[score].to_numpy(), has_failed(runs, score)
    present = ~np.isnan(values)
    counts = present & (present & ~failed).any()
    return values[counts], failed[counts]


def summary(manifest: Manifest, runs: pd.DataFrame) -> dict[str, Any]:
    """The columns of a table's row. They depend on these runs alone."""
    row: dict[str, Any] = {"n_runs": len(runs)}
    row |= {
        f"n_{status}": int((runs["status"] == status).sum()) for status in ("failed", "stopped")
    }
    for name, metric in manifest.scores.items():
        values, _ = counted_scores(runs, name)
        low, high = np.clip(statistics.t_interval(values), *bounds(metric, values))
        worst = max if metric.lower_is_better else min
        row |= {
            name: statistics.mean(values),
            f"{name}_sd": statistics.standard_deviation(values),
            f"{name}_low": low,
            f"{name}_high": high,
            f"{name}_worst": worst(values, default=np.nan),
            f"{name}_failed": int(has_failed(runs, name).sum()),
        }
    return row | {
        "seconds": runs["seconds"].mean(),
        "parameters": int(runs["parameters"].max()),
        "device": " and ".join(sorted(set(runs["device"]))),
    }
