import numpy as np
from pydantic import PositiveInt

from disbench import InputError, Metric, Sample, boosted_trees


class Downstream(Metric):
    """The test accuracy of boosted trees that are given few labels."""

    citation = "Locatello et al. 2019"

    labels: list[PositiveInt] = [10, 100, 1000]

    def score_names(self, name: str) -> list[str]:
        return [f"{name}_{count}" for count in self.labels]

    def check(self, sample: Sample) -> None:
        if not self.labels or max(self.labels) > len(sample.train):
            raise InputError(
                f"`labels` must list counts up to the {len(sample.train)} training rows"
            )

    def score(self, sample: Sample) -> list[float]:
        accuracies = []
        for rows in (sample.train[:count] for count in self.labels):
            known = list(sample.classes[rows].T)
            _, predictions = boosted_trees(sample.codes[rows], known, sample.codes[sample.test])
            accuracies.append(float(np.mean(predictions == sample.classes[sample.test].T)))
        return accuracies
