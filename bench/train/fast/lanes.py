"""Letting a GPU run independent operations side by side, since each is too small to fill it."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.cuda import Event, Stream
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode

from .recording import tensors_in, written_by

aten = torch.ops.aten
LANES = 8


@cache
def streams() -> list[Stream]:
    """The same ones for every graph, since cuBLAS keeps a workspace for each."""
    return [Stream() for _ in range(LANES)]


@dataclass(frozen=True)
class Mark:
    """The end of an operation."""

    lane: Stream
    event: Event


@dataclass
class Uses:
    """The latest write to a storage, and the reads since."""

    write: Mark | None = None
    reads: list[Mark] = field(default_factory=list)


class Lanes(TorchDispatchMode):
    """Shares operations among the streams, of which the first must be current.

    Each waits for those that wrote what it reads, and for those that used what it writes.
    """

    def __enter__(self) -> Lanes:
        self.uses: dict[StorageWeakRef, Uses] = {}
        self.latest: dict[Stream, Mark | None] = dict.fromkeys(streams())  # longest unused first
        for lane in streams()[1:]:
            lane.wait_stream(streams()[0])
        return super().__enter__()

    def __exit__(self, *error: Any) -> None:
        super().__exit__(*error)
        for lane in streams()[1:]:
            streams()[0].wait_stream(lane)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func.is_view or func is aten._unsafe_view.default:
            return func(*args, **kwargs)
        if func is aten.convolution_backward.default and sum(args[-1]) > 1:
            return self._gradients_apart(*args)
        read = tensors_in([args, list(kwargs.values())])
        written = tensors_in(written_by(func, args, kwargs))
        earlier = [uses.write for uses in self._uses_of(read) if uses.write]
        earlier += [mark for uses in self._uses_of(written) for mark in uses.reads]
        lane = self._lane_after(earlier)
        for tensor in filter(_has_memory, read):
            tensor.record_stream(lane)  # or its own lane could reuse the memory too soon
        with torch.cuda.stream(lane):
            result = func(*args, **kwargs)
        del self.latest[lane]
        self.latest[lane] = mark = Mark(lane, lane.record_event())
        for uses in self._uses_of(read):
            uses.reads.append(mark)
        made = [uses for uses in self._uses_of(tensors_in(result)) if not uses.reads]
        for uses in made + self._uses_of(written):
            uses.write, uses.reads = mark, []
        return result

    def _gradients_apart(self, *arguments: Any) -> tuple[Tensor | None, ...]:
        """The layer below needs only the first of a convolution's three gradients."""
        *others, wanted = arguments
        found: list[Tensor | None] = [None, None, None]
        for part in (part for part in range(3) if wanted[part]):
            alone = (*others, [n == part for n in range(3)])
            found[part] = self.__torch_dispatch__(aten.convolution_backward.default, (), alone)[
                part
            ]
        return tuple(found)

    def _lane_after(self, earlier: list[Mark]) -> Stream:
        """One that has just run one of these operations, or else the longest unused."""
        continued = (mark.lane for mark in earlier if self.latest[mark.lane] is mark)
        lane = next(continued, next(iter(self.latest)))
        for mark in earlier:
            if mark.lane is not lane:
                lane.wait_event(mark.event)
        return lane

    def _uses_of(self, tensors: list[Tensor]) -> list[Uses]:
        storages = (StorageWeakRef(t.untyped_storage()) for t in filter(_has_memory, tensors))
        return [self.uses.setdefault(storage, Uses()) for storage in storages]


def _has_memory(tensor: Tensor) -> bool:
    return tensor.is_cuda and not tensor._is_zerotensor()
