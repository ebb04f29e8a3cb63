"""Intervals, tests and ranks over arrays of per-seed scores. Higher is better throughout.

docs/statistics.md gives the simulations of these procedures.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

ALPHA = 0.05
FEWEST_SEEDS = 3  # with two, equal methods whose scores have two modes would usually be separated
ROUNDING = 1e-9  # means this close, relative to their size, differ only in their last bits


@dataclass(frozen=True)
class Seeds:
    """One method's scores. A failed run has the worst possible one, which may be -inf."""

    scores: np.ndarray
    failed: np.ndarray
    inflation: float = 1.0  # of the variance in tests: see selection_inflation

    @property
    def mean(self) -> float:
        return mean(self.scores)

    def spread(self, is_behind: bool) -> float:
        """For the test. Failures must not excuse a lower mean by making it look uncertain."""
        scores = self.scores[~self.failed] if is_behind else self.scores
        if len(scores) < 2 or not np.isfinite(scores).all():
            return 0.0
        squares = np.square(scores - scores.mean()).sum()
        return float(np.sqrt(self.inflation * squares / (len(self.scores) - 1)))


class Ranking(NamedTuple):
    order: np.ndarray  # the methods from first to last
    ranks: np.ndarray
    behind_leader: np.ndarray
    p_values: np.ndarray  # of every pair, corrected


def mean(scores: np.ndarray) -> float:
    """The same to the last bit in whatever order the seeds come."""
    return float(np.sort(scores).mean()) if len(scores) else np.nan


def standard_deviation(scores: np.ndarray) -> float:
    is_defined = len(scores) > 1 and np.isfinite(scores).all()
    return float(np.sort(scores).std(ddof=1)) if is_defined else np.nan


def t_interval(scores: np.ndarray) -> tuple[float, float]:
    """The 95% interval for the mean."""
    error = standard_deviation(scores) / np.sqrt(max(len(scores), 1))
    margin = special.stdtrit(len(scores) - 1, 1 - ALPHA / 2) * error
    return mean(scores) - margin, mean(scores) + margin


def selection_inflation(searched: np.ndarray, chosen: np.ndarray) -> float:
    """How many times larger than it seems the variance is, of the mean of scores that were
    `chosen` from (settings, seeds) `searched` by those same seeds.

    Such scores are not independent. A setting that is lucky enough wins every seed, which
    Bonferroni's allowance covers. Where settings nearly tie, each seed gets the one that it does
    worse in, and the mean falls short of the best setting's by an amount that can be seen.
    """
    luck = (special.ndtri(ALPHA / 2 / len(searched)) / special.ndtri(ALPHA / 2)) ** 2
    if not standard_deviation(chosen) > 0:
        return luck
    best = max(mean(row[~np.isnan(row)]) for row in searched if not np.isnan(row).all())
    shortfall = max(best - chosen.mean(), 0)
    return luck + len(chosen) * shortfall**2 / (2 * chosen.var(ddof=1))


def chance_of_beating(first: np.ndarray, second: np.ndarray) -> float:
    """That a run of the first beats a run of the second. Equal scores count half."""
    own_ranks = _ranks(np.concatenate([first, second]))[: len(first)]
    return float((own_ranks.mean() - (len(first) + 1) / 2) / len(second))


def percentiles(scores: np.ndarray) -> np.ndarray:
    """The share of all the scores that each one beats. Equal scores count half."""
    return (_ranks(scores) - 0.5) / max(len(scores), 1)


def welch(methods: Sequence[Seeds], ahead: np.ndarray, behind: np.ndarray) -> np.ndarray:
    """Two-sided p-values for equal means, for pairs of positions in `methods`."""
    means, counts = np.array([m.mean for m in methods]), np.array([len(m.scores) for m in methods])
    first, second = (
        (means[side], np.array([m.spread(is_behind) for m in methods])[side], counts[side])
        for side, is_behind in ((ahead, False), (behind, True))
    )
    with np.errstate(all="ignore"):
        p_values = _welch_p_values(first, second)
    too_few = np.minimum(counts[ahead], counts[behind]) < FEWEST_SEEDS
    equal = np.isclose(means[ahead], means[behind], rtol=ROUNDING, atol=0)
    infinitely_worse = np.isinf(means[behind]) & ~equal
    return np.select([infinitely_worse, too_few | equal], [0.0, 1.0], p_values)


def _welch_p_values(first: tuple[np.ndarray, ...], second: tuple[np.ndarray, ...]) -> np.ndarray:
    """Each side is its means, deviations and counts. scipy.stats is too slow to import."""
    (means, deviations, counts), (other_means, other_deviations, other_counts) = first, second
    own, other = deviations**2 / counts, other_deviations**2 / other_counts
    freedom = (own + other) ** 2 / (own**2 / (counts - 1) + other**2 / (other_counts - 1))
    t = np.abs(means - other_means) / np.sqrt(own + other)
    # Without any spread the degrees of freedom are undefined, and make no difference.
    return 2 * special.stdtr(np.where(np.isnan(freedom), 1, freedom), -t)


def _ranks(values: np.ndarray, ties: Literal["average", "min"] = "average") -> np.ndarray:
    return pd.Series(values).rank(method=ties).to_numpy()


def step_down(p_values: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
    """Corrected p-values. The smallest gets the first multiplier, and so on."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * multipliers)
    return adjusted.clip(max=1)


def holm(p_values: np.ndarray) -> np.ndarray:
    return step_down(p_values, np.arange(len(p_values), 0, -1))


def against_leader(p_values: np.ndarray) -> np.ndarray:
    """Corrected p-values of the leader's rivals, which are ruled out one at a time.

    The scores chose the leader, so each step allows for every pair of the methods that are left.
    """
    methods_left = np.arange(len(p_values) + 1, 1, -1)
    return step_down(p_values, special.comb(methods_left, 2))


def rank(methods: Sequence[Seeds]) -> Ranking:
    """By mean. A method without scores comes last, and counts as behind the leader."""
    means = np.array([method.mean for method in methods])
    failures = [method.failed.sum() for method in methods]
    order = np.lexsort((failures, -means))  # which puts NaN last
    scored = order[~np.isnan(means[order])]
    ranks = np.full(len(methods), len(scored) + 1)
    ranks[scored] = _ranks(-means[scored], "min")
    p_values = np.full((len(methods), len(methods)), np.nan)
    p_values[scored, scored] = 1
    if len(scored) > 1:
        ahead, behind = (scored[side] for side in np.triu_indices(len(scored), 1))
        uncorrected, has_leader = welch(methods, ahead, behind), ahead == order[0]
        corrected = holm(uncorrected)
        corrected[has_leader] = against_leader(uncorrected[has_leader])
        p_values[ahead, behind] = p_values[behind, ahead] = corrected
    not_separated = p_values[order[0]] >= ALPHA
    return Ranking(order, ranks, ~not_separated, p_values)
