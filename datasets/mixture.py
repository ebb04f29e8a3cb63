from functools import cache

import numpy as np
import torch
from torch import Tensor

from disbench import Factor, Generated
from disbench.datasets._manifold import Dimensions
from disbench.datasets._mixing import leaky

LAYERS = 3
CANDIDATES = 10_000


class Mixture(Generated):
    """Uniform sources, mixed by an invertible network of three layers."""

    citation = "Hyvärinen and Morioka 2016; Zimmermann et al. 2021"

    dim: Dimensions = 5

    def factors(self) -> list[Factor]:
        return [Factor(f"s{j + 1}") for j in range(self.dim)]

    def render(self, values: Tensor) -> Tensor:
        first, *others = layers(self.dim)
        x = values.double() @ first.T
        for matrix in others:
            x = leaky(x) @ matrix.T
        return x


@cache
def layers(dim: int) -> Tensor:
    """The best conditioned of many random matrices with unit columns."""
    matrices = np.random.default_rng(1).uniform(-1, 1, (CANDIDATES, dim, dim))
    matrices /= np.linalg.norm(matrices, axis=1, keepdims=True)
    return torch.from_numpy(matrices[np.linalg.cond(matrices).argsort()[:LAYERS]])
