"""Giving plain training the convolutions of `convolutions.py`, as a recording has them."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.overrides import TorchFunctionMode

from . import convolutions

aten = torch.ops.aten
STRIDE, PADDING, DILATION, NO_PADDING = [2, 2], [1, 1], [1, 1], [0, 0]


def tuned_convolutions() -> AbstractContextManager:
    """Around layers, which remain torch's own, with all their hooks."""
    is_usual = not torch.compiler.is_compiling() and not _is_transformed()
    return _Tuning() if is_usual else nullcontext()


def _is_transformed() -> bool:
    """Under vmap, forward mode or a recorder, which know only torch's own convolutions."""
    return (
        torch._C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
        or torch._C._len_torch_dispatch_stack() > 0
        or torch._C._is_tracing()
    )


class _Tuning(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        doubling = func is torch.conv_transpose2d
        if not (doubling or func is torch.conv2d) or kwargs or not _suits(args, doubling):
            return func(*args, **(kwargs or {}))
        x, weight, bias = args[:3]
        if torch.is_autocast_enabled("cpu"):
            dtype = torch.get_autocast_dtype("cpu")
            x, bias = x.to(dtype), None if bias is None else bias.to(dtype)
            # Otherwise both passes would each make this copy again.
            weight = weight.to(dtype, memory_format=torch.channels_last)
        return _Convolution.apply(x, weight, bias, doubling)


def _suits(arguments: Any, doubling: bool) -> bool:
    """Whether they are those of a halving or doubling layer, as its module gives them."""
    usual = ((2, 2), (1, 1), (0, 0), 1, (1, 1)) if doubling else ((2, 2), (1, 1), (1, 1), 1)
    if tuple(tuple(a) if isinstance(a, list) else a for a in arguments[3:]) != usual:
        return False
    x, weight = arguments[:2]
    has_usual_type = x.dtype in (torch.float32, torch.bfloat16)
    if not (x.is_cpu and x.ndim == 4 and has_usual_type and x.numel()):
        return False
    # The result has its channels last, as torch's has only for such an input.
    has_channels_last = x.stride(1) == 1 and x.stride(3) == x.shape[1]
    fits = x.shape[1] == weight.shape[0 if doubling else 1]  # or else torch explains why not
    is_halving = convolutions.is_halving(x, weight, *_geometry(doubling))
    return has_channels_last and fits and is_halving and not _is_transformed()


def _geometry(doubling: bool) -> tuple[Any, ...]:
    return STRIDE, PADDING, DILATION, doubling, NO_PADDING, 1


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, doubling: bool) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.doubling, ctx.bias_shape = doubling, None if bias is None else bias.shape
        result = (convolutions.double if doubling else convolutions.halve)(x, weight, bias)
        return result.detach()  # autograd would not let a later layer change a view in place

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        is_batched = torch._C._functorch.is_legacy_batchedtensor(gradient) or _is_transformed()
        is_usual = not (torch.is_grad_enabled() or is_batched)
        backward = convolutions.backward if is_usual else aten.convolution_backward
        arguments = (ctx.bias_shape, *_geometry(ctx.doubling), list(ctx.needs_input_grad[:3]))
        return *backward(gradient, *ctx.saved_tensors, *arguments), None
