import math

import numpy as np

from disbench import Metric, Sample

# Exactly duplicated latents would make the total correlation infinite.
SMALLEST_EIGENVALUE = 1e-12


class TotalCorrelation(Metric):
    """In nats, of the Gaussian with the codes' covariance."""

    citation = "Locatello et al. 2019"
    needs = "codes"
    lower_is_better = True
    bounds = (0, math.inf)

    def score(self, sample: Sample) -> float:
        z = sample.standardized[:, ~sample.constant]
        eigenvalues = np.linalg.eigvalsh(z.T @ z / len(z))
        return max(0.0, float(-np.log(eigenvalues.clip(min=SMALLEST_EIGENVALUE)).sum() / 2))
