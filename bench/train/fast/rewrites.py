"""Operations that are recorded as several others, which a CPU runs faster or which recur."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten
FEW_TERMS = 3


def rewrite_of(operation: Any, args: Any, kwargs: dict[str, Any]) -> Callable[..., Tensor] | None:
    """A function of the same arguments, or None."""
    x = args[0] if args else None
    if kwargs or not (isinstance(x, Tensor) and x.is_cpu and x.dtype == torch.float32):
        return None
    if operation is aten.silu.default:
        return _silu
    if operation is aten.silu_backward.default:
        return _silu_backward
    if operation is aten.pow.Tensor_Scalar and args[1] in (1, 2):
        return _low_power
    if operation is aten.sum.dim_IntList and len(args[1] or []) == 1 and x.ndim > 1:
        return _short_sum if 1 < x.shape[args[1][0]] <= FEW_TERMS else None
    return None


def _silu(x: Tensor) -> Tensor:
    return x * x.sigmoid()


def _silu_backward(gradient: Tensor, x: Tensor) -> Tensor:
    """The sigmoid and the product repeat the forward pass's, so the graph keeps only those."""
    sigmoid = x.sigmoid()
    return gradient * torch.lerp(x * sigmoid, x.new_ones(()), sigmoid)


def _low_power(x: Tensor, exponent: float) -> Tensor:
    return x * (x if exponent == 2 else 1)


def _short_sum(x: Tensor, dims: list[int], keepdim: bool = False) -> Tensor:
    """torch's own sum spends longer on setting up its loops than on adding."""
    (dim,) = dims
    first, *others = (x.select(dim, index) for index in range(x.shape[dim]))
    total = sum(others, first)
    return total.unsqueeze(dim) if keepdim else total
