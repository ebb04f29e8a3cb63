from typing import Literal

import numpy as np
from scipy.special import digamma

from disbench import Metric, Sample, mutual_information
from disbench.metrics._probes import logistic

NEIGHBOURS = 10
MOST_LEVELS = 64  # of a quantised latent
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
        explicitness = np.mean([predictive_share(features, c) for c in sample.classes.T])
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
    probe = logistic(features, classes, C=np.inf, class_weight="balanced")
    chances = probe.predict_proba(features)[np.arange(len(classes)), classes]
    return max(1 + np.log(chances.clip(min=1e-15)).mean() / np.log(classes.max() + 1), 0.0)


def neighbour_information(z: np.ndarray, all_classes: np.ndarray) -> list[float]:
    """Ross's (2014) estimate for each factor. On a line, sorting finds the neighbours."""
    order = np.argsort(z)
    found = []
    for classes in all_classes[order].T:
        sizes = np.bincount(classes)
        line, classes = z[order][sizes[classes] > 1], classes[sizes[classes] > 1]
        total = 0.0
        for label in np.flatnonzero(sizes > 1):
            own = line[classes == label]
            k = min(NEIGHBOURS, len(own) - 1)
            # The k nearest points and the point itself are k + 1 consecutive ones.
            padded = np.pad(own, k, constant_values=(-np.inf, np.inf))
            shifts = np.lib.stride_tricks.sliding_window_view(padded, len(own))
            radius = np.maximum(own - shifts[: k + 1], shifts[k:] - own).min(0)
            radius -= 4 * np.spacing(abs(own) + radius)  # leaves out the k-th neighbour itself
            within = np.searchsorted(line, own + radius, "right") - np.searchsorted(
                line, own - radius
            )
            total += np.sum(digamma(k) - digamma(len(own)) - digamma(within.clip(min=1)))
        found.append(max(digamma(len(line)) + total / len(line), 0.0) if len(line) else 0.0)
    return found
