from typing import Literal

import numpy as np
from scipy.special import entr

import disbench
from disbench import FactorMean, Metric, Sample


class DCI(Metric):
    """By the importances of boosted trees, how far each latent serves one factor (disentanglement)
    and each factor needs one latent (completeness), and how well the trees predict
    (informativeness)."""

    title = "DCI"
    citation = "Eastwood and Williams 2018"
    scores = ("disentanglement", "completeness", "informativeness")
    fewest_latents = fewest_factors = 2

    estimator: Literal["fast", "reference"] = "fast"

    def score(self, sample: Sample) -> tuple[float, float, float]:
        targets = [
            sample.classes[:, f]
            if sample.discrete[f] or factor.kind == "cyclic"
            else sample.values[:, f]
            for f, factor in enumerate(sample.factors)
        ]
        train, test = sample.codes[sample.train], sample.codes[sample.test]
        known = [target[sample.train] for target in targets]
        if self.estimator == "fast":
            importance, predictions = disbench.boosted_trees(train, known, test)
        else:
            importance, predictions = disbench.reference_trees(train, known, test, sample.seed)
        skills = [skill(t[sample.test], p) for t, p in zip(targets, predictions, strict=True)]
        by_factor = [concentration(column[None]) for column in importance.T]
        completeness = FactorMean(by_factor, concentration(importance.T), importance)
        return concentration(importance), completeness, FactorMean(skills)


def concentration(importance: np.ndarray) -> float:
    """One minus each row's entropy, averaged with the rows' totals as weights."""
    totals = importance.sum(1)
    if not totals.any():
        return 0.0
    shares = importance[totals > 0] / totals[totals > 0, None]
    entropies = entr(shares).sum(1) / np.log(importance.shape[1])
    return float(np.average(1 - entropies, weights=totals[totals > 0]).clip(0, 1))


def skill(truth: np.ndarray, prediction: np.ndarray) -> float:
    """Accuracy for classes, and R² for a continuous factor."""
    if truth.dtype.kind == "i":
        return float(np.mean(truth == prediction))
    return max(float(1 - np.mean((truth - prediction) ** 2) / truth.var()), 0.0)
