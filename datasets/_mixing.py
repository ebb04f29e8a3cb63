"""What the nonlinear ICA data sets share."""

import numpy as np
from torch import Tensor, nn

SLOPE = 0.2


def leaky(x: Tensor) -> Tensor:
    return nn.functional.leaky_relu(x, SLOPE)


def fixed_rotations(dim: int, count: int) -> np.ndarray:
    return np.linalg.qr(np.random.default_rng(1).normal(size=(count, dim, dim))).Q
