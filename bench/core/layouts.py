"""Pictures are fastest with their channels last in memory, and most code assumes otherwise."""

from torch import Tensor


def in_usual_layout(x: Tensor) -> Tensor:
    """So that `view` works on a batch of pictures, on its gradient, and on what convolutions make
    of it. `contiguous` would see to the first only, and to none if there is one channel."""
    return x.flatten(1).view(x.shape) if isinstance(x, Tensor) and x.ndim == 4 else x
