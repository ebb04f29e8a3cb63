import numpy as np

from disbench import Metric, Sample, matched_mean


class PearsonMCC(Metric):
    """The mean Pearson correlation of factors with latents, matched one to one."""

    title = "Pearson MCC"
    citation = "Hyvärinen and Morioka 2016"

    def score(self, sample: Sample) -> float:
        factors = (sample.values - sample.values.mean(0)) / sample.values.std(0)
        correlations = sample.standardized.T @ factors / len(factors)
        return matched_mean(np.abs(correlations).clip(max=1))
