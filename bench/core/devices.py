"""Running a plug-in's code on a device that it does not mention."""

from contextlib import AbstractContextManager, nullcontext

import torch


def making_tensors_on(device: torch.device) -> AbstractContextManager:
    """So that a loss or a renderer may call `torch.eye(k)` wherever it runs."""
    return nullcontext() if device.type == "cpu" else device
