import numpy as np
from sklearn.svm import LinearSVC

from disbench import FactorMean, Metric, Sample


class SAP(Metric):
    """The gap between the two latents that best predict each factor alone."""

    title = "SAP"
    citation = "Kumar, Sattigeri and Balakrishnan 2018"
    fewest_latents = 2

    def score(self, sample: Sample) -> float:
        matrix = np.column_stack([skills(sample, f) for f in range(len(sample.factors))])
        runner_up, best = np.sort(matrix, axis=0)[-2:]
        return FactorMean(best - runner_up, matrix=matrix)


def skills(sample: Sample, factor: int) -> np.ndarray:
    """Each latent's test accuracy, or its squared correlation with a continuous factor."""
    if not sample.discrete[factor]:
        values = sample.values[:, factor]
        return ((values - values.mean()) / values.std() @ sample.standardized / len(values)) ** 2
    classes, train, test = sample.classes[:, factor], sample.train, sample.test
    classifier = LinearSVC(C=0.01, class_weight="balanced", dual=False)
    return np.array(
        [
            classifier.fit(z[train], classes[train]).score(z[test], classes[test])
            for z in sample.codes.T[:, :, None]
        ]
    )
