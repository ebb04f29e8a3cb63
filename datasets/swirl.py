import torch
from torch import Tensor

from disbench.datasets._manifold import Manifold


class Swirl(Manifold):
    """A box with each side stretched and sheared by the one before. It has neither structure."""

    def bend(self, u: Tensor) -> Tensor:
        before = torch.nn.functional.pad(u[:, :-1], (1, 0))
        return u * (1 + 0.5 * before) + 0.5 * (2 * before).sin()
