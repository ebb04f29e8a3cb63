import torch
from torch import Tensor

from disbench.datasets._manifold import Manifold


class Skew(Manifold):
    """A sum of one arc per factor, in planes that lean on each other.

    It has the alpha-structure, and its Jacobian is not orthogonal.
    """

    def bend(self, u: Tensor) -> Tensor:
        along = u.sin()
        leaning = along + 0.6 * torch.nn.functional.pad(along[:, 1:], (0, 1))
        return torch.cat([leaning, u.cos()], dim=1)
