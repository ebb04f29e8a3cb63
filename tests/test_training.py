"""Plain training, against a loop that shares none of the harness's training code."""

import json
import math
import runpy
import shutil

import pytest
import torch
from helpers import ROOT, final_weights, open_data, plain, recipe, resume, run, write, write_method
from hypothesis import given, settings, strategies as st
from safetensors.torch import load

import disbench
from disbench.bench.core.noise import Draw, Noise
from disbench.bench.data.feed import Feed
from disbench.bench.store.store import Store
from disbench.bench.train.arrays import to_bytes
from disbench.bench.train.checkpoint import save_trainer
from disbench.bench.train.state.capturing import Scope, State, StateLost, capture
from disbench.bench.train.state.restoring import restore
from disbench.bench.train.torch_settings import TorchSettings
from disbench.networks.mlp import MLP

PLUGINS = ROOT / "tests/data/plugins"
STEPS, TRAIN = 160, {"width": 16, "batch_size": 32}
CASES = {path.stem: {} for path in sorted(PLUGINS.glob("methods/*.py"))} | {
    "warm_up": {"share": [0.01, 0.3]},
    "squashed": {"level": [0.1, 0.3]},
    "hooked": {"gain": [1.0, 2.0]},
}
OWN_SCHEDULE = {"scheduled", "stepped", "plateau", "by_hand"}
pytestmark = pytest.mark.filterwarnings("ignore:Detected call of `lr_scheduler.step")


@pytest.fixture(scope="module")
def sector():
    return open_data("sector")


def textbook_training(name, options, seed, data):
    """The file is run as a script, and only the batches come from the harness."""
    *_, cls = (
        value
        for value in runpy.run_path(str(PLUGINS / f"methods/{name}.py")).values()
        if isinstance(value, type) and issubclass(value, disbench.Method)
    )
    torch.manual_seed(seed)
    model = cls(disbench.Setup((2,), 2, MLP(), 16, 2, False, False, STEPS, seed), **options)
    (optimizer,) = model.optimizers(3e-3)
    first_rate, rows = optimizer.param_groups[0]["lr"], Noise([seed])
    for index in range(STEPS):
        x = Feed(data).batches(rows, index, TRAIN["batch_size"]).x[0]

        def closure(x=x):
            loss = sum(term.mean() for term in model.loss(x, None).values())
            optimizer.zero_grad()
            loss.backward()
            return loss

        if "lr_factor" in vars(cls):
            optimizer.param_groups[0]["lr"] = first_rate * model.lr_factor(index / STEPS, "cosine")
        elif name not in OWN_SCHEDULE:
            optimizer.param_groups[0]["lr"] = first_rate * (
                (1 + math.cos(math.pi * (index / STEPS))) / 2
            )
        closure()
        optimizer.step(*[closure] if isinstance(optimizer, torch.optim.LBFGS) else [])
        with torch.no_grad():
            model.after_step()
    return model.eval()


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = shutil.copytree(PLUGINS, tmp_path_factory.mktemp("swept") / "project")
    sweep = {
        "seeds": 2,
        "datasets": "sector",
        "methods": CASES,
        "metrics": ["mcc", "reconstruction"],
    }
    path = write(folder / "s.yaml", json.dumps(sweep | {"train": TRAIN | {"steps": STEPS}}))
    return folder, run(path, folder / "results")


def test_a_sweep_trains_scores_and_reloads_what_each_author_wrote(swept, sector):
    folder, results = swept
    assert set(results.runs["status"]) == {"ok"} and set(results.runs["engine"]) == {"plain"}
    x = sector.observe(sector.scored_rows)
    for row in results.runs.itertuples():
        model = textbook_training(row.method, json.loads(row.params), row.seed, sector)
        with torch.no_grad():
            codes = model.encode(x)
            error = (model.decode(codes[:1000]) - x[:1000]).square().sum(1).mean()
        stored = Store(results.out).arrays(row.run, "codes", "model/")
        for name, weight in model.state_dict().items():
            assert stored[f"model/{name}"] == pytest.approx(weight.numpy(), abs=1e-5), row
        assert abs(stored["codes"] - codes.numpy()).max() < 1e-4, row
        assert row.mcc == pytest.approx(
            disbench.score(codes, sector.scored_values, "mcc")["mcc"], abs=1e-5
        )
        assert row.reconstruction == pytest.approx(float(error), rel=1e-3), row
        reloaded = disbench.load(row.run, results.out, folder)
        in_units = x[:500].numpy() * sector.scale + sector.offset
        assert abs(reloaded.encode(in_units) - codes[:500].numpy()).max() < 1e-4, row


@pytest.mark.parametrize("name", CASES)
def test_an_interrupted_run_resumes_to_the_same_bits(name, sector):
    made = recipe(name, sector, PLUGINS, steps=STEPS, **TRAIN)
    first = plain(made, sector)
    first.advance(steps=110)
    second = resume(plain(made, sector), first)
    assert second.step == 110
    assert torch.equal(final_weights(second)[0], final_weights(first)[0])
    assert torch.equal(second.curves.means(0), first.curves.means(0))


BUILD = "def build(self):\n    import collections, functools, itertools, random, numpy\n    super().build()\n    "


@pytest.mark.parametrize(
    "build, body",
    [
        ("self.rng = numpy.random.default_rng()", "x = x + self.rng.normal()"),
        ("self.rng = numpy.random.RandomState(1)", "x = x + self.rng.randn()"),
        ("self.rng = random.Random(1)", "x = x + self.rng.gauss(0, 1)"),
        ("self.rng = torch.Generator()", "x = x + torch.rand(2, generator=self.rng)"),
        (
            "self.seen = collections.deque(maxlen=3)",
            "self.seen.append(x)\nx = torch.stack([*self.seen]).mean(0)",
        ),
        (
            "self.seen = collections.defaultdict(list)",
            "self.seen['a', 1].append(x.mean().item())\nx = x + sum(self.seen['a', 1])",
        ),
        (
            "self.seen = numpy.zeros(2, 'f'); self.view = torch.from_numpy(self.seen)",
            "self.seen += 0.1\nx = x + self.view",
        ),
        (
            "self.phase = 'early'",
            "x = x * len(self.phase)\nself.phase = 'late' if step.index else 'early'",
        ),
        (
            "pass",
            "self.a = getattr(self, 'a', torch.zeros(4)).add_(1)\nself.b = getattr(self, 'b', self.a[:2])\nx = x * self.b",
        ),
        ("pass", "type(self).calls = getattr(self, 'calls', 0) + 1\nx = x / self.calls"),
        ("pass", "if step.index == 2:\n    self.decoder.requires_grad_(False)"),
        ("pass", "if step.index == 2:\n    self.decoder.append(torch.nn.Tanh())"),
        ("pass", "if step.index:\n    x = x + self.decoder[0].bias.grad.sum()"),
        ("pass", "import _lazy\n_lazy.calls += 1\nx = x / _lazy.calls"),
    ],
)
def test_state_of_many_kinds_resumes(build, body, sector, tmp_path):
    write(tmp_path / "methods/_lazy.py", "calls = 0")
    write_method(tmp_path, body=body, extra=BUILD + build)
    made = recipe("mine", sector, tmp_path, steps=10)
    first = plain(made, sector)
    first.advance(steps=5)
    second = resume(plain(made, sector), first)
    assert torch.equal(final_weights(second)[0], final_weights(first)[0])


@pytest.mark.parametrize(
    "build, body, reason",
    [
        (
            "self.count = (n for n in range(99))",
            "x = x + next(self.count)",
            "self.count is a generator",
        ),
        ("self.count = iter(range(99))", "x = x + next(self.count)", "self.count"),
        ("self.once = functools.cache(lambda: torch.randn(2))", "x = x + self.once()", "self.once"),
        (
            "pass",
            "self.encoder.register_forward_hook(lambda *a: 0.9 * a[2])",
            "self.encoder .forward_hooks",
        ),
        ("self.log = []", "self.log += [0.5] * 300_000", "more than"),
    ],
)
def test_state_that_cannot_be_put_back_is_named(build, body, reason, sector, tmp_path):
    write_method(tmp_path, body=body, extra=BUILD + build)
    made = recipe("mine", sector, tmp_path, steps=10)
    first = plain(made, sector)
    first.advance(steps=5)
    with pytest.raises(StateLost, match=reason):
        resume(plain(made, sector), first)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary(),
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner, inner)
        | st.dictionaries(st.text() | st.integers(), inner)
    ),
    max_leaves=8,
)


@settings(max_examples=100)
@given(VALUES, VALUES)
def test_any_plain_value_is_put_back_over_any_other(saved, built):
    scope, target = Scope(is_own=lambda module: False), {"value": built}
    state = State.from_tensors(load(to_bytes(capture({"root": {"value": saved}}, scope).tensors())))
    assert restore(state, {"root": target}, scope) is None
    assert repr(target["value"]) == repr(saved)


def test_a_checkpoint_holds_no_text_that_the_plugin_read_at_import(sector, tmp_path, monkeypatch):
    monkeypatch.setenv("LOGGER_KEY", "open-sesame")
    path = write_method(tmp_path)
    path.write_text("import os\nKEY = os.environ['LOGGER_KEY']\n" + path.read_text())
    made = recipe("mine", sector, tmp_path)
    first = plain(made, sector)
    first.advance(steps=2)
    assert b"open-sesame" not in to_bytes(save_trainer(first))
    assert resume(plain(made, sector), first).step == 2


def test_runs_share_no_modules_and_no_torch_settings(sector, tmp_path, monkeypatch):
    write(tmp_path / "elsewhere/tally/__init__.py", "builds = []")
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")
    build = """
        def build(self):
            import tally
            super().build()
            tally.builds.append(1)
            self.builds = len(tally.builds)
            torch.nn.modules.module.register_module_forward_hook(lambda *given: None)
            torch.set_float32_matmul_precision("medium")
    """
    write_method(
        tmp_path / "project",
        extra=build,
        body="assert torch.get_float32_matmul_precision() == 'medium'",
    )
    made = recipe("mine", sector, tmp_path / "project")
    trainers = [plain(made, sector) for _ in range(2)]
    assert [trainer.engine.model.builds for trainer in trainers] == [1, 1]
    assert torch.equal(*(final_weights(trainer)[0] for trainer in trainers))
    assert torch.get_float32_matmul_precision() == "highest"
    assert not torch.nn.modules.module._global_forward_hooks


@pytest.mark.parametrize(
    "setting, value",
    [
        ("fp32_precision", "tf32"),
        ("cuda.matmul.fp32_precision", "tf32"),
        ("cudnn.conv.fp32_precision", "ieee"),
        ("cudnn.allow_tf32", False),
        ("cudnn.benchmark", True),
    ],
)
def test_a_setting_of_torchs_backends_holds_for_its_run_alone(sector, tmp_path, setting, value):
    build = f"""
        def build(self):
            super().build()
            torch.backends.{setting} = {value!r}
    """
    write_method(tmp_path, extra=build, body=f"assert torch.backends.{setting} == {value!r}")
    before = TorchSettings.current()
    trainer = plain(recipe("mine", sector, tmp_path), sector)
    final_weights(trainer)
    assert trainer.finished and TorchSettings.current() == before


def test_a_scheduler_and_an_lr_factor_multiply(sector, tmp_path):
    extra = """
        def optimizers(self, lr):
            optimizer, self.rates = torch.optim.SGD(self.parameters(), 0.1), []
            optimizer.register_step_pre_hook(lambda o, *_: self.rates.append(o.param_groups[0]["lr"]))
            self.decay = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
            return [optimizer]
        def lr_factor(self, progress, schedule):
            return progress
        def after_step(self):
            self.decay.step()
    """
    write_method(tmp_path, extra=extra)
    trainer = plain(recipe("mine", sector, tmp_path, steps=4), sector)
    trainer.advance()
    assert trainer.engine.model.rates == pytest.approx([0.1 * 0.5**n * n / 4 for n in range(4)])


@given(
    st.lists(st.integers(0, 99), min_size=1, max_size=4), st.integers(0, 2000), st.integers(1, 5000)
)
def test_noise_depends_on_the_seed_and_step_alone(seeds, step, size):
    draw, used = Draw("normal", (size,)), Noise(seeds)
    used.draw(step // 2, 0, draw)
    assert torch.equal(used.draw(step, 0, draw)[-1], Noise(seeds[-1:]).draw(step, 0, draw)[0])
    assert not torch.equal(used.draw(step, 0, draw), used.draw(step + 1, 0, draw))
    assert not torch.equal(used.draw(step, 0, draw), used.draw(step, 1, draw))


def test_curves_are_means_over_their_steps(sector, tmp_path):
    write_method(tmp_path, body="return {'step': step.index + 0 * self.encoder(x).sum()}")
    trainer = plain(recipe("mine", sector, tmp_path, steps=250), sector)
    trainer.advance()
    assert trainer.curves.means(0)[0, :3].tolist() == [1, 3.5, 6]


VIEWING = """
def flat(tensor):
    return tensor.view(len(tensor), -1)

def build(self):
    super().build()
    self.own = self.setup.network_of(torch.nn.Conv2d(self.setup.shape[0], 4, 4, 2, 1))
    self.bare = torch.nn.Conv2d(self.setup.shape[0], 4, 3)

def encode(self, x):
    Mine.flat(self.bare(x))
    return self.encoder(x)

def fit(self, x):
    Mine.flat(self.bare(x)), Mine.flat(self.decode(self.encode(x)))
"""
VIEWS = """
z = self.encoder(seen := x.clone().requires_grad_())
for pictures in (x, self.own(x), self.bare(x), self.decoder(z), *torch.autograd.grad(z.sum(), seen)):
    Mine.flat(pictures)
"""


def test_a_users_pictures_can_be_flattened_with_view(tmp_path):
    write_method(tmp_path, body=VIEWS, extra=VIEWING)
    datasets = "{rooms: {size: 8, vary: [scale, shape]}, sprites: {size: 8, vary: [x]}}"
    sweep = f"{{seeds: 1, datasets: {datasets}, methods: mine, metrics: mig, train: {{steps: 2}}}}"
    assert (
        run(write(tmp_path / "s.yaml", sweep), tmp_path / "out").runs["error"].tolist() == [""] * 2
    )
