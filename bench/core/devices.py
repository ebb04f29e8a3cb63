"""Running a plug-in's code on a device that it does not mention."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor


def making_tensors_on(device: torch.device) -> AbstractContextManager:
    """So that a loss or a renderer may call `torch.eye(k)` wherever it runs."""
    return nullcontext() if device.type == "cpu" else device


def sent_to(device: str, tensor: Tensor) -> Tensor:
    """Without waiting for a GPU's queued work, which a copy from ordinary memory may do."""
    return (tensor.pin_memory() if device == "cuda" else tensor).to(device, non_blocking=True)
