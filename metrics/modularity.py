import numpy as np

from disbench import Sample
from disbench.metrics._subsets import SubsetMetric


class Modularity(SubsetMetric):
    """How far each latent's information is about a single factor."""

    citation = "Ridgeway and Mozer 2018"
    fewest_factors = 2

    def score(self, sample: Sample) -> float:
        sample = sample.subset(self.most_rows)
        squared = sample.information[sample.information.any(1)] ** 2
        stray = (squared.sum(1) / squared.max(1) - 1) / (squared.shape[1] - 1)
        # A latent with no information scores 0.
        return float(np.sum(1 - stray) / len(sample.information))
