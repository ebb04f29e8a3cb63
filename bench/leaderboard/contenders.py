"""Which of a method's runs stand for it on the leaderboard."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..store.records import BEST, OTHER_SEEDS, Manifest
from . import statistics
from .selection import by_mean, by_other_seeds
from .summaries import counted_scores, sign, with_failures_counted

# The rules, as the `selection` column names them. A label-free metric goes by its own name.
ONLY_SETTING = "only setting"
SEARCH_SEEDS = "search seeds"
OWN_SEED = "own seed (optimistic)"
BEST_MEAN = "best (optimistic)"


@dataclass(frozen=True)
class Contender:
    method: str
    runs: pd.DataFrame  # one for each seed
    rule: str
    inflation: float = 1.0

    def seeds(self, manifest: Manifest) -> statistics.Seeds:
        scores, failed = counted_scores(self.runs, manifest.rank_by)
        return statistics.Seeds(sign(manifest, manifest.rank_by) * scores, failed, self.inflation)


def contender(manifest: Manifest, method: str, runs: pd.DataFrame) -> Contender | None:
    """From one method's runs on one data set, with failures counted. None while it is tuned."""
    searched, reported = runs[runs["search"]], runs[~runs["search"]]
    if reported.empty:
        return None
    if len(searched):
        # Pooled sweeps may each have a winner of their own.
        candidates = searched[searched["params"].isin(reported["params"])]
        winner = _best_params(manifest, candidates if len(candidates) else reported)
        return Contender(method, reported[reported["params"] == winner], SEARCH_SEEDS)
    rows, scores = _by_setting_and_seed(manifest, runs)
    if len(rows) == 1:
        return Contender(method, runs, ONLY_SETTING)
    every_seed, rule = np.arange(rows.shape[1]), manifest.select
    if rule == OTHER_SEEDS and (~np.isnan(scores)).any(0).all():
        choice, rule = by_other_seeds(scores), rule if len(every_seed) > 1 else OWN_SEED
    else:
        choice, rule = by_mean(scores, allowed=rows >= 0), BEST_MEAN if rule == BEST else rule
    chosen, inflation = scores[choice, every_seed], 1.0
    if manifest.select in (OTHER_SEEDS, BEST):
        inflation = statistics.selection_inflation(scores, chosen)
    return Contender(method, runs.iloc[rows[choice, every_seed]], rule, inflation)


def with_winners(manifest: Manifest, runs: pd.DataFrame) -> Manifest:
    """The sweep, with its reported seeds added to the best setting of each finished search."""
    searches = manifest.searches()
    settings = manifest.settings.copy()
    for dataset, found in runs[runs["search"]].groupby("dataset", sort=False):
        for method, own in with_failures_counted(manifest, found).groupby("method", sort=False):
            positions = searches[dataset, method]
            if len(own) == sum(len(settings[n].search_seeds) for n in positions):
                winner = _best_params(manifest, own)
                n = next(n for n in positions if settings[n].params == winner)
                seeds = [*settings[n].search_seeds, *manifest.seeds]
                settings[n] = replace(settings[n], seeds=seeds)
    return manifest.model_copy(update={"settings": settings})


def _best_params(manifest: Manifest, runs: pd.DataFrame) -> str:
    rows, scores = _by_setting_and_seed(manifest, runs)
    (best,) = by_mean(scores, allowed=np.ones((len(rows), 1), bool))
    return runs["params"].unique()[best]


def _by_setting_and_seed(manifest: Manifest, runs: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each run's position, or -1, and its score for choosing a setting, higher being better."""
    setting, settings = pd.factorize(runs["params"])
    seed, seeds = pd.factorize(runs["seed"])
    rows = np.full((len(settings), len(seeds)), -1)
    rows[setting, seed] = np.arange(len(runs))
    by = manifest.selection_score
    return rows, np.where(rows >= 0, sign(manifest, by) * runs[by].to_numpy()[rows], np.nan)
