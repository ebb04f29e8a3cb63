"""The fast path: where it is taken it gives what plain PyTorch gives, and otherwise it says why."""

import pytest
import torch
from helpers import (
    ROOT,
    final_weights,
    first_gradients,
    method_class,
    open_data,
    plain,
    recipe,
    resume,
    stacked,
    stacking_error,
    write,
    write_method,
)

from disbench.bench.checks.small_runs import PICTURES, VECTORS, RandomData
from disbench.bench.plugins.finding import available
from disbench.bench.train.fast import NotStackable, rewrites
from disbench.bench.train.instance import Member
from disbench.bench.train.method import says_stackable, takes_steps

TRAINED = [name for name in available("methods", None) if takes_steps(method_class(name))]


@pytest.fixture(scope="module")
def sector():
    return open_data("sector")


@pytest.mark.parametrize("name", TRAINED)
def test_every_shipped_method_stacks(name, sector):
    assert says_stackable(method_class(name))
    assert stacking_error(name, VECTORS, [0, 1]) < 1e-3
    assert stacking_error(name, PICTURES, [0]) < 1e-3
    data = open_data("segments") if name == "ivae" else sector
    assert stacked(recipe(name, data, width=64, steps=6000), data, [0, 1])


@pytest.mark.parametrize("name", ["gdrae", "factor_vae", "qlae"])
def test_a_seed_trains_the_same_in_any_company(name, sector):
    made = recipe(name, sector, steps=10)
    together = final_weights(stacked(made, sector, [3, 1, 2]))
    (alone,) = final_weights(plain(made, sector, 1))
    assert (together[1] - alone).norm() < 1e-3 * alone.norm() < (together[0] - alone).norm()


def test_settings_that_differ_in_numbers_share_a_stack():
    members = [Member({"beta": 0.1}, 0), Member({"beta": 2.0}, 0)]
    assert stacking_error("beta_vae", VECTORS, members) < 1e-5


@pytest.mark.parametrize("regularizer", ["weight_decay", "spectral_norm"])
def test_rae_variants_stack(regularizer):
    members = [Member({"regularizer": regularizer}, seed) for seed in (0, 1)]
    assert stacking_error("rae", VECTORS, members) < 1e-4


@pytest.mark.parametrize("shape", [(1, 32, 32), (3, 64, 64)])
def test_the_convolutional_fast_path_matches_the_plain_one(shape):
    assert stacking_error("grae", RandomData(shape), [0]) < 1e-4


def test_bf16_is_close_to_fp32_and_its_losses_are_fp32():
    found = [
        first_gradients(
            stacked(recipe("gdrae", PICTURES, bf16=bf16, batch_size=8, latents=4), PICTURES, [0])
        )
        for bf16 in (False, True)
    ]
    for exact, rounded in zip(*found, strict=True):
        assert rounded.dtype == torch.float32 and 0 < (exact - rounded).norm() < 0.1 * exact.norm()


LAYER = "def build(self):\n    super().build()\n    self.encoder.insert(2, torch.nn.{})"
# The top of the loss, more of the class, and whether two settings stack. None: only seeds do.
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
    "weights clipped after the step": (
        "",
        "def after_step(self):\n    self.encoder[1].weight.clamp_(-0.3, 0.3 * self.weight)",
        True,
    ),
    "average replaced after the step": (
        "x = x + self.seen",
        "def build(self):\n    super().build()\n    self.register_buffer('seen', torch.zeros(()))\n"
        "def after_step(self):\n    self.seen = 0.5 * self.seen + self.decoder[0].bias.mean()",
        True,
    ),
    "noise after the step": (
        "",
        "def after_step(self):\n    self.decoder[0].bias.add_(0.01 * torch.randn(16))",
        False,
    ),
    "a schedule for each setting": (
        "",
        "def lr_factor(self, progress, schedule):\n    return 1.0 if progress < 0.5 else 1 / self.weight**3",
        True,
    ),
    "a rate for each setting": (
        "",
        "def optimizers(self, lr):\n    return [torch.optim.Adam(self.parameters(), lr * self.weight)]",
        None,
    ),
    "hook on a tensor": (
        "z = self.encoder(x)\nz.register_hook(lambda g: g.clamp(-1, 1))\n"
        "return {'error': self.reconstruction(self.decoder(z), x)}",
        "",
        False,
    ),
    "float captured by a forward hook": (
        "",
        "def build(self):\n    super().build()\n    gain = self.weight\n"
        "    self.encoder.register_forward_hook(lambda module, inputs, z: gain * z)",
        None,
    ),
    "own numpy generator": (
        "x = x + step.progress * self.nested['rng'].normal()",
        "def build(self):\n    import numpy\n    super().build()\n"
        "    self.nested = {'rng': numpy.random.default_rng(0)}",
        False,
    ),
    "value derived from a hyperparameter": (
        "x = x * self.twice",
        "def build(self):\n    super().build()\n    self.twice = 2 * self.weight",
        None,
    ),
}


@pytest.mark.parametrize("style", STYLES)
def test_a_method_that_opts_in_trains_as_written_or_is_declined(style, sector, tmp_path):
    body, extra, stacks = STYLES[style]
    write_method(tmp_path, body=body, extra=f"stackable = True\n{extra}")
    made = recipe("mine", sector, tmp_path, steps=12)
    members = [Member({"weight": 1.0}, 0), Member({"weight": 2.0}, 1)]
    if not stacks:
        with pytest.raises(NotStackable):
            stacked(made, sector, members)
        members[0] = Member({"weight": 2.0}, 0)
    if stacks is False:
        with pytest.raises(NotStackable):
            stacked(made, sector, members)
        first, resumed = (plain(made, sector, members[0]) for _ in range(2))
        members = members[:1]
    else:
        first, resumed = (stacked(made, sector, members) for _ in range(2))
    first.advance(steps=7)
    resume(resumed, first)
    expected = [final_weights(plain(made, sector, member))[0] for member in members]
    # Adam magnifies rounding in a bias whose gradient batch norm cancels.
    tolerance = 2e-2 if style == "batch norm" else 1e-4
    for ours, again, alone in zip(
        final_weights(first), final_weights(resumed), expected, strict=True
    ):
        assert torch.equal(ours, again)
        assert (ours - alone).norm() < tolerance * alone.norm()


@pytest.mark.parametrize(
    "name, options, reason",
    [
        ("teacher", {}, "teacher.py, line 17: .* accessing `data`"),
        ("clipped", {}, "hook or a scheduler"),
        ("scheduled", {}, "hook or a scheduler"),
        ("annealed", {}, "changes self.weight.calls"),
        ("counted", {}, r"changes self.state\['calls'\]"),
        ("projected", {}, "self.projection differs"),
        ("squashed", {"level": 0.3}, "self.encoder.6 differs"),
        ("tracked", {}, "leaves norm.running_mean unlike"),
    ],
)
def test_a_false_promise_is_declined_with_its_reason(name, options, reason, sector, tmp_path):
    text = (ROOT / f"tests/data/plugins/methods/{name}.py").read_text()
    write(tmp_path / f"methods/{name}.py", text + "\n    stackable = True\n")
    with pytest.raises(NotStackable, match=reason):
        stacked(recipe(name, sector, tmp_path), sector, [0, Member(options, 1)])


@pytest.mark.parametrize("points", ["step.uniform((4, 2))", "step.normal((4, 2))", "x[2:6]"])
def test_a_jacobian_at_one_of_the_graphs_inputs(points, sector, tmp_path):
    body = f"x = x + step.jacobian(self.decode, {points}).columns.square().sum()"
    write_method(tmp_path, body=body)
    made = recipe("mine", sector, tmp_path)
    ours, alone = (final_weights(t)[0] for t in (stacked(made, sector, [0]), plain(made, sector)))
    assert (ours - alone).norm() < 1e-4 * alone.norm()


def test_a_wrong_kernel_does_not_pass_the_trial(sector, monkeypatch):
    right = rewrites._silu_backward
    monkeypatch.setattr(rewrites, "_silu_backward", lambda *given: 1.05 * right(*given))
    with pytest.raises(NotStackable, match="another gradient"):
        stacked(recipe("beta_vae", sector), sector, [0, 1])


@pytest.mark.parametrize(
    "definition, expected",
    [
        ('class Mine(BetaVAE):\n    """The same."""', True),
        ("class Mine(BetaVAE):\n    beta: float = 2.0", False),
        ("class Mine(BetaVAE):\n    def after_step(self): pass", False),
        ("class Mine(BetaVAE):\n    def __init__(self, *a, **k): super().__init__(*a, **k)", False),
        ("class Mine(BetaVAE):\n    stackable = True\n    def after_step(self): pass", True),
        ("class Mine(BetaVAE):\n    stackable = False", False),
        (
            "class Late(Method):\n    def after_step(self): pass\nclass Mine(BetaVAE, Late): pass",
            False,
        ),
    ],
)
def test_a_subclass_that_overrides_anything_must_say_so_again(definition, expected, tmp_path):
    imports = "from disbench import Method\nfrom disbench.methods.beta_vae import BetaVAE\n"
    write(tmp_path / "methods/mine.py", imports + definition)
    assert says_stackable(method_class("mine", tmp_path)) is expected


def test_a_diverging_member_spares_its_stack_mates(sector):
    made, good = recipe("beta_vae", sector), Member({"beta": 0.1}, 0)
    stack = stacked(made, sector, [good, Member({"beta": 1e39}, 0)])
    stack.advance()
    assert list(stack.errors) == [1] and "not finite" in stack.errors[1]
    weights = torch.cat([t.flatten() for t in stack.fit(0).model.state_dict().values()])
    torch.testing.assert_close(weights, final_weights(stacked(made, sector, [good]))[0])


@pytest.mark.parametrize(
    ("change", "place"),
    [
        ("self.weight = 2.0", "self.weight"),
        ("self.encoder.requires_grad_(False)", "requires_grad"),
        ("self.decoder.eval()", "self.decoder.training"),
    ],
)
def test_a_late_change_by_after_step_ends_the_stack(change, place, sector, tmp_path):
    extra = f"""
        stackable = True
        def build(self):
            super().build()
            self.register_buffer("count", torch.zeros(()))
        def after_step(self):
            self.count += 1
            if self.count > 10:
                {change}
    """
    write_method(tmp_path, extra=extra)
    trainer = stacked(recipe("mine", sector, tmp_path), sector, [0, 1])
    trainer.advance(steps=5)
    with pytest.raises(NotStackable, match=f"after_step.. changes {place}"):
        trainer.advance()
