import numpy as np

from disbench import Sample
from disbench.metrics._interventions import BATCH, TRAIN_VOTES, InterventionMetric, Votes
from disbench.metrics._probes import logistic


class BetaVAEScore(InterventionMetric):
    """How well a linear classifier tells, from pairs' differences, which factor they share."""

    title = r"$\beta$-VAE score"
    citation = "Higgins et al. 2017"

    def score(self, sample: Sample) -> float:
        codes, votes = self.on_the_prior_scale(sample), Votes(sample)
        gaps = np.concatenate([abs(codes[a] - codes[b]).mean(1) for a, b in votes.batches(BATCH)])
        probe = logistic(gaps[:TRAIN_VOTES], votes.factors[:TRAIN_VOTES])
        return float(probe.score(gaps[TRAIN_VOTES:], votes.factors[TRAIN_VOTES:]))
