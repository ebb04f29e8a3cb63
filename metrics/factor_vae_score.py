import numpy as np

from disbench import Sample
from disbench.metrics._interventions import TRAIN_VOTES, InterventionMetric, Votes

COLLAPSED_BELOW = 0.05


class FactorVAEScore(InterventionMetric):
    """How often the latent that varies least names the factor that was held fixed."""

    title = "FactorVAE score"
    citation = "Kim and Mnih 2018"

    def score(self, sample: Sample) -> float:
        kept = self.on_the_prior_scale(sample).std(0) >= COLLAPSED_BELOW
        if not kept.any():
            return 0.0
        codes, votes = np.ascontiguousarray(sample.standardized[:, kept]), Votes(sample)
        stillest = np.concatenate([codes[rows].var(1).argmin(1) for _, rows in votes.batches(1)])
        tally = np.zeros((codes.shape[1], len(sample.factors)))
        np.add.at(tally, (stillest[:TRAIN_VOTES], votes.factors[:TRAIN_VOTES]), 1)
        return float(np.mean((tally.argmax(1)[stillest] == votes.factors)[TRAIN_VOTES:]))
