"""What the synthetic manifolds share."""

from typing import Annotated

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor

from disbench import Factor, Generated, InputError

Dimensions = Annotated[int, Field(ge=2, le=32)]


class Manifold(Generated):
    """A box of uniform factors, bent by `bend` and then turned at random."""

    dim: Dimensions = 2
    aspect: PositiveFloat = 1.0  # the longest side over the shortest
    embed: Annotated[int, Field(ge=2, le=1024)] | None = None
    scale: PositiveFloat = 1.0
    local_noise: NonNegativeFloat = 0.0

    def bend(self, u: Tensor) -> Tensor:
        """From points of the box, whose longest side is [-1, 1], to the manifold."""
        raise NotImplementedError

    def factors(self) -> list[Factor]:
        return [Factor(f"u{j + 1}", low=-1, high=1) for j in range(self.dim)]

    def render(self, values: Tensor) -> Tensor:
        u = values.double() * self.aspect ** -torch.linspace(0, 1, values.shape[1])
        if self.local_noise:
            # Along the box's diagonal, so that local principal axes disagree with the factors.
            u = u + self.local_noise * torch.randn(len(u), 1) / u.shape[1] ** 0.5
        x = self.bend(u)
        dimensions = self.embed or x.shape[1]
        if dimensions < x.shape[1]:
            raise InputError(f"`embed` must be at least {x.shape[1]} for this manifold")
        frame, _ = np.linalg.qr(np.random.default_rng(1).normal(size=(dimensions, x.shape[1])))
        return self.scale * x @ torch.from_numpy(frame.T)
