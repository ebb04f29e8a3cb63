"""Replacements for operations that torch runs slowly on a CPU."""

import math
from typing import Any

import torch
from torch import Tensor

from .. import convolutions
from . import products

aten = torch.ops.aten
LOG2_E = torch.tensor(math.log2(math.e), dtype=torch.float32)
# Called directly, these skip a microsecond or two of argument matching, as long as they take.
DIRECT: dict[Any, Any] = {
    aten.as_strided.default: torch.as_strided,
    aten.add.Tensor: torch.add,
    aten.sub.Tensor: torch.sub,
    aten.mul.Tensor: torch.mul,
    aten.mul.Scalar: torch.mul,
    aten.div.Tensor: torch.div,
    aten.div.Scalar: torch.div,
    aten.add.Scalar: torch.add,
    aten.neg.default: torch.neg,
    aten.sigmoid.default: torch.sigmoid,
    aten.lerp.Tensor: torch.lerp,
    aten.cat.default: torch.cat,
    aten.mean.dim: torch.mean,
    aten.sum.dim_IntList: torch.sum,
    **products.PRODUCTS,
}
ARITHMETIC = (torch.add, torch.sub, torch.mul, torch.div)
REPLACEABLE = {
    *products.PRODUCTS,
    *(aten.convolution.default, aten.convolution_backward.default),
    *(aten.relu.default, aten.threshold_backward.default),
    *(aten.exp.default, aten.logsumexp.default),
}


def replacement(operation: Any, arguments: Any) -> Any:
    """A faster function of the same arguments, or None. Its result may be laid out differently."""
    if not (arguments and isinstance(first := arguments[0], Tensor) and first.is_cpu):
        return None
    if operation in products.PRODUCTS:
        return products.replacement(products.PRODUCTS[operation], *arguments[-2:])
    if operation is aten.convolution.default:
        x, weight, _, *geometry = arguments
        if convolutions.is_halving(x, weight, *geometry):
            return convolutions.double if geometry[3] else convolutions.halve
    elif operation is aten.convolution_backward.default:
        _, x, weight, _, *geometry, _ = arguments
        if convolutions.is_halving(x, weight, *geometry):
            return convolutions.backward
    elif operation is aten.relu.default and first.dtype == torch.bfloat16:
        return relu_on_bits
    elif operation is aten.threshold_backward.default and arguments[2] == 0:
        if first.dtype == arguments[1].dtype == torch.bfloat16:
            return relu_backward_on_bits
    elif operation is aten.exp.default and first.dtype == torch.float32:
        return exp
    elif operation is aten.logsumexp.default and first.dtype == torch.float32 and first.numel():
        return logsumexp
    return None


def relu_on_bits(x: Tensor, out: Tensor | None = None) -> Tensor:
    """A float and the integer of the same bits share their sign, and integers need no widening."""
    return torch.clamp_min(_bits(x), 0, out=_bits(out)).view(x.dtype)


def relu_backward_on_bits(
    gradient: Tensor, x: Tensor, _: float, out: Tensor | None = None
) -> Tensor:
    into = {} if out is None else {"grad_input": _bits(out)}
    return aten.threshold_backward(_bits(gradient), _bits(x), 0, **into).view(x.dtype)


def exp(x: Tensor, out: Tensor | None = None) -> Tensor:
    """torch's own is MKL's, which on AMD's processors takes 3 times as long, or 40 on underflow.

    The extra rounding is no more than that of `x` itself.
    """
    return torch.mul(x, LOG2_E, out=out).exp2_()


def logsumexp(x: Tensor, dim: list[int], keepdim: bool = False) -> Tensor:
    top = x.amax(dim, keepdim=True).nan_to_num_(0, 0, 0)
    gaps = x - top
    found = exp(gaps, gaps).sum(dim, keepdim=True).log_().add_(top)
    return found if keepdim else found.squeeze(dim)


# Element by element, so their `out` may be one of their inputs.
MAY_OVERWRITE = {
    *ARITHMETIC,
    torch.neg,
    torch.sigmoid,
    torch.lerp,
    exp,
    relu_on_bits,
    relu_backward_on_bits,
}


def _bits(x: Any) -> Any:
    return None if x is None else x.view(torch.int16)
