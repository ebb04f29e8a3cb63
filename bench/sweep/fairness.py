"""Refusing a method that the data cannot serve, or that would get more than its rivals."""

from ..core.errors import InputError
from ..core.supervision import Sees
from ..data.feed import Feed
from ..data.opened import OpenDataset
from .axes import Axes
from .benchmarks import OWN_TRAIN_KEYS
from .entries import Benchmark
from .methods import Grid


def require_supplied(grid: Grid, data: OpenDataset, label: str, supplied: set[Sees]) -> None:
    """`supplied` holds what this data set is already known to give."""
    if grid.method.info.external is not None:
        return
    place, seen = grid.method.entry.place, grid.all_seen(data.shape)
    supervisions = {sees.supervision for sees in seen}
    if len(supervisions) > 1:
        raise InputError("its settings differ in supervision; give each kind an entry", place)
    if "pairs" in supervisions and any(size % 2 for size in grid.train["batch_size"]):
        raise InputError("it sees pairs, so `batch_size` must be even", place)
    for sees in seen - supplied:
        try:
            Feed(data, sees)
        except InputError as error:
            raise InputError(
                f"it sees {sees}, which {label} cannot give: {error}. To leave that data set "
                "out, list the others under this method's `datasets`.",
                place,
            ) from None
        supplied.add(sees)


def require_equal_terms(grid: Grid, shared: Axes, benchmark: Benchmark) -> None:
    method = grid.method
    if grid.size > benchmark.most_settings:
        raise InputError(
            f"it has {grid.size} settings, and the benchmark lets each method try "
            f"{benchmark.most_settings}; list that many values for it",
            method.entry.place,
        )
    for key, values in method.train.items():
        if key not in OWN_TRAIN_KEYS and values != shared[key]:
            raise InputError(
                f"the benchmark gives every method the same `{key}`, {shared[key][0]}",
                (*method.entry.place, key),
            )
