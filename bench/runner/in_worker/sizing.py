"""Stacking no more models than memory holds, and convolutions only where that is faster."""

import math
import time

import psutil
import torch

from ...core import files
from ...data.feed import Feed
from ...train import fast
from ...train.engine import Engine
from ...train.instance import Member, Recipe
from ...train.trainer import Trainer
from .gpu import gpu_share
from .jobs import TrainingJob

STACK_SHARE = 0.5  # of a worker's part of the memory
MOST_BYTES_ON_A_CPU = 2**29  # stacking saves overhead, of which larger models have little
TIMED_MODELS, WARM_UP_STEPS, TIMED_STEPS = 8, 5, 40
LEAST_GAIN = 1.2


def sized_stack(job: TrainingJob, members: list[Member], data: Feed) -> Engine:
    """Raises fast.TooLarge where several smaller stacks would be better."""
    recipe = job.recipe
    if len(job.runs) == 1:  # whose restarts cannot be parted
        return fast.stack(recipe, members, data)
    fast.require_room(recipe, members, data, stack_room(recipe.device))
    if job.convolutional and _known_gain(recipe, members[:TIMED_MODELS], data) < LEAST_GAIN:
        raise fast.TooLarge(1)
    return fast.stack(recipe, members, data)


def stack_room(device: str) -> float:
    """Of the whole and not of what is free, so that a resumed sweep makes the same stacks."""
    if device != "cpu":
        return STACK_SHARE * gpu_share()
    of_one_core = psutil.virtual_memory().total / (psutil.cpu_count() or 1)
    return min(STACK_SHARE * of_one_core, MOST_BYTES_ON_A_CPU)


def stacking_gain(recipe: Recipe, members: list[Member], data: Feed) -> float:
    """How many times as fast the models train together as one after the other."""
    alone, stacked = (
        step_seconds(fast.stack(recipe, some, data), data) for some in (members[:1], members)
    )
    return len(members) * alone / stacked


def _known_gain(recipe: Recipe, members: list[Member], data: Feed) -> float:
    """Measured once on a machine, since a stack's make-up affects rounding and times vary."""
    hardware = "cpu" if recipe.device == "cpu" else torch.cuda.get_device_name()
    sizes = [recipe.train[key] for key in ("network", "batch_size", "latents")]
    work = [recipe.plugin.name, recipe.shape, recipe.bf16, *sizes, len(members)]
    note = files.home() / "stacking" / files.digest(hardware, torch.__version__, work)
    if not note.exists():
        files.write(note, str(stacking_gain(recipe, members, data)))
    return float(note.read_text())


def step_seconds(engine: Engine, data: Feed) -> float:
    trainer = Trainer(engine, data)
    seconds = math.nan
    for steps in (min(WARM_UP_STEPS, trainer.steps // 2), TIMED_STEPS):
        started, first = time.perf_counter(), trainer.step
        trainer.advance(steps=steps)
        trainer.curves.totals.cpu()  # which waits for the device
        seconds = (time.perf_counter() - started) / max(trainer.step - first, 1)
    return seconds
