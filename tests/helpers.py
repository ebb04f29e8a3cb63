import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import torch

import disbench
from disbench.bench.api.running import plan_file, sweep_file
from disbench.bench.core.noise import Noise
from disbench.bench.data.opened import DataSpec, OpenDataset
from disbench.bench.plugins.loading import load_class
from disbench.bench.plugins.options import values_of
from disbench.bench.plugins.sources import find
from disbench.bench.train.settings import TrainSettings
from disbench.bench.train.trainer import Member, Trainer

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
    return os.environ | {"PYTHONPATH": str(ROOT)}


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
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)],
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


def run(sweep, out, **options):
    return disbench.run(sweep, out, **{"jobs": 1, "report": False, "quiet": True} | options)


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


def model(name, shape=(6,), latents=3, **options):
    torch.manual_seed(0)
    train = values_of(TrainSettings(len(shape) == 3, latents=latents, width=16, steps=300))
    return method_class(name)(disbench.Setup.of(shape, train, 0, bf16=False), **options)


def step(index=0, steps=300):
    noise = Noise([0])
    return disbench.Step(
        torch.tensor(float(index)), steps, lambda n, draw: noise.draw(index, n, draw)[0]
    )


def trainer(cls, data, members, stacking=True, bf16=False, **train):
    train = values_of(
        TrainSettings(data.images, **{"steps": 20, "width": 16, "latents": 2} | train)
    )
    members = [m if isinstance(m, Member) else Member({}, m) for m in members]
    return Trainer(cls, members, train, data, bf16, stacking)


def final_weights(trainer):
    trainer.advance()
    outcomes = trainer.outcomes()
    assert [outcome.error for outcome in outcomes] == [None] * len(outcomes)
    return [
        torch.cat([t.flatten().float() for t in o.model.state_dict().values()]) for o in outcomes
    ]


def grid_factors(sizes, rows=3000, seed=0):
    return np.random.default_rng(seed).integers(0, sizes, (rows, len(sizes)))


def noisy_code(factors, latents=None, noise=0.05, mixing=0.0, seed=1):
    rng = np.random.default_rng(seed)
    count = factors.shape[1]
    weights = np.eye(count, latents or count) + mixing * rng.normal(size=(count, latents or count))
    codes = (factors - factors.mean(0)) / factors.std(0) @ weights
    return codes + noise * rng.normal(size=codes.shape)
