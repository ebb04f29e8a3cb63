import math

import torch

from disbench import Metric, Sample
from disbench.metrics._structure import JACOBIAN_POINTS

# Dependent columns would make the contrast infinite.
SMALLEST_EIGENVALUE = 1e-12


class IMAContrast(Metric):
    """In nats, how far the Jacobian's active columns are from orthogonal."""

    title = "IMA contrast"
    citation = "Gresele et al. 2021"
    needs = "decoder"
    lower_is_better = True
    bounds = (0, math.inf)

    def score(self, sample: Sample) -> float:
        assert sample.decoder
        jacobian = sample.decoder.jacobian(sample.decoder.codes[: 4 * JACOBIAN_POINTS])
        columns = jacobian[:, torch.from_numpy(sample.active)].double()
        # Over unit columns the sum of log lengths is 0, and only the determinant is left.
        units = torch.nn.functional.normalize(columns, dim=2, eps=1e-300)
        cosines = units @ units.mT
        cosines.diagonal(dim1=1, dim2=2).fill_(1)  # a column of length 0 is orthogonal to all
        eigenvalues = torch.linalg.eigvalsh(cosines).clamp(min=SMALLEST_EIGENVALUE)
        return max(float(-eigenvalues.log().sum(1).mean() / 2), 0.0)
