import math

import numpy as np
import torch
from torch import Tensor

from disbench import Factor, Generated


class Sector(Generated):
    """A quarter of the ring between radii 1 and 2, uniform by area."""

    citation = "Pan, Niu and Zhang 2023, Eq. 10-12"

    def factors(self) -> list[Factor]:
        return [Factor("radius", low=1, high=2), Factor("angle", high=math.pi / 2)]

    def rows(self, rng: np.random.Generator) -> np.ndarray:
        values = super().rows(rng)
        values[:, 0] = np.sqrt(1 + 3 * (values[:, 0] - 1))
        return values

    def render(self, values: Tensor) -> Tensor:
        radius, angle = values.unbind(1)
        return torch.stack([radius * angle.cos(), radius * angle.sin()], dim=1)
