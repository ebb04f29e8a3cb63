import numpy as np

from disbench import Sample, binned
from disbench.metrics._subsets import SubsetMetric


class IRS(SubsetMetric):
    """Interventional robustness: how little a latent strays while its factor is held fixed."""

    title = "IRS"
    citation = "Suter et al. 2019"

    def score(self, sample: Sample) -> float:
        sample = sample.subset(self.most_rows)
        codes = sample.codes[:, ~sample.constant]
        if not codes.size:
            return 0.0
        reach = np.abs(codes - codes.mean(0)).max(0)
        strays = [
            np.mean([stray(codes[column == value]) for value in np.unique(column)], axis=0)
            for column in binned(sample.values).T
        ]
        return float(np.average(1 - np.min(strays, axis=0) / reach, weights=reach))


def stray(codes: np.ndarray) -> np.ndarray:
    return np.percentile(np.abs(codes - codes.mean(0)), 99, axis=0)
