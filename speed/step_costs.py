"""Each method's cost per step over beta-VAE's, and its gain over plain float32 PyTorch.

python speed/step_costs.py
"""

import time
from statistics import median

import torch

from disbench import Method
from disbench.bench.data.opened import DataSpec, OpenDataset
from disbench.bench.plugins.loading import load_class
from disbench.bench.plugins.options import values_of
from disbench.bench.plugins.sources import available, find
from disbench.bench.runner.workers import Worker
from disbench.bench.train.method import takes_steps
from disbench.bench.train.settings import TrainSettings
from disbench.bench.train.trainer import Member, Trainer

# Data set, latents and seeds in the stack.
CASES = (("sector", 2, 10), ("sprites", 10, 1))
REPEATS = 3


def milliseconds(name: str, dataset: str, latents: int, seeds: int, fast: bool) -> float:
    torch.set_flush_denormal(True)
    data = OpenDataset(DataSpec(find("datasets", dataset), {}))
    method = load_class(find("methods", name), Method)
    train = values_of(TrainSettings(data.images, latents=latents))
    members = [Member({}, seed) for seed in range(seeds)]
    trainer = Trainer(method, members, train, data, bf16=data.images and fast, stacking=fast)
    trainer.advance(steps=3)
    started = time.perf_counter()
    trainer.advance(seconds=1)
    return 1000 * (time.perf_counter() - started) / (trainer.step - 3)


if __name__ == "__main__":
    worker = Worker()

    def step(name: str, case: tuple[str, int, int], fast: bool = True) -> float:
        return worker.call(None, milliseconds, name, *case, fast)

    usual = [median(step("beta_vae", case) for _ in range(REPEATS)) for case in CASES]
    print(f"beta_vae: {usual[0]:.2f} ms for ten MLPs, {usual[1]:.1f} ms for one 64x64 model")
    for name in available("methods", None):
        if takes_steps(load_class(find("methods", name), Method)):
            cells = []
            for case in CASES:
                # Alternated, since a shared machine's speed drifts.
                rounds = [
                    (step("beta_vae", case), step(name, case), step(name, case, fast=False))
                    for _ in range(REPEATS)
                ]
                base, own, plain = map(median, zip(*rounds, strict=True))
                cells += [f"{own / base:.1f}", f"{plain / own:.1f}x"]
            print(f"| `{name}` | {' | '.join(cells)} |", flush=True)
    worker.stop()
