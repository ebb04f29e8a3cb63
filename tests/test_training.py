import pytest
import torch
from helpers import final_weights, method_class, open_data, trainer, write_method
from hypothesis import given, strategies as st

from disbench.bench.checks.methods import PICTURES, VECTORS, RandomData, stacking_error
from disbench.bench.core.noise import Draw, Noise
from disbench.bench.train.checkpoint import restore_state, save_state
from disbench.bench.train.engines import Plain
from disbench.bench.train.trainer import Diverged, Member


@pytest.fixture(scope="module")
def sector():
    return open_data("sector")


@given(
    st.lists(st.integers(0, 99), min_size=1, max_size=4), st.integers(0, 2000), st.integers(1, 5000)
)
def test_noise_depends_on_the_seed_and_step_alone(seeds, step, size):
    draw, used = Draw("normal", (size,)), Noise(seeds)
    used.draw(step // 2, 0, draw)
    assert torch.equal(used.draw(step, 0, draw)[-1], Noise(seeds[-1:]).draw(step, 0, draw)[0])
    assert not torch.equal(used.draw(step, 0, draw), used.draw(step + 1, 0, draw))
    assert not torch.equal(used.draw(step, 0, draw), used.draw(step, 1, draw))


@pytest.mark.parametrize("name", ["gdrae", "factor_vae", "qlae"])
def test_a_seed_trains_the_same_in_any_company(name, sector):
    cls = method_class(name)
    stack = trainer(cls, sector, [3, 1, 2], steps=10)
    assert len(stack.lanes) == 1
    together, (alone,) = (
        final_weights(stack),
        final_weights(trainer(cls, sector, [1], False, steps=10)),
    )
    assert (together[1] - alone).norm() < 1e-3 * alone.norm() < (together[0] - alone).norm()


def test_settings_that_differ_in_numbers_share_a_stack(sector):
    members = [Member({"beta": 0.1}, 0), Member({"beta": 2.0}, 0)]
    assert len(trainer(method_class("beta_vae"), sector, members).lanes) == 1
    assert stacking_error(method_class("beta_vae"), VECTORS, members) < 1e-5


@pytest.mark.parametrize("regularizer", ["weight_decay", "spectral_norm"])
def test_rae_variants_stack(regularizer):
    members = [Member({"regularizer": regularizer}, seed) for seed in (0, 1)]
    assert stacking_error(method_class("rae"), VECTORS, members) < 1e-4


@pytest.mark.parametrize("shape", [(1, 32, 32), (3, 64, 64)])
def test_the_convolutional_fast_path_matches_the_plain_one(shape):
    assert stacking_error(method_class("grae"), RandomData(shape), [Member({}, 0)]) < 1e-4


def test_bf16_is_close_to_fp32_and_its_losses_are_fp32():
    found = []
    for bf16 in (False, True):
        training = trainer(method_class("gdrae"), PICTURES, [0], bf16=bf16, batch_size=8, latents=4)
        engine = training.lanes[0].engine
        assert not isinstance(engine, Plain)
        found.append(
            (engine.gradients(training.batches(engine.noise, 0), 0), engine.gradient_of(0))
        )
    for exact, rounded in zip(*found, strict=True):
        assert rounded.dtype == torch.float32 and 0 < (exact - rounded).norm() < 0.1 * exact.norm()


LAYER = "def build(self):\n    super().build()\n    self.encoder.insert(2, torch.nn.{})"
STYLES = {
    "batch norm": ("", LAYER.format("BatchNorm1d(16)"), True),
    "in-place activation": ("", LAYER.format("ReLU(inplace=True)"), True),
    "running average": (
        "self.seen.lerp_(x.mean(0), 0.1)\nx = x - self.seen",
        "def build(self):\n    super().build()\n    self.register_buffer('seen', torch.zeros(2))",
        True,
    ),
    "accumulating into zeros": ("y = torch.zeros_like(x)\ny += x\nx = y", "", True),
    "own optimiser and schedule": (
        "",
        "def optimizers(self, lr):\n    return [torch.optim.SGD(self.parameters(), lr, momentum=0.9)]\n"
        "def lr_factor(self, progress, schedule):\n    return 1 - progress",
        True,
    ),
    "dropout": ("", LAYER.format("Dropout(0.5)"), True),
    "dropout in place": ("", LAYER.format("Dropout(0.2, inplace=True)"), True),
    "torch noise": ("x = x + self.weight * torch.randn_like(x) + torch.rand(2)", "", True),
    "noise from torch and the step": (
        "x = (x + step.normal(x.shape))[torch.randperm(len(x))] + step.uniform(x.shape)",
        "",
        True,
    ),
    "noise filled in place": ("y = torch.empty(len(x), 2)\ny.uniform_(-1, 1)\nx = x + y", "", True),
    "noise that is changed": ("x = x + torch.randn_like(x.T).mul_(2).T", "", True),
    "inputs changed in place": ("x -= step.normal(x.shape).mul_(3)", "", True),
    "distributions": (
        "from torch.distributions import Normal, kl_divergence\n"
        "q = Normal(self.encoder(x), self.weight)\n"
        "likelihood = Normal(self.decoder(q.rsample()), 1).log_prob(x)\n"
        "return {'x': -likelihood.sum(1), 'kl': kl_divergence(q, Normal(0, 1)).sum(1)}",
        "",
        True,
    ),
    "noise of a varying scale": ("x = x + torch.empty_like(x).normal_(0, self.weight)", "", None),
    "noise that depends on values": ("x = torch.bernoulli(x.sigmoid())", "", False),
    "own generator": (
        "x = x + torch.rand(2, generator=torch.Generator().manual_seed(self.setup.seed))",
        "",
        False,
    ),
    "value derived from the seed": ("x = x + self.setup.seed", "", False),
    "numpy noise": ("import numpy\nx = x * numpy.random.rand()", "", False),
    "branch on the step": ("if step.index > 5:\n    x = 2 * x", "", False),
    "branch on the data": ("if x.mean() > 0:\n    x = 2 * x", "", False),
    "boolean mask": ("z = self.encoder(x)\nx = x + z[z >= z[0, 0]].mean()", "", False),
    "number read from a constant": ("x = x * torch.tensor(2.0).sqrt().item()", "", True),
    "writing to a literal": ("y = torch.tensor([1.0, 2.0])\ny *= 2\nx = x * y", "", True),
    "reshaping in place": ("x = (2 * x).unsqueeze_(0).exp().squeeze_(0)", "", True),
    "detour through numpy": ("x = torch.from_numpy(x.numpy() * 2)", "", False),
    "counter": ("self.calls = getattr(self, 'calls', 0) + 1\nx = x / self.calls", "", False),
    "replaced buffer": (
        "self.seen = self.seen + x.mean(0)\nx = x - self.seen",
        "def build(self):\n    super().build()\n    self.register_buffer('seen', torch.zeros(2))",
        False,
    ),
    "optimiser that mixes numbers": (
        "",
        "def optimizers(self, lr):\n    return [torch.optim.Adafactor(self.parameters(), lr)]",
        False,
    ),
    "value derived from a hyperparameter": (
        "x = x * self.twice",
        "def build(self):\n    super().build()\n    self.twice = 2 * self.weight",
        None,
    ),
}


@pytest.mark.parametrize("style", STYLES)
def test_any_style_of_method_trains_and_resumes_as_written(style, sector, tmp_path):
    body, extra, stacks = STYLES[style]
    write_method(tmp_path, body=body, extra=extra)
    cls = method_class("mine", tmp_path)
    members = [Member({"weight": 1.0}, 0), Member({"weight": 2.0}, 1)]
    first, resumed = (trainer(cls, sector, members, steps=12) for _ in range(2))
    assert (len(first.lanes) == 1) is bool(stacks), first.why_unstacked
    first.advance(steps=7)
    restore_state(resumed, save_state(first, {}))
    plain = final_weights(trainer(cls, sector, members, False, steps=12))
    for fast, again, expected in zip(
        final_weights(first), final_weights(resumed), plain, strict=True
    ):
        assert torch.equal(fast, again)
        # Adam magnifies rounding in a bias whose gradient batch norm cancels.
        assert (fast - expected).norm() < (
            2e-2 if style == "batch norm" else 1e-4
        ) * expected.norm()


@pytest.mark.parametrize(
    "body",
    [
        "x = x + step.progress * self.rng.normal()",
        "x = x + self.nested['rng'].normal()",
        "x = x + next(self.counter)",
    ],
)
def test_state_that_torch_cannot_see_is_not_frozen_into_the_graph(body, sector, tmp_path):
    build = """
        def build(self):
            import itertools, numpy
            super().build()
            self.rng, self.nested = numpy.random.default_rng(0), {"rng": numpy.random.default_rng(0)}
            self.counter = (n for n in itertools.count())
    """
    write_method(tmp_path, body=body, extra=build)
    fast, plain = (
        final_weights(trainer(method_class("mine", tmp_path), sector, [0], stacking, steps=5))[0]
        for stacking in (True, False)
    )
    assert torch.equal(fast, plain)


def test_a_diverging_member_spares_its_stack_mates(sector):
    cls, good = method_class("beta_vae"), Member({"beta": 0.1}, 0)
    stack = trainer(cls, sector, [good, Member({"beta": 1e39}, 0)])
    stack.advance()
    survivor, diverged = stack.outcomes()
    assert len(stack.lanes) == 1 and isinstance(diverged.error, Diverged) and survivor.error is None
    weights = torch.cat([t.flatten() for t in survivor.model.state_dict().values()])
    torch.testing.assert_close(weights, final_weights(trainer(cls, sector, [good]))[0])


def test_curves_are_means_over_their_steps(sector, tmp_path):
    write_method(tmp_path, body="return {'step': step.index + 0 * self.encoder(x).sum()}")
    training = trainer(method_class("mine", tmp_path), sector, [0], steps=250)
    training.advance()
    assert training.outcomes()[0].curves["step"][:3].tolist() == [1, 3.5, 6]
