"""Replacements for operations that torch runs slowly on a CPU."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor

from disbench.bench.train import convolutions

aten = torch.ops.aten
FEW = 4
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
    aten.neg.default: torch.neg,
    aten.sum.dim_IntList: torch.sum,
    aten.bmm.default: torch.bmm,
    aten.mm.default: torch.mm,
}
ARITHMETIC = (torch.add, torch.sub, torch.mul, torch.div)


def replacement(operation: Any, arguments: Any) -> Any:
    """A faster function of the same arguments, or None. Its result may be laid out differently."""
    if not (arguments and isinstance(first := arguments[0], Tensor) and first.is_cpu):
        return None
    if operation in (aten.bmm.default, aten.mm.default):
        if arguments[1].shape[-1] <= FEW and min(first.shape[-2:]) >= 8 * FEW:
            return narrow_product
    elif operation is aten.convolution.default:
        _, weight, _, *geometry = arguments
        if convolutions.is_halving(weight, *geometry):
            return convolutions.double if geometry[3] else convolutions.halve
    elif operation is aten.convolution_backward.default:
        _, _, weight, _, *geometry, _ = arguments
        if convolutions.is_halving(weight, *geometry):
            return convolutions.backward
    elif operation is aten.relu.default and first.dtype == torch.bfloat16:
        return relu_on_bits
    elif operation is aten.threshold_backward.default and arguments[2] == 0:
        if first.dtype == arguments[1].dtype == torch.bfloat16:
            return relu_backward_on_bits
    elif operation is aten.silu_backward.default:
        return silu_backward
    elif operation is aten.exp.default and first.dtype == torch.float32:
        return exp
    elif operation is aten.logsumexp.default and first.dtype == torch.float32 and first.numel():
        return logsumexp
    return None


def narrow_product(left: Tensor, right: Tensor) -> Tensor:
    """BLAS vectorises along the result's rows, so a result of few columns is made transposed."""
    return (right.mT @ left.mT).mT.clone(memory_format=torch.contiguous_format)


def relu_on_bits(x: Tensor, out: Tensor | None = None) -> Tensor:
    """A float and the integer of the same bits share their sign, and integers need no widening."""
    return torch.clamp_min(_bits(x), 0, out=_bits(out)).view(x.dtype)


def relu_backward_on_bits(
    gradient: Tensor, x: Tensor, _: float, out: Tensor | None = None
) -> Tensor:
    into = {} if out is None else {"grad_input": _bits(out)}
    return aten.threshold_backward(_bits(gradient), _bits(x), 0, **into).view(x.dtype)


def silu_backward(gradient: Tensor, x: Tensor, out: Tensor | None = None) -> Tensor:
    return aten.silu_backward(gradient, x, **({} if out is None else {"grad_input": out}))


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
MAY_OVERWRITE = {*ARITHMETIC, torch.neg, exp, relu_on_bits, relu_backward_on_bits, silu_backward}


def _bits(x: Any) -> Any:
    return None if x is None else x.view(torch.int16)


@contextmanager
def widest_products() -> Iterator[None]:
    """Multiply float32 matrices with oneDNN where that is as exact as MKL, and twice as fast.

    MKL leaves AVX-512 unused on AMD's processors. torch turns to oneDNN only when it is allowed
    to round to bfloat16, which oneDNN does only where the processor has matrix units.
    """
    with _allowing_bf16(_onednn_stays_exact()):
        yield


@contextmanager
def _allowing_bf16(allowed: bool) -> Iterator[None]:
    products: Any = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    usual = products.fp32_precision
    products.fp32_precision = "bf16" if allowed else usual
    try:
        yield
    finally:
        products.fp32_precision = usual


@cache
def _onednn_stays_exact() -> bool:
    cpu = torch.cpu.get_capabilities()
    if not cpu.get("avx512_bf16") or cpu.get("amx_bf16"):
        return False
    full_precision = torch.full((256, 256), 1 + 2**-23, device="cpu")
    with _allowing_bf16(True):
        return torch.equal(full_precision @ torch.eye(256, device="cpu"), full_precision)
