"""What a worker keeps from one call to the next, since consecutive calls usually share it."""

from dataclasses import dataclass, field
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from ...core.imports import import_for_good
from ...core.supervision import Sees
from ...data.feed import Feed
from ...data.opened import DataSpec, OpenDataset
from ...train.instance import Instance
from .gpu import gpu_share, prepare_gpu

DATA_SHARE = 0.25  # of a worker's part of a GPU's memory


@dataclass
class Held:
    data_key: object = None
    data: OpenDataset | None = None
    feed: tuple[object, Feed] | None = None
    # The training that is under way, with the ticket that continues it.
    training: tuple[str, Any] | None = None
    # The models that have just finished, by the checksum of their arrays, until they are scored.
    models: dict[str, Instance] = field(default_factory=dict)


held = Held()


def prepare(spec: DataSpec, device: str) -> None:
    """Do the slow first-time work that should count against no run's time."""
    import_for_good("torch._dynamo")  # torch.optim imports it on first use
    open_data(spec)
    if device != "cpu":
        prepare_gpu()


def open_data(spec: DataSpec) -> OpenDataset:
    key = (spec.identity, spec.options)
    if held.data is None or held.data_key != key:
        vars(held).update(vars(Held()))  # free the last data set before opening the next
        use_threads(1)
        held.data, held.data_key = OpenDataset(spec), key
    return held.data


def training_data(data: OpenDataset, sees: Sees, device: str) -> Feed:
    if held.feed is None or held.feed[0] != (sees, device):
        held.feed = None  # to free the device's copy of the examples
        room = 0 if device == "cpu" else int(DATA_SHARE * gpu_share())
        held.feed = (sees, device), Feed(data, sees, device, room)
    return held.feed[1]


def use_threads(threads: int) -> None:
    threadpool_limits(threads)
    torch.set_num_threads(threads)
    # Decaying weights and saturated gradients become subnormal, which slows a CPU manyfold.
    torch.set_flush_denormal(True)
