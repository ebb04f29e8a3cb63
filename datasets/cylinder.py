import torch
from torch import Tensor

from disbench.datasets._manifold import Manifold


class Cylinder(Manifold):
    """A box whose first side is rolled into a third of a circle.

    It has the alpha-structure and meets Proposition 2.
    """

    def bend(self, u: Tensor) -> Tensor:
        return torch.cat([u[:, :1].sin(), u[:, :1].cos(), u[:, 1:]], dim=1)
