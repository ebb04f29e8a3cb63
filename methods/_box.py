"""What the methods with a bounded latent space share."""

import torch
from torch import Tensor

from disbench import Method


class BoxAutoencoder(Method):
    """Codes belong in [-1, 1]^K."""

    def prior(self, count: int) -> Tensor:
        return 2 * torch.rand(count, self.setup.latents) - 1


def overshoot(z: Tensor) -> Tensor:
    """The per-coordinate hinge: how far each code lies outside the box."""
    return (z.abs() - 1).relu().sum(1)
