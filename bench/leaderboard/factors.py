"""Each factor's part in the scores of the leaderboard's runs."""

import numpy as np
import pandas as pd

from ..store.records import Manifest
from . import statistics
from .runs import BY_FACTOR
from .summaries import has_failed

COLUMNS = ["dataset", "method", "score", "factor", "mean", "sd", "n_runs"]


def factors_table(manifest: Manifest, chosen: pd.DataFrame) -> pd.DataFrame:
    """`chosen` has its failures counted. They count the same for every factor."""
    rows = []
    for (dataset, method), runs in chosen.groupby(["dataset", "method"], sort=False):
        for score in manifest.scores:
            failures = runs[score][has_failed(runs, score)].tolist()
            finished = [found[score] for found in runs[BY_FACTOR] if score in found]
            names = manifest.dataset(dataset).factors if finished else []
            for column, factor in enumerate(names):
                values = np.array([by_factor[column] for by_factor in finished] + failures)
                spread = statistics.standard_deviation(values)
                rows.append(
                    (dataset, method, score, factor, statistics.mean(values), spread, len(values))
                )
    return pd.DataFrame(rows, columns=COLUMNS)
