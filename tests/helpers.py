import io
import logging
import os
import shutil
import subprocess
import sys
import textwrap
import time
from contextlib import chdir, contextmanager, nullcontext, redirect_stderr, redirect_stdout
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
import torch
import warm
from safetensors.torch import load

import disbench
from disbench.bench.api.running import plan_file, sweep_file
from disbench.bench.cli import main
from disbench.bench.core.noise import Noise
from disbench.bench.data.feed import Feed
from disbench.bench.data.opened import DataSpec, OpenDataset
from disbench.bench.plugins.finding import find
from disbench.bench.plugins.loading import load_class
from disbench.bench.plugins.options import values_of
from disbench.bench.runner import processes, workers
from disbench.bench.runner.in_worker import process
from disbench.bench.train import fast
from disbench.bench.train.arrays import to_bytes
from disbench.bench.train.checkpoint import restore_trainer, save_trainer
from disbench.bench.train.instance import Instance, Member, Recipe, on_its_network
from disbench.bench.train.method import seen_by
from disbench.bench.train.plain import Plain
from disbench.bench.train.settings import TrainSettings
from disbench.bench.train.trainer import Trainer

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "disbench"]
AUTOENCODER = """
import os, time
import torch
from disbench import Method

class Mine(Method):
    citation = "a test"
    weight: float = 1.0
{extra}
    def loss(self, x, step):
{body}
        return {{"error": self.weight * self.reconstruction(self.decoder(self.encoder(x)), x)}}
"""


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text), encoding="utf-8")
    return path


def write_method(folder, name="mine", body="", extra=""):
    """An autoencoder with `body` at the top of its loss, and `extra` in its class."""
    body, extra = (
        textwrap.indent(textwrap.dedent(body), " " * 8),
        textwrap.indent(textwrap.dedent(extra), " " * 4),
    )
    return write(folder / "methods" / f"{name}.py", AUTOENCODER.format(body=body, extra=extra))


def environment():
    path = filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])
    return os.environ | {"PYTHONPATH": os.pathsep.join(path)}


def command(*arguments, cwd, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        cwd=cwd,
        env=environment(),
        capture_output=True,
        text=True,
        timeout=240,
        **options,
    )


def start(*arguments, cwd):
    """The command in the background, saving checkpoints often so that tests need not wait."""
    program = (
        "from disbench.bench.runner.workers import Worker\n"
        f"Worker.segment_seconds = {warm.SEGMENT_SECONDS}\n"
        "import disbench.__main__"
    )
    return subprocess.Popen(
        [sys.executable, "-c", program, *map(str, arguments)],
        cwd=cwd,
        env=environment(),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


def call_here(worker, job, seconds=None):
    return workers._unpacked(processes.reply_to(cloudpickle.loads(cloudpickle.dumps(job))))


@contextmanager
def without_processes(call=call_here):
    """A worker takes seconds to start, so most tests do its jobs in their own process."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workers.Worker, "call", call)
        patch.setattr(process, "import_for_good", import_module)
        try:
            yield
        finally:
            vars(process.held).update(vars(process.Held()))


def run_in_warm_processes(sweep, out):
    """For a test that ends several workers, and is not about how they start."""
    with pytest.MonkeyPatch.context() as patch:
        if sys.platform == "linux":  # a forked worker needs glibc
            patch.setattr(workers, "start_process", warm.start_worker)
        return run(sweep, out, processes=True)


def run(sweep, out, processes=False, **options):
    options = {"jobs": 1, "report": False, "quiet": True} | options
    needs_processes = processes or options["jobs"] > 1 or "scheduler" in options
    with nullcontext() if needs_processes else without_processes():
        return disbench.run(sweep, out, **options)


def cli(*arguments):
    """The command's exit status, from this process."""
    with without_processes(), pytest.MonkeyPatch.context() as patch:
        patch.setattr("disbench.bench.commands.run.import_for_good", import_module)
        one_job = ["--jobs", "1"] if arguments[0] in ("run", "report") else []
        return main([*map(str, arguments), *one_job])


def command_here(*arguments, cwd):
    """Like `command`, for a test that does not need real processes."""
    out, err = io.StringIO(), io.StringIO()
    logging.getLogger("disbench").addHandler(handler := logging.StreamHandler(err))
    try:
        with chdir(cwd), redirect_stdout(out), redirect_stderr(err):
            status = cli(*arguments)
    finally:
        logging.getLogger("disbench").removeHandler(handler)
    return subprocess.CompletedProcess(arguments, status, out.getvalue(), err.getvalue())


def plan(sweep):
    return plan_file(sweep_file(sweep))


def run_keys(sweep):
    keys = {}
    for setting in plan(sweep).manifest.settings:
        keys.setdefault(setting.method, set()).add(setting.key)
    return keys


def open_data(name, folder=None, **options):
    return OpenDataset(DataSpec(find("datasets", name, folder), options))


def method_class(name, folder=None):
    return load_class(find("methods", name, folder), disbench.Method)


def model(name, shape=(6,), latents=3, labels=0, **options):
    torch.manual_seed(0)
    train = values_of(TrainSettings(shape, latents=latents, width=16, steps=300))
    network = load_class(find("networks", train["network"]), disbench.Network)()
    return method_class(name)(disbench.Setup.of(shape, network, train, 0, False, labels), **options)


def step(index=0, steps=300, labels=None):
    noise = Noise([0])
    return disbench.Step(
        torch.tensor(float(index)), steps, lambda n, draw: noise.draw(index, n, draw)[0], labels
    )


def recipe(name, data, folder=None, bf16=False, device="cpu", **train):
    train = TrainSettings(data.shape, **{"steps": 20, "width": 16, "latents": 2} | train)
    method = on_its_network(find("methods", name, folder), values_of(train), folder)
    labels = data.label_count if isinstance(data, OpenDataset) else data.labels
    return Recipe(method, values_of(train), data.shape, bf16, device, labels)


def member(given):
    return given if isinstance(given, Member) else Member({}, given)


def fed(recipe, data, given=0):
    """The data as the recipe's method sees it."""
    if not isinstance(data, OpenDataset):
        return data
    cls = load_class(recipe.plugin, disbench.Method)
    return Feed(
        data,
        seen_by(cls, member(given).options, data.shape),
        recipe.device,
        2**30 * (recipe.device != "cpu"),
    )


def plain(recipe, data, given=0):
    data = fed(recipe, data, given)
    return Trainer(Plain(Instance(recipe, member(given))), data)


def stacked(recipe, data, members):
    """A trainer on the fast path. It raises NotStackable rather than fall back."""
    data = fed(recipe, data, members[0])
    return Trainer(fast.stack(recipe, [member(given) for given in members], data), data)


def resume(new, interrupted):
    restore_trainer(new, load(to_bytes(save_trainer(interrupted))))
    return new


def final_weights(trainer):
    trainer.advance()
    assert not trainer.errors
    models = [trainer.fit(row).model for row in range(len(trainer.engine.instances))]
    return [torch.cat([t.flatten().float() for t in m.state_dict().values()]) for m in models]


def first_gradients(trainer, row=0, index=0):
    """One model's losses, and its gradient as a vector."""
    engine = trainer.engine
    x = trainer.data.batches(engine.noise, index, trainer.recipe.train["batch_size"])
    losses = engine.gradients(x, index)[row]
    if isinstance(engine, Plain):
        found = {n: w.grad for n, w in engine.model.named_parameters() if w.grad is not None}
    else:
        found = engine.gradients_of(row)
    return losses, torch.cat([found[name].flatten() for name in sorted(found)])


def stacking_error(name, data, members, bf16=False, **train):
    """How far a stack's losses and gradients lie from the plain ones, relative to their size."""
    if isinstance(seen_by(method_class(name), {}, data.shape), disbench.Labels):
        data = replace(data, labels=3)
    made = recipe(name, data, bf16=bf16, **{"latents": 4, "batch_size": 16} | train)
    errors = []
    for row, given in enumerate(members):
        together, alone = stacked(made, data, members), plain(made, data, given)
        for index in (0, 19):
            pairs = zip(
                first_gradients(together, row, index), first_gradients(alone, 0, index), strict=True
            )
            errors += [float((ours - theirs).norm() / theirs.norm()) for ours, theirs in pairs]
    return max(errors)


def grid_factors(sizes, rows=3000, seed=0):
    return np.random.default_rng(seed).integers(0, sizes, (rows, len(sizes)))


def noisy_code(factors, latents=None, noise=0.05, mixing=0.0, seed=1):
    rng = np.random.default_rng(seed)
    count = factors.shape[1]
    weights = np.eye(count, latents or count) + mixing * rng.normal(size=(count, latents or count))
    codes = (factors - factors.mean(0)) / factors.std(0) @ weights
    return codes + noise * rng.normal(size=codes.shape)
