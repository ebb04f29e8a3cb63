from functools import cache

import numpy as np
import torch
from torch import Tensor

from disbench import Factor, Generated
from disbench.datasets._manifold import Dimensions
from disbench.datasets._mixing import fixed_rotations


class Moebius(Generated):
    """A cube inverted in a sphere. The map is conformal, so its Jacobian has orthogonal columns."""

    citation = "Gresele et al. 2021; Reizinger et al. 2022"

    dim: Dimensions = 3

    def factors(self) -> list[Factor]:
        return [Factor(f"s{j + 1}", low=-0.5, high=0.5) for j in range(self.dim)]

    def render(self, values: Tensor) -> Tensor:
        rotation, pole = rotation_and_pole(self.dim)
        from_pole = values.double() - pole
        return from_pole / from_pole.square().sum(1, keepdim=True) @ rotation.T


@cache
def rotation_and_pole(dim: int) -> tuple[Tensor, Tensor]:
    """In three dimensions the pole is (1.745, -0.761, 1.462), as inferred for the published one."""
    normal = np.random.RandomState(1).randn(dim * (dim + 1) // 2 + 20 * dim)
    candidates = normal[dim * (dim + 1) // 2 :]
    pole = candidates[abs(candidates) > 0.5][:dim]
    return torch.from_numpy(fixed_rotations(dim, 1)[0]), torch.from_numpy(pole)
