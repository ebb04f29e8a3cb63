import numpy as np
from scipy.stats import rankdata

from disbench import FactorMean, Metric, Sample
from disbench.metrics._probes import logistic


class Explicitness(Metric):
    """The one-against-rest ROC AUC of logistic regression from all latents to each factor."""

    citation = "Ridgeway and Mozer 2018"

    def score(self, sample: Sample) -> float:
        return FactorMean([mean_auc(sample, classes) for classes in sample.classes.T])


def mean_auc(sample: Sample, classes: np.ndarray) -> float:
    probe = logistic(sample.standardized[sample.train], classes[sample.train])
    chances = probe.predict_proba(sample.standardized[sample.test])
    areas = []
    for label, chance in zip(probe.classes_, chances.T, strict=True):
        members = classes[sample.test] == label
        if 0 < (count := members.sum()) < len(members):
            wins = rankdata(chance)[members].sum() - count * (count + 1) / 2
            areas.append(wins / (count * (len(members) - count)))
    return float(np.mean(areas)) if areas else 0.5
