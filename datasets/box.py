from torch import Tensor

from disbench.datasets._manifold import Manifold


class Box(Manifold):
    """A rotated cube. It has the alpha-structure and meets Proposition 2."""

    def bend(self, u: Tensor) -> Tensor:
        return u
