"""Numbers that a renderer needs on its device."""

from functools import cache

import torch
from torch import Tensor


@cache
def constant(numbers: tuple[float, ...], device: torch.device) -> Tensor:
    """Made once, since a copy to a GPU waits for all the work that is queued there."""
    return torch.tensor(numbers, dtype=torch.float32, device=device)
