from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from disbench import Factor, Generated
from disbench.datasets._manifold import Dimensions
from disbench.datasets._mixing import fixed_rotations, leaky

DEVIATIONS = (0.01, 3.0)
REACH = 6 * DEVIATIONS[1]  # no source lies farther out


class Segments(Generated):
    """Gaussian sources whose deviations change from segment to segment, mixed nonlinearly."""

    citation = "Hyvärinen and Morioka 2016; Khemakhem et al. 2020"

    dim: Dimensions = 5
    segments: Annotated[int, Field(ge=2, le=1000)] = 20
    rounds: Annotated[int, Field(ge=1, le=10)] = 1  # of mixing
    labels = "segment"

    def factors(self) -> list[Factor]:
        sources = [Factor(f"s{j + 1}", low=-REACH, high=REACH) for j in range(self.dim)]
        return [*sources, Factor("segment", "categorical", self.segments)]

    def rows(self, rng: np.random.Generator) -> np.ndarray:
        segment = super().rows(rng)[:, -1].astype(int)
        deviations = np.random.default_rng(1).uniform(*DEVIATIONS, (self.segments, self.dim))
        return np.column_stack([rng.normal(0, deviations[segment]), segment])

    def render(self, values: Tensor) -> Tensor:
        x = values[:, :-1].double()
        for rotation in torch.from_numpy(fixed_rotations(self.dim, self.rounds)):
            x = leaky(x) @ rotation
        return x
