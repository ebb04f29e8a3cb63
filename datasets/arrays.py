from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from disbench import (
    Contents,
    FactorKind,
    InputError,
    Stored,
    factors_of,
    numbers_of,
    read_table,
    unknown,
    with_kinds,
)
from disbench.datasets._array_files import ArrayFile, as_pictures, channels_first, value_range
from disbench.datasets._picture_folder import PICTURES, listed, match_rows, read_pictures, survey

ARRAYS = (".npz", ".npy", ".h5", ".hdf5", ".hdf")
TABLES = (".csv", ".tsv")


class Arrays(Stored):
    """Your own data: an .npz, .npy or HDF5 file, a CSV table, or a folder of pictures."""

    x: str | list[str] | None = None  # the examples' key, or their columns
    factors: str | list[str] | None = None  # the factors' key, or their columns
    table: Path | None = None  # a CSV file of factors
    names: list[str] | None = None  # for factors that come as one array
    kinds: FactorKind | list[FactorKind] | dict[str, FactorKind] | None = None
    channels: Literal["auto", "first", "last"] = "auto"
    standardize = "columns"

    def files(self) -> list[Path]:
        path = self.location()
        examples = listed(path, PICTURES) if path.is_dir() else [path]
        if not examples:
            raise InputError(f"{path} holds no pictures")
        return examples + [table for table in [self.table_path()] if table]

    def table_path(self) -> Path | None:
        path = self.location()
        tables = listed(path, TABLES) if path.is_dir() and not self.table else []
        if len(tables) > 1:
            raise InputError(
                f"{path} holds several tables; name the one with the factors as `table`"
            )
        return self.table or next(iter(tables), None)

    def read(self) -> Contents:
        path, table_path = self.location(), self.table_path()
        table = read_table(table_path) if table_path else None
        if path.is_dir():
            return self.from_folder(path, table)
        return (
            self.from_arrays(path, table)
            if path.suffix.lower() in ARRAYS
            else self.from_table(path, table)
        )

    def from_folder(self, folder: Path, table: pd.DataFrame | None) -> Contents:
        pictures = listed(folder, PICTURES)
        if table is not None:
            table, pictures = match_rows(table, pictures, folder)
        longest, mode = survey(pictures)
        blocks = read_pictures(pictures, self.size or network_size(longest), mode)
        return self.contents(self.factor_columns(table), len(pictures), blocks)

    def from_table(self, path: Path, separate: pd.DataFrame | None) -> Contents:
        table = read_table(path)
        factors = self.factor_columns(table if separate is None and self.factors else separate)
        inside = [] if factors is None or separate is not None else list(factors.columns)
        features = columns(table, self.x) if self.x else table.drop(columns=inside)
        if features.empty:
            raise InputError(f"{path} has no columns besides the factors")
        return self.contents(factors, len(table), [numbers_of(features, f"examples in {path}")])

    def from_arrays(self, path: Path, table: pd.DataFrame | None) -> Contents:
        file = ArrayFile(path)
        key = file.key(str(self.x) if self.x else None, "x", "images")
        if key is None:
            raise InputError(f"{path} has no `x` or `images`; name one of {file.keys} as `x`")
        shape, blocks = file.open(key)
        if not 2 <= len(shape) <= 4 or 0 in shape:
            raise InputError(f"{path}: {key!r} must hold vectors or pictures, not shape {shape}")
        factors = self.factor_columns(table) if table is not None else self.factor_arrays(file)
        low, high = value_range(path, blocks)
        if len(shape) == 2:
            return self.contents(factors, shape[0], blocks())
        first = channels_first(path, shape, self.channels)
        size = network_size(max(shape[2:] if first else shape[1:3]))
        return self.contents(factors, shape[0], as_pictures(blocks, low, high, first), size)

    def factor_columns(self, table: pd.DataFrame | None) -> pd.DataFrame | None:
        if table is None and self.factors:
            raise InputError("`factors` names columns, and there is no table")
        return columns(table, self.factors) if table is not None and self.factors else table

    def factor_arrays(self, file: ArrayFile) -> pd.DataFrame | None:
        if isinstance(self.factors, list):
            return pd.DataFrame(
                {key: file.table(str(file.key(key))).squeeze(axis=1) for key in self.factors}
            )
        key = file.key(self.factors, "factors")
        if key is None:
            return None
        table = file.table(key)
        if names := file.key(None, "factor_names"):
            return table.set_axis(file.table(names)[0], axis=1)
        return table.rename(
            columns=lambda name: name if isinstance(name, str) else f"factor_{name}"
        )

    def contents(
        self,
        table: pd.DataFrame | None,
        rows: int,
        blocks: Iterable[np.ndarray],
        size: int | None = None,
    ) -> Contents:
        table = pd.DataFrame(index=range(rows)) if table is None else table
        if len(table) != rows:
            transposed = " Are they transposed?" if rows == table.shape[1] else ""
            raise InputError(
                f"there are {rows} examples, and the factors are {table.shape}.{transposed}"
            )
        if self.names:
            if len(self.names) != table.shape[1]:
                raise InputError(
                    f"there are {len(self.names)} `names` for {table.shape[1]} factors"
                )
            table = table.set_axis(self.names, axis=1)
        factors, values = factors_of(table)
        return Contents(with_kinds(factors, self.kinds), values, blocks, size)


def columns(table: pd.DataFrame, names: str | list[str]) -> pd.DataFrame:
    """The named columns, whatever their case."""
    folded = {name.casefold(): name for name in table.columns}
    chosen = []
    for name in [names] if isinstance(names, str) else names:
        if name not in table and name.casefold() not in folded:
            raise InputError(unknown("column", name, table.columns))
        chosen.append(name if name in table else folded[name.casefold()])
    return table[chosen]


def network_size(longest: int) -> int:
    """The smallest size that the convolutional networks take and that loses no pixels, up to 64."""
    return next((size for size in (16, 32) if longest <= size), 64)
