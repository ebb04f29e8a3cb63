"""Each method's cost per step, relative to beta-VAE's: python speed/step_costs.py"""

import time

import torch

from disbench import Method
from disbench.bench.data.data import Data, DataSpec
from disbench.bench.plugins.loading import load_class
from disbench.bench.plugins.options import values_of
from disbench.bench.plugins.sources import available, find
from disbench.bench.runner.workers import Worker
from disbench.bench.train.method import takes_steps
from disbench.bench.train.settings import TrainSettings
from disbench.bench.train.trainer import Member, Trainer

# Data set, latents and seeds in the stack.
CASES = (("sector", 2, 10), ("sprites", 10, 1))


def milliseconds(name: str, dataset: str, latents: int, seeds: int) -> float:
    torch.set_flush_denormal(True)
    data = Data(DataSpec(find("datasets", dataset), {}))
    method = load_class(find("methods", name), Method)
    train = values_of(TrainSettings(data.images, latents=latents))
    trainer = Trainer(
        method, [Member({}, seed) for seed in range(seeds)], train, data, bf16=data.images
    )
    trainer.advance(steps=3)
    started = time.perf_counter()
    trainer.advance(seconds=1)
    return 1000 * (time.perf_counter() - started) / (trainer.step - 3)


if __name__ == "__main__":
    worker = Worker()
    usual = [worker.call(None, milliseconds, "beta_vae", *case) for case in CASES]
    print(f"beta_vae: {usual[0]:.2f} ms for ten MLPs, {usual[1]:.1f} ms for one 64x64 model")
    for name in available("methods", None):
        if takes_steps(load_class(find("methods", name), Method)):
            costs = [worker.call(None, milliseconds, name, *case) for case in CASES]
            print(
                f"| `{name}` | {costs[0] / usual[0]:.1f} | {costs[1] / usual[1]:.1f} |", flush=True
            )
    worker.stop()
