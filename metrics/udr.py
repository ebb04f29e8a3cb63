from typing import Literal

import numpy as np
from sklearn.linear_model import Lasso

from disbench import Metric, Sample, spearman


class UDR(Metric):
    """Unsupervised disentanglement ranking: how nearly one to one two seeds' latents are."""

    title = "UDR"
    citation = "Duan et al. 2020"
    needs = "seeds"

    similarity: Literal["lasso", "spearman"] = "lasso"

    def score(self, sample: Sample) -> float:
        return float(np.median([self.pair_score(sample, peer) for peer in sample.peers]))

    def pair_score(self, first: Sample, second: Sample) -> float:
        a, b = (sample.standardized[:, sample.active] for sample in (first, second))
        if not (a.size and b.size):
            return 0.0
        if self.similarity == "spearman":
            matrix = spearman(a, b)
        else:
            matrix = np.abs(Lasso(alpha=0.1).fit(a, b).coef_).reshape(b.shape[1], -1)
        return (strength(matrix) + strength(matrix.T)) / 2


def strength(matrix: np.ndarray) -> float:
    totals = matrix.sum(1)
    return float(np.mean(matrix.max(1) ** 2 / np.where(totals > 0, totals, 1)))
