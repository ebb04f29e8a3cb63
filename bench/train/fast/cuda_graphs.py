"""Replaying a recorded step as one CUDA graph, since starting kernels takes most of the time."""

import re
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, fx
from torch.cuda import CUDAGraph

from .lanes import Lanes, streams

Replay = Callable[..., list[Tensor]]
# torch hands these to libraries that work partly on the host, unseen by its own check for waiting.
SOLVERS = re.compile(r"aten\._?(linalg_(?!vector_norm)|cholesky|triangular_solve|lu_|geqrf|ormqr)")


def may_use_the_host(graph: fx.Graph) -> bool:
    return any(SOLVERS.match(str(node.target)) for node in graph.nodes)


def captured(replay: Replay, inputs: Sequence[Tensor], state: Collection[Tensor]) -> Replay:
    """`replay` in one launch, whose results hold until the next. It may update `state` in place.

    A step that waits for the host cannot be captured, and is returned as it is.
    """
    slots = [tensor.clone() for tensor in inputs]
    if not _rehearsed(replay, slots, state):
        return replay
    graph = CUDAGraph()
    with torch.cuda.graph(graph, stream=streams()[0]), Lanes():
        results = replay(*slots)

    return partial(_launch, graph, slots, results, replay)


def _launch(
    graph: CUDAGraph, slots: list[Tensor], results: list[Tensor], _: Replay, *inputs: Tensor
) -> list[Tensor]:
    """It is given the replay so that the constants which the graph reads stay in memory."""
    for slot, tensor in zip(slots, inputs, strict=True):
        slot.copy_(tensor)
    graph.replay()
    return results


def _rehearsed(replay: Replay, inputs: Sequence[Tensor], state: Collection[Tensor]) -> bool:
    """cuDNN and cuBLAS set themselves up on first use, which they may not do during a capture."""
    before = [tensor.clone() for tensor in state]
    torch.cuda.synchronize()
    try:
        with _refusing_to_wait(), torch.cuda.stream(streams()[0]), Lanes():
            replay(*inputs)
    except RuntimeError as error:
        if "synchronizing CUDA operation" not in str(error):
            raise
        return False
    finally:
        torch.cuda.synchronize()
        for tensor, values in zip(state, before, strict=True):
            tensor.copy_(values)
    return True


@contextmanager
def _refusing_to_wait() -> Iterator[None]:
    usual = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Synchronization debug mode is a prototype")
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(usual)
