"""What a recording keeps of a tensor: all but its numbers, which would fill the memory."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, fx
from torch.multiprocessing.reductions import StorageWeakRef


@dataclass(frozen=True)
class Outline:
    storage: StorageWeakRef  # which frees the bytes, and keeps any other storage from its address
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype
    device: torch.device

    @classmethod
    def of(cls, tensor: Tensor) -> Outline:
        storage, offset = StorageWeakRef(tensor.untyped_storage()), int(tensor.storage_offset())
        return cls(storage, offset, (*tensor.shape,), tensor.stride(), tensor.dtype, tensor.device)

    @property
    def start(self) -> tuple[object, ...]:
        return self.storage, self.offset, self.dtype

    @property
    def layout(self) -> tuple[object, ...]:
        strides = [step for step, size in zip(self.strides, self.shape, strict=True) if size > 1]
        return self.device, self.dtype, self.shape, strides

    @property
    def is_contiguous(self) -> bool:
        return torch.empty_strided(self.shape, self.strides, device="meta").is_contiguous()

    def transposed(self) -> Outline:
        """In its last two dimensions."""
        shape, strides = ((*own[:-2], own[-1], own[-2]) for own in (self.shape, self.strides))
        return replace(self, shape=shape, strides=strides)

    def zeros(self) -> Tensor:
        """A stand-in of the same layout."""
        reach = sum((size - 1) * step for size, step in zip(self.shape, self.strides, strict=True))
        flat = torch.zeros(max(reach + 1, 0), dtype=self.dtype, device=self.device)
        return flat.as_strided(self.shape, self.strides)


# For each node an outline, or else a list of them, or a number.
Outlines = dict[fx.Node, Any]


def outlined(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [outlined(item) for item in value]
    return Outline.of(value) if isinstance(value, Tensor) else value


def outlines_in(value: Any) -> list[Outline]:
    if isinstance(value, list | tuple):
        return [outline for item in value for outline in outlines_in(item)]
    return [value] if isinstance(value, Outline) else []


def storages(value: Any) -> set[StorageWeakRef]:
    return {outline.storage for outline in outlines_in(value)}


def layouts(value: Any) -> list[tuple[object, ...]]:
    return [outline.layout for outline in outlines_in(value)]


def stand_in(value: Any) -> Any:
    if isinstance(value, list):
        return [stand_in(item) for item in value]
    return value.zeros() if isinstance(value, Outline) else value
