import torch
from torch import Tensor

from disbench.datasets._manifold import Manifold


class Scroll(Manifold):
    """A box rolled, without stretching, along its diagonal.

    It meets Proposition 2, and no additive decoder can follow its factors.
    """

    def bend(self, u: Tensor) -> Tensor:
        diagonal = torch.ones(u.shape[1], dtype=u.dtype) / u.shape[1] ** 0.5
        along = (u @ diagonal)[:, None]
        return torch.cat([u + (along.sin() - along) * diagonal, along.cos()], dim=1)
