import numpy as np

from disbench import FactorMean, Sample
from disbench.metrics._subsets import SubsetMetric


class MIG(SubsetMetric):
    """The gap in mutual information between each factor's two best latents, over its entropy."""

    title = "MIG"
    citation = "Chen et al. 2018"
    fewest_latents = 2

    def score(self, sample: Sample) -> float:
        sample = sample.subset(self.most_rows)
        runner_up, best = np.sort(sample.information, axis=0)[-2:]
        return FactorMean(
            (best - runner_up) / sample.entropies, matrix=sample.information / sample.entropies
        )
