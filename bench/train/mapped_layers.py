"""Giving layers under `vmap` the precision and layout that they have when they run alone."""

from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

LAYERS = (torch.conv2d, torch.conv_transpose2d, torch.nn.functional.linear)


class MappedLayers(TorchFunctionMode):
    """`vmap` takes a layer apart before autocast sees it, and puts a picture's channels first."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in LAYERS and len(args) >= 3:
            x, weight, bias = (_autocast(tensor) for tensor in args[:3])
            args = (x, _with_channels_last(weight), bias, *args[3:])
        return func(*args, **(kwargs or {}))


def _autocast(tensor: Any) -> Any:
    if tensor is None or not torch.is_autocast_enabled(tensor.device.type):
        return tensor
    return tensor.to(torch.get_autocast_dtype(tensor.device.type))


def _with_channels_last(weight: Tensor) -> Tensor:
    """Which makes the result's so too. `vmap` refuses to be given a memory format."""
    if weight.ndim != 4:
        return weight
    return weight.permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2)
