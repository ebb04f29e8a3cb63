"""A model's step on a GPU, alone and in stacks: python speed/gpu.py [steps memory]"""

import gc
import os
import sys
from dataclasses import replace
from itertools import product

import torch
from stacks import job

from disbench.bench.data.feed import Feed
from disbench.bench.runner.in_worker.jobs import TrainingJob
from disbench.bench.runner.in_worker.process import open_data, prepare, training_data
from disbench.bench.runner.in_worker.sizing import step_seconds
from disbench.bench.runner.processes import ENVIRONMENT
from disbench.bench.train import fast
from disbench.bench.train.instance import Instance, Recipe
from disbench.bench.train.plain import Plain
from disbench.bench.train.trainer import Trainer

STACK = 10


def on_the_gpu(method: str, size: int, bf16: bool) -> tuple[TrainingJob, Recipe, Feed]:
    one = job(method, {"rooms": {"size": size}}, STACK)
    prepare(one.data, "cuda")
    data = training_data(open_data(one.data), one.sees, "cuda")
    return one, replace(one.recipe, device="cuda", bf16=bf16), data


def steps() -> None:
    """Milliseconds for each model, rendering its batch included."""
    cases = [*product(["beta_vae", "gdrae"], [32, 64], [True]), ("beta_vae", 64, False)]
    for method, size, bf16 in cases:
        one, recipe, data = on_the_gpu(method, size, bf16)
        engines = {
            "plain": Plain(Instance(recipe, one.runs[0])),
            "recorded": fast.stack(recipe, one.runs[:1], data),
            f"stack of {STACK}": fast.stack(recipe, one.runs, data),
        }
        times = (
            f"{name} {1000 * step_seconds(engine, data) / len(engine.instances):.2f}"
            for name, engine in engines.items()
        )
        print(f"{method}, {size} pixels, {'bf16' if bf16 else 'fp32'}:", ", ".join(times))


def memory() -> None:
    """What a stack takes at its peak for each model, beside what is allowed for one."""
    for method, bf16 in product(["beta_vae", "gdrae", "factor_vae", "gdrae_flow"], [True, False]):
        one, recipe, data = on_the_gpu(method, 64, bf16)
        allowed = fast.stacked_bytes(recipe, one.runs[0], data)
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_reserved()
        Trainer(fast.stack(recipe, one.runs, data), data).advance(steps=2)
        taken = (torch.cuda.max_memory_reserved() - before) / STACK
        precision = "bf16" if bf16 else "fp32"
        print(f"{method}, {precision}: {taken / 1e6:.0f} MB of {allowed / 1e6:.0f} MB allowed")


if __name__ == "__main__":
    os.environ.update(ENVIRONMENT)
    benchmarks = {benchmark.__name__: benchmark for benchmark in (steps, memory)}
    for name in sys.argv[1:] or benchmarks:
        benchmarks[name]()
