"""Any data set, with the leaderboard's own split, for a training loop of the user's own."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..core.errors import InputError
from ..core.layouts import in_usual_layout
from ..data.dataset import Dataset, Stored
from ..data.opened import DataSpec, OpenDataset
from ..plugins.loading import load_class
from ..sweep.axes import axes_of, combinations, count
from ..sweep.entries import entries_of
from .in_memory import with_arrays_saved


class Split:
    """`training` and `scored` are torch data sets of (x, factors), which `factors` describes."""

    def __init__(self, spec: DataSpec) -> None:
        self._spec = spec
        data = self.opened
        self.factors, self.shape = data.factors, data.shape
        if isinstance(data.dataset, Stored):  # whose files do not state ranges
            columns = zip(data.factors, data.values[:, data.scored_columns].T, strict=True)
            self.factors = [
                f if f.size else replace(f, low=float(own.min()), high=float(own.max()))
                for f, own in columns
            ]
        rows = data.training_rows
        if data.correlation:
            # A fixed draw by the rows' weights, so that any sampler meets the correlation.
            rows = data.sampled_rows(0, len(rows))
        self.training, self.scored = (
            Rows(self, rows, is_scored=False),
            Rows(self, data.scored_rows, is_scored=True),
        )

    @cached_property
    def opened(self) -> OpenDataset:
        return OpenDataset(self._spec)

    def __getstate__(self) -> dict[str, Any]:
        """A DataLoader's worker opens the data again, instead of being sent a copy."""
        return {name: value for name, value in vars(self).items() if name != "opened"}


class Rows(torch.utils.data.Dataset):
    """As a method meets them: vectors standardised, and pictures (C, H, W) within [0, 1].

    `rows` are their places in the data that they come from.
    """

    def __init__(self, split: Split, rows: np.ndarray, is_scored: bool) -> None:
        self._split, self.rows, self._is_scored = split, rows, is_scored

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> tuple[Tensor, Tensor]:
        """One row, or for a slice or a list of positions several."""
        data, positions = self._split.opened, self._positions[index]
        rows = np.atleast_1d(self.rows[positions])
        if data.is_random and self._is_scored:
            x = self._with_fixed_noise[np.atleast_1d(positions)]
        else:
            x = data.disturbed_by(data.observe(rows), None)
        x, factors = (
            in_usual_layout(x.contiguous()),
            torch.tensor(data.values[rows][:, data.scored_columns], dtype=self._factor_type),
        )
        return (x, factors) if np.ndim(positions) else (x[0], factors[0])

    def __getitems__(self, indices: Sequence[int]) -> list[tuple[Tensor, Tensor]]:
        """A DataLoader's whole batch, rendered at once."""
        return list(zip(*self[list(indices)], strict=True))

    @cached_property
    def _factor_type(self) -> torch.dtype:
        """float32 would merge large whole numbers, such as dates."""
        is_large = np.abs(self._split.opened.scored_values).max(initial=0) > 2**24
        return torch.float64 if is_large else torch.float32

    @cached_property
    def _positions(self) -> np.ndarray:
        return np.arange(len(self))

    @cached_property
    def _with_fixed_noise(self) -> Tensor:
        return torch.cat(list(self._split.opened.examples(self.rows)))


def dataset(name: str | type, /, *, plugins: str | Path = ".", **options: Any) -> Split:
    """A data set as a sweep's entry would give it. `plugins` is a folder that holds datasets/."""
    folder = Path(plugins).expanduser().absolute()
    listed = with_arrays_saved({"datasets": [{name: options}]})["datasets"]
    (entry,) = entries_of("datasets", listed, folder)
    axes = axes_of(load_class(entry.plugin, Dataset), entry.options, (), Path.cwd())
    if count(axes) > 1:
        raise InputError("this gives one data set, so each option takes one value")
    return Split(DataSpec(entry.plugin, next(combinations(axes)), folder))
