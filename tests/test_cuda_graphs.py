"""The order that streams give a recorded step, on simulated ones. A real GPU is in test_devices."""

from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from itertools import combinations

import pytest
import torch
from helpers import first_gradients, open_data, recipe, stacked
from torch.utils._python_dispatch import TorchDispatchMode

from disbench.bench.data.feed import Feed
from disbench.bench.train.fast import cuda_graphs, kernels, lanes, recording, trial
from disbench.bench.train.fast.stacked import NotStackable
from disbench.bench.train.instance import Member
from disbench.bench.train.mapped_layers import MappedLayers


class Stream:
    """`done` counts the operations of each stream that are sure to precede this one's next."""

    current = None

    def __init__(self):
        self.done = Counter()

    def record_event(self):
        return self.done.copy()

    def wait_event(self, event):
        self.done |= event

    def wait_stream(self, other):
        self.wait_event(other.done)


class Log(TorchDispatchMode):
    """Finds what an operation writes from the values of its tensors, and not from its schema."""

    def __init__(self):
        super().__init__()
        self.operations, self.kept = [], []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        given = recording.tensors_in([args, list((kwargs or {}).values())])
        given = [tensor for tensor in given if not tensor._is_zerotensor()]
        before = [tensor.clone() for tensor in given]
        result = func(*args, **(kwargs or {}))
        if Stream.current:
            changed = [t for t, old in zip(given, before, strict=True) if not t.equal(old)]
            new = addresses(recording.tensors_in(result)) - addresses(given)
            Stream.current.done[Stream.current] += 1
            order = Stream.current.record_event()
            self.operations.append((order, addresses(given), new | addresses(changed)))
            self.kept += [given, result]
        return result


def addresses(tensors):
    return {tensor.untyped_storage().data_ptr() for tensor in tensors if tensor.numel()}


@pytest.fixture
def simulated_streams(monkeypatch):
    @contextmanager
    def using(stream):
        Stream.current = stream
        yield
        Stream.current = None

    streams = [Stream() for _ in range(lanes.LANES)]
    monkeypatch.setattr(lanes, "streams", lambda: streams)
    monkeypatch.setattr(lanes, "_has_memory", lambda tensor: not tensor._is_zerotensor())
    monkeypatch.setattr(torch.cuda, "stream", using)
    monkeypatch.setattr(torch.Tensor, "record_stream", lambda *_: None)
    monkeypatch.setattr(kernels, "replacement", lambda *_: None)  # which a GPU does not get
    return streams


@pytest.fixture(scope="module")
def pictures():
    return open_data("rooms", size=8, vary=["floor_hue", "wall_hue"])


@pytest.mark.parametrize("name", ["gdrae", "tripod"])
def test_operations_on_the_same_memory_keep_their_order(name, pictures, simulated_streams):
    trainer = stacked(recipe(name, pictures, batch_size=8), pictures, [0, 1])
    expected, replay = first_gradients(trainer), trainer.engine.graph

    def in_lanes(*inputs):
        with log, lanes.Lanes():
            return replay(*inputs)

    log, trainer.engine.graph = Log(), in_lanes
    assert all(map(torch.equal, first_gradients(trainer), expected, strict=True))
    side_by_side = 0
    for (order, read, written), (later, *used) in combinations(log.operations, 2):
        if not order <= later:
            side_by_side += 1
            assert written.isdisjoint(used[0] | used[1]) and read.isdisjoint(used[1])
    assert side_by_side > len(log.operations)
    assert all(order <= simulated_streams[0].done for order, *_ in log.operations)


@pytest.mark.parametrize(
    "function, uses_the_host",
    [(torch.linalg.slogdet, True), (torch.linalg.cholesky, True), (torch.linalg.norm, False)],
)
def test_a_step_that_solves_on_the_host_is_not_captured(function, uses_the_host):
    def step(inputs):
        return recording.tensors_in(function(inputs[0]))

    graph = recording.record(step, [torch.eye(3)]).graph
    assert cuda_graphs.may_use_the_host(graph) is uses_the_host


def test_mapped_layers_have_the_precision_of_single_ones():
    x, weights, biases = torch.rand(2, 5, 8, 8, 8), torch.rand(2, 4, 8, 4, 4), torch.rand(2, 4)
    with torch.autocast("cpu", torch.bfloat16):
        expected = torch.stack(list(map(torch.conv2d, x, weights, biases, strict=True)))
        with MappedLayers():
            found = torch.vmap(lambda *given: torch.conv2d(*given))(x, weights, biases)
    torch.testing.assert_close(found, expected)
    assert found.dtype == torch.bfloat16 and found.stride(2) == 1


def test_models_that_are_recorded_one_by_one_pass_the_same_trial(pictures, monkeypatch):
    usual = trial._tried

    def only_one_by_one(made, *given, one_by_one):
        if not one_by_one:
            raise NotStackable("vmap rounds otherwise")
        return usual(replace(made, device="cpu"), *given, one_by_one)

    monkeypatch.setattr(trial, "_tried", only_one_by_one)
    made, members = (
        recipe("beta_vae", pictures),
        [Member({"beta": 1.0}, 0), Member({"beta": 3.0}, 1)],
    )
    with pytest.raises(NotStackable):
        trial.stack(made, members, Feed(pictures))
    assert trial.stack(replace(made, device="cuda"), members, Feed(pictures)).one_by_one
