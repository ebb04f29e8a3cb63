import numpy as np

from disbench import Metric, Sample, matched_mean, spearman


class Agreement(Metric):
    """Whether seeds find the same latents, up to permutation and per-coordinate monotone warps."""

    citation = "After Pan, Niu and Zhang 2023, Definition 2"
    needs = "seeds"

    def score(self, sample: Sample) -> float:
        return float(np.mean([pair_score(sample, peer) for peer in sample.peers]))


def pair_score(first: Sample, second: Sample) -> float:
    """The mean squared rank correlation of each seed's active latents with their matches."""
    if not (first.active.any() and second.active.any()):
        return 0.0
    shared = spearman(first.codes, second.codes) ** 2
    return (matched_mean(shared[:, second.active]) + matched_mean(shared[first.active].T)) / 2
