"""Replacements for operations that torch runs slowly on a CPU. Results keep their layout."""

from typing import Any

import torch
from torch import Tensor, fx

aten = torch.ops.aten
FEW = 4
# Called directly, these skip a microsecond or two of argument matching, as long as they take.
DIRECT: dict[Any, Any] = {
    aten.as_strided.default: torch.as_strided,
    aten.add.Tensor: torch.add,
    aten.sub.Tensor: torch.sub,
    aten.mul.Tensor: torch.mul,
    aten.div.Tensor: torch.div,
    aten.sum.dim_IntList: torch.sum,
    aten.bmm.default: torch.bmm,
    aten.mm.default: torch.mm,
}


def faster_kernel(node: fx.Node, values: dict[fx.Node, Any]) -> Any:
    """The function to call for `node`, given each node's value in a trial run."""
    result: Any = values.get(node)
    arguments: Any = fx.map_arg(node.args, values.get)
    if not (arguments and isinstance(arguments[0], Tensor) and arguments[0].is_cpu):
        return node.target
    if node.target in (aten.bmm.default, aten.mm.default):
        rows, inner, columns = *arguments[0].shape[-2:], result.shape[-1]
        if columns <= FEW and min(rows, inner) >= 8 * FEW and result.is_contiguous():
            return narrow_product
    if node.target is aten.convolution.default:
        _, weight, _, *geometry = arguments
        doubling = geometry == [[2, 2], [1, 1], [1, 1], True, [0, 0], 1]
        channels_last = result.permute(0, 2, 3, 1).is_contiguous() if doubling else False
        if channels_last and weight.shape[1] <= FEW and weight.shape[2:] == (4, 4):
            return sub_pixel_deconvolution
    if node.target is aten.convolution_backward.default:
        gradient, transposed, (_, _, for_bias) = arguments[0], arguments[7], arguments[10]
        if transposed and for_bias and gradient.ndim == 4:
            return deconvolution_backward
    return DIRECT.get(node.target, node.target)


def narrow_product(left: Tensor, right: Tensor) -> Tensor:
    """BLAS vectorises along the result's rows, so a result of few columns is made transposed."""
    return (right.mT @ left.mT).mT.clone(memory_format=torch.contiguous_format)


def sub_pixel_deconvolution(x: Tensor, weight: Tensor, bias: Tensor | None, *_: Any) -> Tensor:
    """A 4x4 stride-2 transposed convolution as one 2x2 convolution for each of a pixel's quarters.

    That gives the kernel four times as many output channels to vectorise over.
    """
    rows, inputs, height, width = x.shape
    outputs = weight.shape[1]
    taps = weight.reshape(inputs, outputs, 2, 2, 2, 2).flip(2, 4).permute(3, 5, 1, 2, 4, 0)
    taps = taps.reshape(4 * outputs, 2, 2, inputs).permute(0, 3, 1, 2)
    quarters = torch.conv2d(x, taps, None if bias is None else bias.repeat(4), padding=1)
    quarters = quarters.permute(0, 2, 3, 1).unflatten(3, (2, 2, outputs))
    pictures = x.new_empty(rows, height, 2, width, 2, outputs)
    for row, column in ((0, 0), (0, 1), (1, 0), (1, 1)):
        shifted = quarters[:, row : row + height, column : column + width, row ^ 1, column ^ 1]
        pictures[:, :, row, :, column] = shifted
    return pictures.view(rows, 2 * height, 2 * width, outputs).permute(0, 3, 1, 2)


def deconvolution_backward(gradient: Tensor, *arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
    """torch sums this bias gradient along the slow axis, which takes longer than all the rest."""
    *arguments, (for_input, for_weight, _) = arguments  # type: ignore[assignment]
    found = aten.convolution_backward(gradient, *arguments, (for_input, for_weight, False))
    rows = gradient.permute(0, 2, 3, 1).flatten(1)
    per_pixel = (rows.new_ones(1, len(rows)) @ rows).view(-1, gradient.shape[1])
    return found[0], found[1], per_pixel.float().sum(0).to(gradient.dtype)
