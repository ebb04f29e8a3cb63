"""Holding a factor fixed by drawing rows that share its value."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from disbench import InputError, Metric, Sample, mutual_information

BATCH = 64
TRAIN_VOTES, TEST_VOTES = 10_000, 5_000
VOTES_AT_ONCE = 250
FEWEST_ROWS_PER_VALUE = 10
MOST_SHARED_NATS = 0.05
# A continuous factor is held within a slice of its rows: as thin as leaves a batch, within these.
FEWEST_SLICES, MOST_SLICES = 50, 200


class InterventionMetric(Metric):
    fewest_factors = 2

    rescale: bool = True  # disentanglement_lib does not

    def on_the_prior_scale(self, sample: Sample) -> np.ndarray:
        """The published constants assume a unit prior, so smaller codes are scaled up to it."""
        scale = min(sample.spread.max() or 1, 1) if self.rescale else 1
        return np.ascontiguousarray(sample.codes / scale)

    def check(self, sample: Sample) -> None:
        names = [factor.name for factor in sample.factors]
        for name, classes in zip(names, held_values(sample).T, strict=True):
            if np.median(np.bincount(classes)) < FEWEST_ROWS_PER_VALUE:
                raise InputError(
                    f"it must hold a factor fixed, and too few rows share a value of {name!r}"
                )
        # Against shuffled rows, since the estimate is above zero even for independent factors.
        shuffled = np.random.default_rng(0).permutation(sample.classes)
        chance = mutual_information(sample.classes, shuffled)
        shared = mutual_information(sample.classes, sample.classes) - 1.5 * chance
        for a, b in combinations(range(len(names)), 2):
            if shared[a, b] > MOST_SHARED_NATS:
                raise InputError(
                    f"it must hold one factor fixed while the others vary freely, and "
                    f"{names[a]!r} and {names[b]!r} depend on each other in these rows"
                )


def held_values(sample: Sample) -> np.ndarray:
    """(N, F) numbers that rows share when their factor counts as the same."""
    rows = len(sample.values)
    slices = np.clip(rows // BATCH, FEWEST_SLICES, MOST_SLICES)
    ranks = sample.values.argsort(0, kind="stable").argsort(0)
    return np.where(sample.discrete, sample.classes, ranks * slices // rows)


class Votes:
    """Batches of rows for the training votes and then the test votes."""

    def __init__(self, sample: Sample) -> None:
        self.rng = np.random.default_rng(sample.seed)
        self.rows = len(sample.codes)
        self.factors = self.rng.integers(len(sample.factors), size=TRAIN_VOTES + TEST_VOTES)
        held = held_values(sample).T
        self.order = np.argsort(held, axis=1, kind="stable")
        pairs = [(np.bincount(classes), classes) for classes in held]
        self.size = np.array([count[classes] for count, classes in pairs])
        self.start = np.array([(count.cumsum() - count)[classes] for count, classes in pairs])

    def batches(self, anchors: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """(votes, anchors) random rows, and (votes, BATCH) rows that share their factor's value."""
        for factor in np.split(self.factors[:, None], len(self.factors) // VOTES_AT_ONCE):
            anchor = self.rng.integers(self.rows, size=(len(factor), anchors))
            within = self.rng.random((len(factor), BATCH)) * self.size[factor, anchor]
            yield anchor, self.order[factor, self.start[factor, anchor] + within.astype(int)]
