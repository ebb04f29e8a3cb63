"""The recorder beside torch.compile, on a stack of ten small beta-VAEs. It needs a C++ compiler.

python speed/compiled.py
"""

import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import torch
from torch import Tensor

from disbench.bench.core.batch import Batch
from disbench.bench.core.noise import Draw, Noise
from disbench.bench.data.feed import Feed
from disbench.bench.data.opened import DataSpec, OpenDataset
from disbench.bench.plugins.finding import find
from disbench.bench.plugins.options import values_of
from disbench.bench.train import fast
from disbench.bench.train.instance import Instance, Member, Recipe, on_its_network
from disbench.bench.train.settings import TrainSettings
from disbench.bench.train.step import Step

MEMBERS = [Member({}, seed) for seed in range(10)]
TIMED_STEPS = 1000
TakeStep = Callable[[Batch, int], object]


def recorded(recipe: Recipe, data: Feed) -> TakeStep:
    return fast.stack(recipe, MEMBERS, data).take_step


def compiled(recipe: Recipe, data: Feed) -> TakeStep:
    models = [Instance(recipe, member).model for member in MEMBERS]
    weights = {
        name: torch.stack([model.get_parameter(name).detach() for model in models]).requires_grad_()
        for name, _ in models[0].named_parameters()
    }
    optimizer = torch.optim.Adam(weights.values(), recipe.train["lr"], fused=True)
    noise, draw = Noise(range(len(models))), Draw("normal", (recipe.train["batch_size"], 2))

    def loss(weights: dict[str, Tensor], x: Tensor, normal: Tensor) -> Tensor:
        step = Step(torch.zeros(()), 1, lambda *_: normal)
        return sum(torch.func.functional_call(models[0], weights, (x, step)).values())

    losses = torch.compile(torch.vmap(loss))

    def take_step(batch: Batch, index: int) -> None:
        optimizer.zero_grad()
        losses(weights, batch.x, noise.draw(index, 0, draw)).sum().backward()
        optimizer.step()

    return take_step


def measure(engine: Callable[[Recipe, Feed], TakeStep], cache: str) -> str:
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.optim.Adam([torch.zeros(1)])  # its first use imports much, for both alike
    data, train = (
        Feed(OpenDataset(DataSpec(find("datasets", "sector"), {}))),
        TrainSettings((2,), latents=2),
    )
    rows = Noise(range(len(MEMBERS)))
    method = on_its_network(find("methods", "beta_vae"), values_of(train))
    started = time.perf_counter()
    take_step = engine(Recipe(method, values_of(train), data.shape), data)
    take_step(data.batches(rows, 0, train.batch_size), 0)
    ready = time.perf_counter()
    for index in range(1, TIMED_STEPS + 1):
        take_step(data.batches(rows, index, train.batch_size), index)
    milliseconds = 1000 * (time.perf_counter() - ready) / TIMED_STEPS
    return f"{ready - started:.1f} s to the first step, then {milliseconds:.2f} ms a step"


if __name__ == "__main__":
    cases = {"recorder": recorded, "compile": compiled, "compile, from its cache": compiled}
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh_process,
    ):
        for name, engine in cases.items():
            print(f"{name}: {fresh_process.submit(measure, engine, scratch).result()}", flush=True)
