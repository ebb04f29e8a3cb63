from typing import Literal

import numpy as np
from scipy.special import digamma

from disbench import Metric, Sample, mutual_information
from disbench.metrics._probes import logistic

NEIGHBOURS = 10
MOST_LEVELS = 64  # of a quantised latent
FEW_STRAYS = 0.01  # of the rows
WIDE = 16  # features, beyond which the probe is fitted in float32, in half the time
ACTIVE_RANGE = 1 / 20
ACTIVE_QUARTILES = 1 / 10


class InfoMEC(Metric):
    """By unbinned mutual information, how far each latent holds one factor (modularity) and each
    factor lies in one latent (compactness), and how well a linear probe reads the factors
    (explicitness)."""

    title = "InfoMEC"
    citation = "Hsu et al. 2023"
    scores = ("modularity", "explicitness", "compactness")
    fewest_latents = fewest_factors = 2

    # What must be wide for a latent to count: QLAE's paper takes one, and Tripod's the other.
    active_by: Literal["range", "quartiles"] = "range"

    def active(self, codes: np.ndarray, quantised: bool) -> np.ndarray:
        if self.active_by == "range":
            ranges = np.ptp(codes, axis=0)
            return ranges > (0 if quantised else ACTIVE_RANGE * ranges.max())
        lower, upper = np.percentile(codes, [25, 75], axis=0)
        return upper - lower > ACTIVE_QUARTILES * (1 if quantised else np.max(upper - lower))

    def score(self, sample: Sample) -> tuple[float, float, float]:
        rng = np.random.default_rng(sample.seed)
        levels = [np.unique(z, return_inverse=True)[1] for z in sample.codes.T]
        quantised = all(level.max() < MOST_LEVELS for level in levels)
        active = np.flatnonzero(self.active(sample.codes, quantised))
        if not len(active):
            return 0.0, 0.0, 0.0
        if quantised:
            information = mutual_information(np.column_stack(levels)[:, active], sample.classes)
            features = np.hstack([np.eye(n.max() + 1, dtype=np.float32)[n] for n in levels])
        else:
            features = sample.standardized
            untied = (features[:, k] + 1e-10 * rng.normal(size=len(features)) for k in active)
            information = np.array([neighbour_information(z, sample.classes) for z in untied])
        shares = information / sample.entropies
        # Without a penalty, a few wrong rows would bend the probe even once they are clipped.
        has_few_strays = len(sample.stray_rows) <= FEW_STRAYS * len(features)
        kept = np.delete(np.arange(len(features)), sample.stray_rows if has_few_strays else [])
        probed = features[kept].astype(np.float32 if features.shape[1] > WIDE else features.dtype)
        explicitness = np.mean([predictive_share(probed, c) for c in sample.classes[kept].T])
        return dominance(shares), float(explicitness), dominance(shares.T)


def dominance(shares: np.ndarray) -> float:
    """The mean share of each row's largest entry, from 0 when even to 1 when alone."""
    even = 1 / shares.shape[1]
    if even == 1:  # one active latent cannot be compact or otherwise
        return 0.0
    totals = shares.sum(1)
    largest = np.divide(shares.max(1), totals, out=np.full(len(shares), even), where=totals > 0)
    return float((largest.mean() - even) / (1 - even))


def predictive_share(features: np.ndarray, classes: np.ndarray) -> float:
    """The share of the uniform guess's log loss that an unpenalised linear probe removes."""
    classes = np.unique(classes, return_inverse=True)[1]
    probe = logistic(features, classes, alpha=0, class_weight="balanced")
    chances = probe.predict_proba(features)[np.arange(len(classes)), classes]
    return max(1 + np.log(chances.clip(min=1e-15)).mean() / np.log(classes.max() + 1), 0.0)


def neighbour_information(z: np.ndarray, all_classes: np.ndarray) -> list[float]:
    """Ross's (2014) estimate for each factor. On a line, sorting finds the neighbours."""
    order = np.argsort(z)
    # Narrow integers are sorted by radix, in linear time.
    columns = np.ascontiguousarray(all_classes[order].T, np.int16)
    digammas = digamma(np.arange(len(z) + 1).clip(min=1))
    return [_on_a_line(z[order], classes, digammas) for classes in columns]


def _on_a_line(line: np.ndarray, classes: np.ndarray, digammas: np.ndarray) -> float:
    sizes = np.bincount(classes)
    if (sizes == 1).any():
        line, classes = line[sizes[classes] > 1], classes[sizes[classes] > 1]
    if not len(line):
        return 0.0
    by_class = np.argsort(classes, kind="stable")
    own, classes = line[by_class], classes[by_class].astype(np.intp)
    k = np.minimum(NEIGHBOURS, sizes[classes] - 1)
    # All classes in one row, kept apart by infinities, so that they are searched together.
    places = np.arange(len(own)) + NEIGHBOURS * (classes + 1)
    padded = np.full(places[-1] + NEIGHBOURS + 1, np.inf)
    padded[places] = own
    # The k nearest points and the point itself are k + 1 consecutive ones.
    radius = np.full(len(own), np.inf)
    for before in range(NEIGHBOURS + 1):
        ends = padded[places - np.minimum(before, k)], padded[places + (k - before).clip(min=0)]
        radius = np.minimum(radius, np.maximum(abs(own - ends[0]), ends[1] - own))
    radius -= 4 * np.spacing(abs(own) + radius)  # leaves out the k-th neighbour itself
    within = np.searchsorted(line, own + radius, "right") - np.searchsorted(line, own - radius)
    terms = digammas[k] - digammas[sizes[classes]] - digammas[within]
    return max(digammas[len(line)] + terms.mean(), 0.0)
