"""A sweep's data sets, and the `train` settings that suit each."""

from dataclasses import dataclass
from itertools import product

from ..core.errors import InputError
from ..core.files import digest
from ..data.dataset import Dataset
from ..data.opened import DataSpec, OpenDataset
from ..plugins.loading import load_class
from ..plugins.options import values_of
from ..store.records import (
    DatasetInfo,
    MetricInfo,
)
from ..train.settings import TrainSettings
from .axes import Axes, combinations, count, labelled, split_entry, train_axes
from .entries import Entry, Sweep, at
from .networks import Networks

MOST_DATASETS = 1000


@dataclass(frozen=True)
class Variant:
    """A list among a data set's options, or of training lengths, makes a data set of each value."""

    entry: Entry
    label: str
    spec: DataSpec
    train: Axes  # the keys that the sweep or the entry gives

    def info(self, data: OpenDataset, train: Axes, metrics: list[MetricInfo]) -> DatasetInfo:
        factors = [factor.name for factor in data.factors]
        return DatasetInfo(
            label=self.label,
            plugin=self.spec.plugin.name,
            options=self.spec.options,
            identity=data.identity,
            origin=data.origin,
            shape=data.shape,
            factors=factors,
            training_rows=len(data.training_rows),
            scored_rows=len(data.scored_rows),
            train=train,
            labels=data.label_count,
            score_keys={metric.name: digest(metric.code, factors) for metric in metrics},
        )


def variants_of(entry: Entry, sweep: Sweep, sweep_train: Axes) -> list[Variant]:
    with at(*entry.place):
        own, train = split_entry(load_class(entry.plugin, Dataset), entry, sweep.folder)
        train = sweep_train | train
        # Longer training is more budget, not another setting, so each length is ranked alone.
        lengths = {"steps": train["steps"]} if "steps" in train else {}
        made = count(own) * count(lengths)
        if made * len(sweep.entries["datasets"]) > MOST_DATASETS and made > 1:
            raise InputError(f"its lists make more data sets than the limit of {MOST_DATASETS}")
    variants = []
    for options, length in product(combinations(own), combinations(lengths)):
        varied = {k: v for k, v in (options | length).items() if len((own | lengths)[k]) > 1}
        spec = DataSpec(entry.plugin, options, sweep.folder)
        given = train | {key: [value] for key, value in length.items()}
        variants.append(Variant(entry, labelled(entry.label, varied), spec, given))
    return variants


def default_train(data: OpenDataset, sweep: Sweep) -> Axes:
    latents = 10 if data.images else len(data.varying) or min(data.shape[0], 10)
    suited = values_of(TrainSettings(data.shape, latents=latents))
    return train_axes(suited | data.dataset.train, (), sweep.folder)


def require_trainable(data: OpenDataset, train: Axes, networks: Networks) -> None:
    if "bernoulli" in train["likelihood"] and not data.images:
        raise InputError("`likelihood: bernoulli` is for pictures, and this data set holds vectors")
    networks.require_suitable(train, data.shape)
