"""From the values given for a plug-in to the axes of a grid."""

import math
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from ..core.errors import InputError, unknown
from ..plugins.file_options import with_paths_from
from ..plugins.finding import file_of
from ..plugins.options import options_of
from ..train.settings import TrainSettings
from .entries import Entry, at, mapping
from .reading import Place

Axes = dict[str, list[Any]]


def axes_of(cls: type, given: dict[str, Any], place: Place, folder: Path) -> Axes:
    """Each key's checked values, as JSON types. Paths are taken from the sweep's folder."""
    options, axes = options_of(cls), {}
    for name, value in given.items():
        with at(*place, name):
            if name not in options:
                raise InputError(unknown("key", name, options))
            values = [with_paths_from(folder, v) for v in options[name].values(value)]
            axes[name] = [options[name].adapter.dump_python(v, mode="json") for v in values]
    return axes


def train_axes(given: dict[str, Any], place: Place, folder: Path) -> Axes:
    """With each network under its own name, however it was typed."""
    axes = axes_of(TrainSettings, given, place, folder)
    if "network" in axes:
        with at(*place, "network"):
            names = [file_of("networks", name, folder).stem for name in axes["network"]]
        axes["network"] = list(dict.fromkeys(names))
    return axes


def split_entry(cls: type, entry: Entry, folder: Path, *reserved: str) -> tuple[Axes, Axes]:
    """An entry's own axes, and those of `train` keys, which may stand under `train` or bare."""
    own, train = options_of(cls), options_of(TrainSettings)
    given = {key: value for key, value in entry.options.items() if key not in reserved}
    nested = mapping(given.pop("train", None), *entry.place, "train")
    for name in given:
        if name not in own and name not in train:
            valid = [*own, *train, *reserved, "train"]
            raise InputError(unknown("key", name, valid), (*entry.place, name))
        if name not in own and name in nested:
            raise InputError("it is also set under `train`", (*entry.place, name))
    bare = {name: given.pop(name) for name in list(given) if name not in own}
    return axes_of(cls, given, entry.place, folder), (
        train_axes(bare, entry.place, folder) | train_axes(nested, (*entry.place, "train"), folder)
    )


def labelled(label: str, varied: dict[str, Any]) -> str:
    """The label of one of the data sets or methods that an entry's lists make."""
    values = ", ".join(f"{key}={value}" for key, value in varied.items())
    return f"{label} ({values})" if values else label


def count(axes: Axes) -> int:
    return math.prod(map(len, axes.values()))


def combinations(axes: Axes) -> Iterator[dict[str, Any]]:
    return (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
