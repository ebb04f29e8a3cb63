"""Intervals, tests and ranks over arrays of per-seed scores. Higher is better throughout.

docs/statistics.md gives the simulations that chose these procedures.
"""

from collections.abc import Sequence
from functools import cache
from itertools import combinations

import numpy as np
from scipy import special, stats

ALPHA = 0.05
DRAWS = 4000
# Means this close, relative to their size, are tied however small their spread: other scoring
# rows would move them as much, and all seeds share the same rows.
NEGLIGIBLE = 0.005


def t_interval(scores: np.ndarray, inflation: float = 1.0) -> tuple[float, float]:
    count = len(scores)
    error = np.sqrt(inflation * scores.var(ddof=1) / count)
    margin = special.stdtrit(count - 1, 1 - ALPHA / 2) * error
    return scores.mean() - margin, scores.mean() + margin


def unseen_seed_interval(scores: np.ndarray, worst: float, best: float) -> tuple[float, float]:
    """Gaffke's bounds: the Bayesian bootstrap, with one more seed at the worst or best score."""
    weights = _simplex(len(scores) + 1)
    seen = weights[:, 1:] @ np.sort(scores)
    low = np.quantile(seen + weights[:, 0] * worst, ALPHA / 2)
    return float(low), float(np.quantile(seen + weights[:, 0] * best, 1 - ALPHA / 2))


def interval(scores: np.ndarray, field: np.ndarray, inflation: float = 1.0) -> tuple[float, float]:
    """A 95% interval for the mean. A few seeds often miss a mode, so the t interval is widened to
    allow for a seed that lands anywhere in the range of `field`, the scores of comparable runs."""
    if len(scores) < 2:
        return np.nan, np.nan
    field = np.append(field, scores)
    if field.min() == field.max():
        return scores.mean(), scores.mean()
    ends = np.array(
        [t_interval(scores, inflation), unseen_seed_interval(scores, field.min(), field.max())]
    )
    return ends.min(), ends.max()


def selection_inflation(searched: np.ndarray, chosen: np.ndarray) -> float:
    """How many times larger than it seems the variance is, of the mean of scores that were
    `chosen` from (settings, seeds) `searched` by the other seeds.

    Such scores are not independent. A setting that is lucky enough wins every seed, which
    Bonferroni's allowance covers. Where settings nearly tie, each seed gets the one that it does
    worse in, and the mean falls short of the best setting's by an amount that can be seen.
    """
    luck = (special.ndtri(ALPHA / 2 / len(searched)) / special.ndtri(ALPHA / 2)) ** 2
    if len(chosen) < 2 or not np.ptp(chosen):
        return luck
    shortfall = max(np.nanmean(searched, axis=1).max() - chosen.mean(), 0)
    return luck + len(chosen) * shortfall**2 / (2 * chosen.var(ddof=1))


def chance_of_beating(first: np.ndarray, second: np.ndarray) -> float:
    """That a run of the first beats a run of the second. Ties count half."""
    ordered = np.sort(second)
    below = np.searchsorted(ordered, first, "left") + np.searchsorted(ordered, first, "right")
    return float(below.mean() / (2 * len(second)))


def percentiles(scores: np.ndarray) -> np.ndarray:
    """The share of all the scores that each one beats. Negligible differences count half."""
    ordered, margin = np.sort(scores), NEGLIGIBLE * np.abs(np.nan_to_num(scores, neginf=0))
    below = np.searchsorted(ordered, scores - margin, "left")
    return (below + np.searchsorted(ordered, scores + margin, "right")) / (2 * len(scores))


def welch(first: np.ndarray, second: np.ndarray, inflations: Sequence[float] = (1, 1)) -> float:
    """The two-sided p-value for equal means."""
    counts = np.array([len(first), len(second)])
    gap = abs(first.mean() - second.mean())
    if counts.min() < 2 or gap <= NEGLIGIBLE * max(abs(first.mean()), abs(second.mean())):
        return 1.0
    spreads = np.sqrt(np.array([first.var(ddof=1), second.var(ddof=1)]) * inflations)
    if not spreads.any():
        return 0.0
    summaries = (first.mean(), spreads[0], counts[0], second.mean(), spreads[1], counts[1])
    return float(stats.ttest_ind_from_stats(*summaries, equal_var=False).pvalue)


def holm(p_values: np.ndarray) -> np.ndarray:
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


def lucky_split(methods: int, seeds: int) -> float:
    """The chance that, of equal methods with two equally likely modes, one draws only the good
    mode and another only the bad. No t-test can tell that from a real difference."""
    streak = 0.5**seeds
    return 1 - 2 * (1 - streak) ** methods + (1 - 2 * streak) ** methods


def pairwise(scores: Sequence[np.ndarray], inflations: Sequence[float]) -> np.ndarray:
    """The matrix of p-values, corrected for making every comparison."""
    pairs = list(combinations(range(len(scores)), 2))
    raw = [welch(scores[a], scores[b], (inflations[a], inflations[b])) for a, b in pairs]
    matrix = np.ones((len(scores), len(scores)))
    for (a, b), p in zip(pairs, holm(np.array(raw)), strict=True):
        floor = lucky_split(len(scores), min(len(scores[a]), len(scores[b])))
        matrix[a, b] = matrix[b, a] = max(p, floor)
    return matrix


def ranks(means: np.ndarray, p_values: np.ndarray) -> np.ndarray:
    """One more than the number of methods that are significantly better, and never better than
    the rank of a higher mean: being too erratic to test must not lift a method."""
    beaten_by = ((p_values < ALPHA) & (means[None, :] > means[:, None])).sum(1)
    return 1 + np.array([beaten_by[means >= mean].max() for mean in means], int)


@cache
def _simplex(size: int) -> np.ndarray:
    draws = min(DRAWS, max(2**22 // size, 400))
    return np.random.default_rng(0).dirichlet(np.ones(size), draws)
