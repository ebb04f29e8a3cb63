"""Short runs of a method on random data, for its contract."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..core.noise import ROWS, Draw, Noise
from ..plugins.options import values_of
from ..plugins.sources import Plugin
from ..train.instance import Instance, Member, Recipe, on_its_network
from ..train.plain import Plain
from ..train.settings import TrainSettings
from ..train.trainer import Trainer

LATENTS, BATCH, STEPS = 4, 16, 6


@dataclass(frozen=True)
class RandomData:
    shape: tuple[int, ...]

    @property
    def images(self) -> bool:
        return len(self.shape) == 3

    def batches(self, noise: Noise, step: int, size: int) -> Tensor:
        return self._spread(noise.draw(step, ROWS, Draw("uniform", (size, *self.shape))))

    def sample(self, seed: int, most: int) -> Tensor:
        return self._spread(
            torch.rand(min(most, 100), *self.shape, generator=torch.Generator().manual_seed(seed))
        )

    def _spread(self, uniform: Tensor) -> Tensor:
        # Wide vectors give codes that leave a bounded box, so that its penalty shows.
        return uniform.clone() if self.images else 40 * uniform - 20


VECTORS, PICTURES = DATA = RandomData((6,)), RandomData((3, 16, 16))


def small_recipe(plugin: Plugin, data: RandomData, **train: Any) -> Recipe:
    small = {"latents": LATENTS, "batch_size": BATCH, "steps": STEPS, "width": 16}
    settings = values_of(TrainSettings(data.images, **small | train))
    return Recipe(on_its_network(plugin, settings), settings, data.shape)


def plain_trainer(recipe: Recipe, data: RandomData, options: dict[str, Any]) -> Trainer:
    return Trainer(Plain(Instance(recipe, Member(options, 0))), data)
