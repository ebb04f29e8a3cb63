"""Each method's cost per step over beta-VAE's, and its gain over plain float32 PyTorch.

python speed/step_costs.py [METHOD...]
"""

import sys
import time
from functools import partial
from statistics import median

from disbench import Method
from disbench.bench.data.feed import Feed
from disbench.bench.data.opened import DataSpec
from disbench.bench.plugins.finding import available, find
from disbench.bench.plugins.loading import load_class
from disbench.bench.plugins.options import values_of
from disbench.bench.runner.devices import has_native_bf16
from disbench.bench.runner.in_worker.process import open_data
from disbench.bench.runner.workers import Worker
from disbench.bench.train import fast
from disbench.bench.train.instance import Instance, Member, Recipe, on_its_network
from disbench.bench.train.method import seen_by, takes_steps
from disbench.bench.train.plain import Plain
from disbench.bench.train.settings import TrainSettings
from disbench.bench.train.trainer import Trainer

# Data set, its options, latents, and seeds in the stack.
CASES = (("sector", {}, 2, 10), ("rooms", {"size": 32}, 10, 1))
REPEATS = 3


def milliseconds(
    name: str, dataset: str, options: dict, latents: int, seeds: int, recorded: bool
) -> float:
    data = open_data(DataSpec(find("datasets", dataset), options))
    train = values_of(TrainSettings(data.shape, latents=latents))
    native_bf16 = data.images and recorded and has_native_bf16()
    plugin = find("methods", name)
    feed = Feed(data, seen_by(load_class(plugin, Method), {}, data.shape))
    recipe = Recipe(on_its_network(plugin, train), train, data.shape, native_bf16)
    members = [Member({}, seed) for seed in range(seeds)]
    engine = fast.stack(recipe, members, feed) if recorded else Plain(Instance(recipe, members[0]))
    trainer = Trainer(engine, feed)
    trainer.advance(steps=3)
    started = time.perf_counter()
    trainer.advance(seconds=0.4)
    seconds = (time.perf_counter() - started) / (trainer.step - 3)
    return 1000 * seconds * seeds / len(engine.instances)


if __name__ == "__main__":
    worker = Worker()

    def step(name: str, case: tuple, recorded: bool = True) -> float:
        return worker.call(partial(milliseconds, name, *case, recorded))

    usual = [median(step("beta_vae", case) for _ in range(REPEATS)) for case in CASES]
    print(f"beta_vae: {usual[0]:.2f} ms for ten MLPs, {usual[1]:.1f} ms for one 32x32 model")
    for name in sys.argv[1:] or available("methods", None):
        cls = load_class(find("methods", name), Method)
        needs_labels = seen_by(cls, {}, (2,)).supervision == "labels"  # which these cases lack
        if takes_steps(cls) and not needs_labels:
            cells = []
            for case in CASES:
                # Alternated, since a shared machine's speed drifts.
                rounds = [
                    (step("beta_vae", case), step(name, case), step(name, case, recorded=False))
                    for _ in range(REPEATS)
                ]
                base, own, plain = map(median, zip(*rounds, strict=True))
                cells += [f"{own / base:.1f}", f"{plain / own:.1f}x"]
            print(f"| `{name}` | {' | '.join(cells)} |", flush=True)
    worker.stop()
