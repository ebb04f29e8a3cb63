"""The ranking across data sets."""

import numpy as np
import pandas as pd

from ..core.supervision import SUPERVISIONS
from ..store.records import Manifest
from . import statistics
from .contenders import Contender
from .summaries import has_failed, sign

COLUMNS = [
    *("method", "rank", "behind_leader", "n_runs", "percentile"),
    *("percentile_sd", "percentile_low", "percentile_high", "percentile_failed", "mean_rank"),
    "supervision",
]


def overall_table(
    manifest: Manifest, contenders: dict[str, list[Contender]], leaderboard: pd.DataFrame
) -> pd.DataFrame:
    """Each run's percentile among its like on its data set, averaged over data sets by seed."""
    rows, supervisions = [], manifest.supervisions
    for supervision in SUPERVISIONS:
        alike = {
            dataset: own
            for dataset, group in contenders.items()
            if (own := [one for one in group if supervisions[one.method] == supervision])
        }
        rows += [(*row, supervision) for row in _ranked(manifest, alike, leaderboard)]
    return pd.DataFrame(rows, columns=COLUMNS)


def _ranked(
    manifest: Manifest, contenders: dict[str, list[Contender]], leaderboard: pd.DataFrame
) -> list[tuple[object, ...]]:
    merits = {dataset: _merits(manifest, group) for dataset, group in contenders.items()}
    merits = {dataset: merit for dataset, merit in merits.items() if np.isfinite(merit).any()}
    percentiles = pd.DataFrame(
        {d: pd.Series(statistics.percentiles(m), m.index) for d, m in merits.items()}
    )
    # Mid-sweep, only seeds that have finished on every data set can be compared.
    averages = percentiles.dropna().mean(axis=1)
    if averages.empty:
        return []
    failed = np.isneginf(pd.DataFrame(merits)).any(axis=1)
    everyone = [one for group in contenders.values() for one in group]
    methods = {
        method: statistics.Seeds(
            group.to_numpy(),
            failed[group.index].to_numpy(),
            max(one.inflation for one in everyone if one.method == method),
        )
        for method, group in averages.groupby(level=0, sort=False)
    }
    ranking = statistics.rank(list(methods.values()))
    mean_ranks = leaderboard[leaderboard["dataset"].isin(merits)].groupby("method")["rank"].mean()
    rows = [
        (
            *(method, rank, is_behind, len(seeds.scores), seeds.mean),
            statistics.standard_deviation(seeds.scores),
            *np.clip(statistics.t_interval(seeds.scores), 0, 1),
            seeds.failed.sum(),
            mean_ranks[method],
        )
        for (method, seeds), rank, is_behind in zip(
            methods.items(), ranking.ranks, ranking.behind_leader, strict=True
        )
    ]
    return [rows[number] for number in ranking.order]


def _merits(manifest: Manifest, contenders: list[Contender]) -> pd.Series:
    """The ranking score by method and seed. Higher is better, and a failure is below all else."""
    score, merits = manifest.rank_by, {}
    for one in contenders:
        signed = one.runs.set_index("seed")[score] * sign(manifest, score)
        merits[one.method] = signed.mask(has_failed(one.runs, score), -np.inf)
    return pd.concat(merits).dropna()
