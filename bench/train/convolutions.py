"""The shared networks' convolutions (4x4, stride 2, padding 1), in shapes that suit a CPU.

Such a layer links a `large` map to a `small` one of half its side, through a weight of shape
(small channels, large channels, 4, 4). Pad the large map by a pixel on the left and right, and
read each pair of neighbours as one pixel of twice the channels: the layer becomes a 4x2 one that
has no stride along a row. oneDNN runs that faster, and with channels last the pairing is free.
"""

from typing import Any

import torch
from torch import Tensor, nn

aten = torch.ops.aten
FEW_CHANNELS = 4
SHORT_ROW = 8
PAIRED = ([2, 1], [1, 0])  # stride and padding


def is_halving(x: Tensor, weight: Tensor, *geometry: Any) -> bool:
    stride, padding, dilation, doubling, output_padding, groups = geometry
    found = (weight.shape[2:], stride, padding, dilation, output_padding, groups)
    even = doubling or not any(side % 2 for side in x.shape[2:])
    return even and found == ((4, 4), [2, 2], [1, 1], [1, 1], [0, 0], 1)


def halve(large: Tensor, weight: Tensor, bias: Tensor | None = None, *_: Any) -> Tensor:
    if large.shape[1] > FEW_CHANNELS:
        return torch.conv2d(large, weight, bias, 2, 1)
    return torch.conv2d(_paired(large, 1), _paired(weight, 0), bias, *PAIRED)


def double(small: Tensor, weight: Tensor, bias: Tensor | None = None, *_: Any) -> Tensor:
    channels = weight.shape[1]
    if channels <= FEW_CHANNELS:
        return _double_in_blocks(small, weight, bias)
    # float32 is at the processor's peak already, and short rows lose too much to their padding.
    if small.dtype != torch.bfloat16 or small.shape[3] < SHORT_ROW:
        return torch.conv_transpose2d(small, weight, bias, 2, 1)
    bias = None if bias is None else torch.cat([bias, bias])
    rows = _rows(torch.conv_transpose2d(small, _paired(weight, 0), bias, *PAIRED))
    return _maps(rows[:, :, channels:-channels].contiguous(), channels)


def backward(
    gradient: Tensor, x: Tensor, weight: Tensor, *arguments: Any
) -> tuple[Tensor | None, ...]:
    """As aten.convolution_backward."""
    *_, doubling, _, _, (for_x, for_weight, for_bias) = arguments
    small, large = (x, gradient) if doubling else (gradient, x)
    return (
        (halve if doubling else double)(gradient, weight) if for_x else None,
        _weight_gradient(small, large, weight) if for_weight else None,
        _channel_sums(gradient) if for_bias else None,
    )


def _rows(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).flatten(2)


def _maps(rows: Tensor, channels: int) -> Tensor:
    return rows.unflatten(2, (-1, channels)).permute(0, 3, 1, 2)


def _paired(maps: Tensor, padding: int) -> Tensor:
    rows, channels = _rows(maps), maps.shape[1]
    return _maps(nn.functional.pad(rows, [channels] * 2) if padding else rows, 2 * channels)


def _double_in_blocks(small: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Make a square of pixels at each position, so that few channels still fill a vector."""
    channels, (count, _, height, width) = weight.shape[1], small.shape
    stride = 2 if channels == 1 or small.dtype == torch.bfloat16 else 1
    side = 2 * stride
    taps = nn.functional.pad(weight, [side - 2] * 4).unfold(2, side, 2).unfold(3, side, 2)
    taps = taps.flip(2, 3).permute(4, 5, 1, 2, 3, 0).flatten(0, 2).permute(0, 3, 1, 2)
    bias = None if bias is None else bias.repeat(side * side)
    blocks = torch.conv2d(small, taps, bias, stride, stride).permute(0, 2, 3, 1).contiguous()
    # Moved eight bytes at a time and along rows, since a copy costs by the element and the run.
    words = blocks.view(torch.int64).unflatten(3, (side, -1)).transpose(2, 3)
    rows = torch.stack(words.unbind(4), 4).view(small.dtype)
    pictures = rows.view(count, side * blocks.shape[1], -1, channels)[:, side - 1 :, side - 1 :]
    return pictures[:, : 2 * height, : 2 * width].contiguous().permute(0, 3, 1, 2)


def _weight_gradient(small: Tensor, large: Tensor, weight: Tensor) -> Tensor:
    channels, geometry = large.shape[1], ([2, 2], [1, 1])
    if channels <= FEW_CHANNELS:
        large, weight, geometry = _paired(large, 1), _paired(weight, 0), PAIRED
    elif small.dtype == torch.bfloat16 and small.shape[3] <= SHORT_ROW:
        padded = nn.functional.pad(_rows(large), [channels, channels, 1, 1])
        patches = padded.unfold(1, 4, 2).unfold(2, 4 * channels, 2 * channels)
        found = small.permute(1, 0, 2, 3).flatten(1) @ patches.reshape(-1, 16 * channels)
        return _maps(found.view(len(found), 4, -1), channels)
    found = aten.convolution_backward.default(
        small, large, weight, None, *geometry, [1, 1], False, [0, 0], 1, [False, True, False]
    )
    return _maps(_rows(found[1]), channels)


def _channel_sums(maps: Tensor) -> Tensor:
    """torch would sum along the slow axis, which takes longer than the convolution."""
    return _rows(maps).sum((0, 1)).view(-1, maps.shape[1]).sum(0)
