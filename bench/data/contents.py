"""What a stored data set's reader returns."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..core.factors import Factor


@dataclass(frozen=True)
class Contents:
    factors: list[Factor]
    values: np.ndarray  # (N, F)
    blocks: Iterable[np.ndarray]  # the N examples in order: (n, H, W, C) uint8, or (n, D) floats
    size: int | None = None  # to resize pictures to, unless the sweep gives one
    keep_aspect: bool = False  # whether the size is that of the longer side, and not of both


def grid_values(factors: list[Factor]) -> np.ndarray:
    """Every combination of the factors' values, the last factor changing fastest."""
    sizes = [factor.size or 1 for factor in factors]
    return np.indices(sizes, dtype=np.int32).reshape(len(sizes), -1).T
