import numpy as np

from disbench import Metric, Sample
from disbench.metrics.dci import concentration


class MED(Metric):
    """DCI's disentanglement with mutual information for importances, which suits wide codes."""

    title = "MED"
    citation = "Cao et al. 2022"
    fewest_factors = 2

    def score(self, sample: Sample) -> float:
        totals = sample.information.sum(0)
        return concentration(sample.information / np.where(totals > 0, totals, 1))
