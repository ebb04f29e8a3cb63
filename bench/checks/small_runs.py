"""Short runs of a method on random data, for its contract."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..core.batch import Batch
from ..core.noise import ROWS, Draw, Noise
from ..plugins.options import values_of
from ..plugins.sources import Plugin
from ..train.instance import Instance, Member, Recipe, on_its_network
from ..train.method import Method, seen_by, suits
from ..train.plain import Plain
from ..train.settings import TrainSettings
from ..train.trainer import Trainer

LATENTS, BATCH, STEPS, LABELS = 4, 16, 6, 3


@dataclass(frozen=True)
class RandomData:
    shape: tuple[int, ...]
    labels: int = 0

    @property
    def images(self) -> bool:
        return len(self.shape) == 3

    def batches(self, noise: Noise, step: int, size: int) -> Batch:
        return self._batch(noise.draw(step, ROWS, Draw("uniform", (size, *self.shape))))

    def sample(self, seed: int, most: int) -> Batch:
        generator = torch.Generator().manual_seed(seed)
        return self._batch(torch.rand(1, min(most, 100), *self.shape, generator=generator))

    def examples(self, count: int = BATCH) -> Tensor:
        return self.sample(1, count).x[0]

    def _batch(self, uniform: Tensor) -> Batch:
        labels = (self.labels * uniform.flatten(2)[:, :, 0]).long() if self.labels else None
        # Wide vectors give codes that leave a bounded box, so that its penalty shows.
        return Batch(uniform.clone() if self.images else 40 * uniform - 20, labels)


VECTORS, PICTURES = DATA = RandomData((6,)), RandomData((3, 16, 16))


def data_for(cls: type[Method]) -> list[RandomData]:
    """Vectors and then pictures, as far as the method takes them."""
    shapes = [data.shape for data in DATA if suits(cls, data.shape)]
    with_labels = [seen_by(cls, {}, shape).supervision == "labels" for shape in shapes]
    return [RandomData(s, LABELS if has else 0) for s, has in zip(shapes, with_labels, strict=True)]


def small_recipe(plugin: Plugin, data: RandomData, **train: Any) -> Recipe:
    small = {"latents": LATENTS, "batch_size": BATCH, "steps": STEPS, "width": 16}
    settings = values_of(TrainSettings(data.shape, **small | train))
    return Recipe(on_its_network(plugin, settings), settings, data.shape, labels=data.labels)


def plain_trainer(recipe: Recipe, data: RandomData, options: dict[str, Any]) -> Trainer:
    return Trainer(Plain(Instance(recipe, Member(options, 0))), data)
