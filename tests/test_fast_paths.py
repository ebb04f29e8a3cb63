"""Each replacement kernel, and the recorded graph, against the plain operations."""

import math

import pytest
import torch
from helpers import stacking_error
from hypothesis import given, settings, strategies as st
from torch import nn
from torch.autograd import forward_ad
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils.checkpoint import checkpoint

from disbench.bench.checks.small_runs import PICTURES, RandomData
from disbench.bench.train import adam, convolutions
from disbench.bench.train.fast import kernels
from disbench.bench.train.fast.graph import trace
from disbench.bench.train.instance import Member
from disbench.bench.train.layers import MixedPrecision
from disbench.bench.train.memory import PeakMemory

aten = torch.ops.aten


def assert_near(found, expected, share):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert (found.double() - expected.double()).norm() <= share * expected.double().norm()


@settings(max_examples=200)
@given(
    st.sampled_from([1, 2, 3, 4, 5, 32]),
    st.integers(1, 10),
    st.integers(1, 10),
    st.sampled_from([torch.float32, torch.bfloat16]),
    st.sampled_from([torch.contiguous_format, torch.channels_last]),
    st.booleans(),
    st.booleans(),
)
def test_convolutions(channels, height, width, dtype, layout, doubling, has_bias):
    # Small whole numbers, so that float64 gives the exact answer and bfloat16 only rounds it.
    def numbers(*shape):
        return torch.randint(-3, 4, shape).to(dtype)

    torch.manual_seed(0)
    small = numbers(3, 6, height, width).contiguous(memory_format=layout)
    large = numbers(3, channels, 2 * height, 2 * width).contiguous(memory_format=layout)
    x, gradient = (small, large) if doubling else (large, small)
    weight, bias = numbers(6, channels, 4, 4), numbers(gradient.shape[1])
    geometry = ([2, 2], [1, 1], [1, 1], doubling, [0, 0], 1)
    forward = convolutions.double if doubling else convolutions.halve
    found = [
        forward(x, weight, bias if has_bias else None),
        *convolutions.backward(gradient, x, weight, None, *geometry, [True] * 3),
    ]
    exact = [tensor.double().requires_grad_() for tensor in (x, weight, bias)]
    output = torch.convolution(*exact[:2], exact[2] * has_bias, *geometry)
    expected = [output, *torch.autograd.grad(output, exact[:2], gradient.double())]
    for ours, theirs in zip(found, [*expected, gradient.double().sum((0, 2, 3))], strict=True):
        assert_near(ours, theirs.detach().to(dtype), 2**-7 * (dtype == torch.bfloat16))


def test_a_map_of_odd_side_is_recorded_too():
    def function(state, inputs):
        leaves = [tensor.detach().requires_grad_() for tensor in inputs]
        return torch.autograd.grad(torch.conv2d(*leaves, None, 2, 1).square().sum(), leaves)

    torch.manual_seed(0)
    inputs = [torch.randn(2, 3, 7, 7), torch.randn(5, 3, 4, 4)]
    torch.testing.assert_close(trace(function, {}, inputs)(*inputs), function({}, inputs))


def test_relu_on_bits_is_exact_for_every_number():
    x = torch.arange(-(2**15), 2**15).short().view(torch.bfloat16)
    x = x[(x.abs() >= torch.finfo(x.dtype).tiny) | (x.view(torch.int16) % 2**7 == 0)]
    gradient = x.flip(0)
    assert torch.equal(kernels.relu_on_bits(x), x.relu())
    assert torch.equal(
        kernels.relu_backward_on_bits(gradient, x, 0), aten.threshold_backward(gradient, x, 0)
    )


def test_exp_errs_no_more_than_rounding_its_argument_would():
    x = torch.linspace(-80, 80, 10_001)
    error = (kernels.exp(x) / x.double().exp() - 1).abs()
    assert (error <= (1.5 * x.abs() + 2) * 2**-24).all()
    assert kernels.exp(torch.tensor([-math.inf, 0, 89, math.inf])).tolist() == [
        0,
        1,
        *[math.inf] * 2,
    ]


@settings(max_examples=100)
@given(
    st.lists(st.floats(width=32), min_size=6, max_size=6),
    st.sampled_from([[0], [-1], [0, 1]]),
    st.booleans(),
)
def test_logsumexp(numbers, dim, keepdim):
    x = torch.tensor(numbers).view(2, 3)
    found, expected = kernels.logsumexp(x, dim, keepdim), x.logsumexp(dim, keepdim)
    torch.testing.assert_close(found, expected, equal_nan=True)


@pytest.mark.parametrize("shape", [(256, 64, 64), (64, 4096, 640), (50, 64, 2), (4096, 300, 3)])
def test_products_keep_float32s_precision(shape):
    def function(state, inputs):
        left, right = inputs
        scaled = torch.addmm(right[0, 0], left[0], right[0], beta=2, alpha=3)
        return [left @ right, left[1] @ right[1], scaled]

    rows, inner, columns = shape
    torch.manual_seed(0)
    inputs = [torch.randn(2, rows, inner), torch.randn(2, inner, columns)]
    usual = torch.backends.mkldnn.matmul.fp32_precision
    exact = function({}, [matrices.double() for matrices in inputs])
    for found, expected in zip(trace(function, {}, inputs)(*inputs), exact, strict=True):
        assert_near(found, expected.float(), 2e-6)
    assert torch.backends.mkldnn.matmul.fp32_precision == usual


OPERATIONS = [
    lambda a, b: a + b,
    lambda a, b: a - b,
    lambda a, b: a * b,
    lambda a, b: a @ b / 4,
    lambda a, b: (a[None] @ b[None].tanh()).mT.contiguous()[0],
    lambda a, b: (torch._foreach_add_([a.contiguous()], 1), a)[1],
    lambda a, b: a * 1,
    lambda a, b: 0.5 * a,
    lambda a, b: 2 - a,
    lambda a, b: -a,
    lambda a, b: a.tanh().exp(),
    lambda a, b: a.T,
    lambda a, b: a.detach(),
    lambda a, b: a[1].expand(4, 4),
    lambda a, b: a.flatten().view(4, 4),
    lambda a, b: torch.cat([a, b]).chunk(2)[1],
    lambda a, b: torch.cat([a, b])[2:6],
    lambda a, b: a.sort(0).values,
    lambda a, b: torch.zeros_like(a),
    lambda a, b: torch.ones(4, 4),
    lambda a, b: a.clone(),
    lambda a, b: a.contiguous().add_(1),
    lambda a, b: a.contiguous()[0].mul_(b[1].clone()).expand(4, 4),
    lambda a, b: (a * 1).t_(),
]


@settings(max_examples=400)
@given(
    st.lists(
        st.tuples(st.sampled_from(OPERATIONS), st.integers(1, 4), st.integers(1, 4)),
        min_size=1,
        max_size=14,
    ),
    st.integers(1, 4),
)
def test_any_program_replays_as_it_runs(program, returned):
    """Views, repeats, constants and writes, in any order, on state that outlives the step."""

    def function(state, inputs):
        made = [state["weight"], inputs[0].clone()]
        for operation, first, second in program:
            made.append(operation(made[-first % len(made)], made[-second % len(made)]))
        return made[-returned:]

    torch.manual_seed(0)
    plain = {"weight": torch.randn(4, 4)}
    recorded = {"weight": plain["weight"].clone()}
    replay = trace(function, recorded, [torch.randn(4, 4)])
    for x in torch.randn(3, 4, 4):
        found, expected = (replay(x), recorded), (function(plain, [x]), plain)
        torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3, equal_nan=True)


@pytest.mark.parametrize("name", ["beta_vae", "gdrae", "factor_vae"])
def test_stacked_convolutions_as_on_a_gpu_match_the_plain_ones(name):
    assert stacking_error(name, PICTURES, [0, 1]) < 1e-4


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name, options", [("beta_vae", {}), ("gdrae", {"points": 3})])
def test_the_bf16_fast_path_matches_plain_bf16(name, options, channels):
    assert (
        stacking_error(
            name, RandomData((channels, 64, 64)), [Member(options, 0)], bf16=True, batch_size=4
        )
        <= 0.02
    )


def layers_both_ways(channels, bf16=False):
    torch.manual_seed(0)
    layers = [
        nn.Conv2d(channels, 8, 4, 2, 1),
        nn.ELU(inplace=True),
        nn.ConvTranspose2d(8, channels, 4, 2, 1, bias=False),
        nn.ELU(inplace=True),
    ]
    x = torch.rand(3, 8, 12, channels).permute(0, 3, 1, 2).requires_grad_()
    return MixedPrecision(*layers, bf16=bf16, any_layout=True), nn.Sequential(*layers), x


def penalised(network, x):
    (slope,) = torch.autograd.grad(network(x).square().sum(), x, create_graph=True)
    return slope


def in_forward_mode(network, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(network(forward_ad.make_dual(x, x.cos()))).tangent


USES = {
    "called": lambda network, x: network(x),
    "twice differentiated": penalised,
    "forward mode": in_forward_mode,
    "jvp": lambda network, x: torch.func.jvp(network, (x,), (x.cos(),))[1],
    "vmap": lambda network, x: torch.vmap(network)(torch.stack([x, 2 * x])),
    "batched gradients": lambda network, x: (
        x.sum()
        * torch.autograd.functional.jacobian(lambda x: network(x).sum((1, 2, 3)), x, vectorize=True)
    ),
    "channels first": lambda network, x: network(x.contiguous()).view(3, -1),
    "checkpointed": lambda network, x: checkpoint(network, x, use_reentrant=False),
}


@pytest.mark.parametrize("channels", [1, 3, 6])
@pytest.mark.parametrize("use", USES)
def test_the_shared_layers_mean_what_torchs_do(use, channels):
    *networks, x = layers_both_ways(channels)
    results = []
    for network in networks:
        output = USES[use](network, x)
        leaves = [x, *network.parameters()]
        results.append(
            [output, *torch.autograd.grad(output.sin().sum(), leaves, allow_unused=True)]
        )
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("bf16", [False, True])
def test_plain_training_gets_the_tuned_convolutions(bf16, monkeypatch):
    ours, torchs, x = layers_both_ways(3, bf16)
    calls, backward = [], convolutions.backward
    monkeypatch.setattr(
        convolutions, "backward", lambda *a: calls.append(a[0].dtype) or backward(*a)
    )
    for found, expected in zip(
        *(torch.autograd.grad(n(x).sum(), [x, *n.parameters()]) for n in (ours, torchs)),
        strict=True,
    ):
        assert_near(found, expected, 0.03 if bf16 else 1e-5)
    assert calls == [torch.bfloat16 if bf16 else torch.float32] * 2


@given(
    st.sampled_from([torch.optim.Adam, torch.optim.AdamW]),
    st.fixed_dictionaries(
        {"weight_decay": st.sampled_from([0, 0.1])}
        | dict.fromkeys(["amsgrad", "maximize", "fused"], st.booleans())
    ),
)
@settings(max_examples=32)
def test_adam_steps_to_the_last_bit(kind, options):
    ends = []
    for take_step in (adam.step, kind.step):
        torch.manual_seed(0)
        weights = [torch.randn(5, 7, requires_grad=True) for _ in range(3)]
        optimizer = kind([{"params": weights[:2]}, {"params": weights[2:], "lr": 0.3}], **options)
        for index in range(6):
            for number, weight in enumerate(weights):  # each is left out once
                weight.grad = None if index == 2 * number else torch.randn(5, 7)
            take_step(optimizer)
        ends.append((weights, optimizer.state_dict()["state"]))
    torch.testing.assert_close(*ends, rtol=0, atol=0)


@given(st.floats(-90, 90, width=32), st.integers(1, 4), st.integers(-2, 2), st.booleans())
def test_rewritten_operations_keep_their_values(number, terms, dim, keepdim):
    def function(state, inputs):
        x = inputs[0].detach().requires_grad_()
        y = (nn.functional.silu(x) + x**2 + x**1).sum(dim, keepdim)
        return [y.detach(), *torch.autograd.grad(y.sum(), x)]

    x = number * torch.linspace(-1, 1, 8 * terms).view(4, 2, terms)
    torch.testing.assert_close(trace(function, {}, [x])(x), function({}, [x]))


def test_recording_keeps_no_intermediate():
    made = []

    def function(state, inputs):
        x = inputs[0]
        for _ in range(9):
            made.append(StorageWeakRef((x := x.sin()).untyped_storage()))
            assert sum(not storage.expired() for storage in made) == 1
        return [x]

    replay = trace(function, {}, [torch.ones(4)])
    assert all(storage.expired() for storage in made) and replay(torch.zeros(4))[0].sum() == 0


def test_peak_memory_counts_what_is_held_at_one_time():
    given = torch.ones(1000)
    with PeakMemory() as peak:
        kept = given.view(10, 100).add_(1) * 2
        for _ in range(5):
            kept.T.sin()
    assert peak.bytes == 2 * given.nbytes
