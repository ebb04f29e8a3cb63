"""What hardware there is, and setting a GPU up for training."""

import os

import torch

from ..core.errors import InputError

# More than one, so that a GPU trains while its other worker scores on the CPU.
WORKERS_PER_GPU = 2


def gpus(device: str) -> list[str]:
    """The GPUs to use, as CUDA_VISIBLE_DEVICES names them."""
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"the device is auto, cpu or cuda, not {device!r}")
    count = torch.cuda.device_count() if device != "cpu" and torch.cuda.is_available() else 0
    if device == "cuda" and not count:
        raise InputError("torch finds no CUDA device")
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else [str(index) for index in range(count)]


def has_native_bf16() -> bool:
    """Without the processor's support, bfloat16 is emulated and slower than float32."""
    cpu = torch.cpu.get_capabilities()
    return bool(cpu.get("avx512_bf16") or cpu.get("amx_bf16"))


def prepare_gpu() -> int:
    """Make float32 exact and repeatable, and return the bytes that data may take there."""
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.deterministic = True
    return torch.cuda.mem_get_info()[1] // (4 * WORKERS_PER_GPU)
