"""Whether a method could be stacked, and what that would gain."""

import time

from ..plugins.sources import Plugin
from ..train import fast
from ..train.instance import Member
from ..train.method import Method, says_stackable, unvouched_overrides
from ..train.trainer import Trainer
from .small_runs import RandomData, data_for, plain_trainer, small_recipe

TIMED_SEEDS, TIMED_STEPS, WARM_UP_STEPS = 10, 40, 3
USUAL_SIZES = {"batch_size": 128, "width": 64, "steps": TIMED_STEPS + WARM_UP_STEPS}


def stacking_advice(plugin: Plugin, cls: type[Method]) -> str | None:
    """None for a method that says it is stackable, and passes the recorder's trial."""
    try:
        for data in data_for(cls):
            seeds = [0] if data.images else [0, 1]
            fast.stack(small_recipe(plugin, data), [Member({}, seed) for seed in seeds], data)
    except fast.NotStackable as reason:
        if says_stackable(cls):
            return f"it says that it is stackable, but trains as plain PyTorch, because {reason}"
        return f"it trains as plain PyTorch. It cannot be stacked as it is, because {reason}"
    if says_stackable(cls):
        return None
    overrides = ", ".join(unvouched_overrides(cls))
    why = f", since it changes {overrides} in a stackable class" if cls.stackable else ""
    gain, data = "it would be recorded", data_for(cls)[0]
    if not data.images:
        times = _gain(plugin, data)
        gain = f"{TIMED_SEEDS} seeds on vectors would train about {times:.1f} times as fast"
    return (
        f"it trains as plain PyTorch{why}. With `stackable = True`, {gain}. "
        "A short trial found nothing in the "
        "way, but cannot see all: say so only if loss() keeps all its state in tensors, with no "
        "Python counter or schedule."
    )


def _gain(plugin: Plugin, vectors: RandomData) -> float:
    recipe = small_recipe(plugin, vectors, **USUAL_SIZES)
    members = [Member({}, seed) for seed in range(TIMED_SEEDS)]
    stacked = Trainer(fast.stack(recipe, members, vectors), vectors)
    return TIMED_SEEDS * _seconds(plain_trainer(recipe, vectors, {})) / _seconds(stacked)


def _seconds(trainer: Trainer) -> float:
    trainer.advance(steps=WARM_UP_STEPS)
    started = time.perf_counter()
    trainer.advance()
    return time.perf_counter() - started
