"""Groups of tensors as the bytes of one safetensors file."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.numpy import save_file
from safetensors.torch import save
from torch import Tensor

Tensors = dict[str, Tensor]


def to_bytes(tensors: Tensors) -> bytes:
    return save({name: t.detach().cpu().contiguous().clone() for name, t in tensors.items()})


def to_file(tensors: Tensors, path: Path) -> None:
    """Without a copy of them in memory. As arrays, since torch's writer refuses shared memory."""
    try:
        save_file(
            {name: t.detach().cpu().contiguous().numpy() for name, t in tensors.items()}, path
        )
    except SafetensorError as error:
        raise OSError(str(error)) from None


def in_group(group: str, tensors: Tensors) -> Tensors:
    return {f"{group}/{name}": tensor for name, tensor in tensors.items()}


def from_group(group: str, tensors: Tensors) -> Tensors:
    prefix = f"{group}/"
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}


def json_tensor(value: Any) -> Tensor:
    return torch.frombuffer(bytearray(json.dumps(value).encode()), dtype=torch.uint8)


def json_value(tensor: Tensor) -> Any:
    return json.loads(tensor.numpy().tobytes())
