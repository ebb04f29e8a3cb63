"""Random numbers that depend on the seed and the step alone.

There is no generator state to save or share: a model draws the same numbers whatever its
stack-mates are, and wherever training was interrupted.
"""

import math
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .devices import sent_to

# Numbers are made for many steps at once, since seeding a generator costs more than a small draw.
BLOCK_NUMBERS = 2**15
MOST_BLOCK_STEPS = 256
SEEDS_AT_ONCE = 64
# Streams that the harness uses. A method's draws are numbered from 0 in the order it makes them.
ROWS, PIXEL_NOISE, GLOBAL_RNG, FIT, RESTART, RENDERING, IMPORT, PAIRS, NUISANCE = range(-1, -10, -1)


class Draw(NamedTuple):
    kind: Literal["normal", "uniform", "uniform64"]
    shape: tuple[int, ...]

    def sample(self, count: int, generator: torch.Generator | None = None) -> Tensor:
        """This many draws, stacked. They are made on the CPU, so every device gets the same."""
        sample = torch.randn if self.kind == "normal" else torch.rand
        dtype = torch.float64 if self.kind == "uniform64" else torch.float32
        return sample((count, *self.shape), generator=generator, dtype=dtype, device="cpu")


def derived_seed(seed: int, stream: int, block: int = 0) -> int:
    return int(np.random.SeedSequence([seed, stream % 2**16, block]).generate_state(1)[0])


def seed_of_step(seed: int, stream: int, step: int) -> int:
    """`derived_seed`, made for many steps at a time, while the code for it is in the cache."""
    block, offset = divmod(step, SEEDS_AT_ONCE)
    return _seeds_of_steps(seed, stream, block)[offset]


@lru_cache(maxsize=256)
def _seeds_of_steps(seed: int, stream: int, block: int) -> list[int]:
    first = block * SEEDS_AT_ONCE
    return [derived_seed(seed, stream, step) for step in range(first, first + SEEDS_AT_ONCE)]


def seed_torch(seed: int) -> None:
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(seed)


def seed_global_generators(seed: int) -> None:
    """For plug-ins that draw their own random numbers, as dropout does."""
    seed_torch(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    random.seed(seed)


@contextmanager
def global_generators_kept() -> Iterator[None]:
    """For work in a user's own process, whose random numbers must go on undisturbed."""
    numpy_state, python_state = np.random.get_state(), random.getstate()  # noqa: NPY002
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        np.random.set_state(numpy_state)  # noqa: NPY002
        random.setstate(python_state)


class Noise:
    def __init__(self, seeds: Sequence[int], device: str = "cpu") -> None:
        self.seeds, self.device = seeds, device
        self._blocks: dict[int, tuple[Draw, int, Tensor]] = {}

    @cached_property
    def on_cpu(self) -> Noise:
        """The same numbers, for what is decided on the host."""
        return self if self.device == "cpu" else Noise(self.seeds)

    def draw(self, step: int, stream: int, draw: Draw) -> Tensor:
        """One draw per seed, stacked."""
        steps = min(max(BLOCK_NUMBERS // max(math.prod(draw.shape), 1), 1), MOST_BLOCK_STEPS)
        block, offset = divmod(step, steps)
        held = self._blocks.get(stream)
        if held is None or held[:2] != (draw, block):
            generators = [
                torch.Generator().manual_seed(derived_seed(seed, stream, block))
                for seed in self.seeds
            ]
            numbers = [draw.sample(steps, generator) for generator in generators]
            stacked = sent_to(self.device, torch.stack(numbers, dim=1))
            held = self._blocks[stream] = (draw, block, stacked)
        return held[2][offset]
