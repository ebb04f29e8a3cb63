from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

import disbench
from disbench import ArrayFile, Contents, FactorKind, InputError, Stored, TableFormat, named_columns
from disbench.datasets import _layout as layout
from disbench.datasets._picture_files import Source, is_picture, read_pictures, survey
from disbench.datasets._picture_folder import listed, match_names, match_rows

USUAL_SIZES = (16, 32, 64)


class Arrays(Stored):
    """Your own data: an array file, a table, or a folder of pictures."""

    x: str | list[str] | None = None  # the examples' key, or their columns
    factors: str | list[str] | None = None  # the factors' key, or their columns
    table: Path | None = None  # a file of factors
    pattern: str | None = None  # of the pictures' names, which hold their factors
    names: list[str] | None = None  # for factors that come as one array
    kinds: FactorKind | list[FactorKind] | dict[str, FactorKind] | None = None
    shape: Annotated[list[PositiveInt], Field(min_length=2, max_length=3)] | None = None
    order: Literal["auto", "rows", "columns"] = "auto"  # of the pixels in a flat example
    examples: Literal["auto", "rows", "columns"] = "auto"
    channels: Literal["auto", "first", "last"] = "auto"
    keep_aspect: bool | None = None  # by default, only pictures of a given `shape` do
    format: TableFormat | None = None
    standardize = "columns"

    @cached_property
    def folder_files(self) -> list[Path]:
        return listed(self.location()) if self.location().is_dir() else []

    @cached_property
    def pictures(self) -> list[Path]:
        return list(filter(is_picture, self.folder_files))

    def files(self) -> list[Path]:
        path = self.location()
        if path.is_dir() and not self.pictures:
            raise InputError(f"{path} holds no pictures")
        return (self.pictures or [path]) + [table for table in [self.table_path()] if table]

    def table_path(self) -> Path | None:
        if self.table or self.pattern:
            return self.table
        tables = [path for path in self.folder_files if path.suffix.lower() in disbench.TABLES]
        if len(tables) > 1:
            raise InputError(
                f"{self.location()} holds several tables; name the one with the factors as `table`"
            )
        return next(iter(tables), None)

    def read(self) -> Contents:
        path, table_path = self.location(), self.table_path()
        table = self.read_table(table_path) if table_path else None
        if path.is_dir():
            return self.from_folder(path, table)
        if self.pattern:
            raise InputError(f"`pattern` is for a folder of pictures, and {path} is a file")
        is_array_file = path.suffix.lower() in disbench.ARRAY_FILES
        return self.from_arrays(path, table) if is_array_file else self.from_table(path, table)

    def read_table(self, path: Path) -> pd.DataFrame:
        if path.suffix.lower() not in disbench.ARRAY_FILES:
            return disbench.read_table(path, self.format)
        file = ArrayFile(path)
        key = file.keys[0] if len(file.keys) == 1 else file.key("factors")
        return numbered(disbench.as_table(file.array(str(key))))

    def from_folder(self, folder: Path, table: pd.DataFrame | None) -> Contents:
        pictures = self.pictures
        if table is not None:
            table, pictures = match_rows(table, pictures, folder)
        if self.pattern:
            in_names, matched = match_names(self.pattern, pictures, folder)
            if table is not None:
                own_rows = table.set_axis(pictures).loc[matched].reset_index(drop=True)
                in_names = own_rows.assign(**in_names)
            table, pictures = in_names, matched
        return self.from_pictures(pictures, self.factor_columns(table))

    def from_pictures(self, pictures: Sequence[Source], table: pd.DataFrame | None) -> Contents:
        found = survey(pictures)
        size = self.size or self.usual_size(max(found.height, found.width))
        sides = (size, size)
        if self.keep_aspect:
            sides = disbench.fitted_sides(found.height, found.width, size)
        return self.contents(table, len(pictures), read_pictures(pictures, sides, found))

    def from_table(self, path: Path, separate: pd.DataFrame | None) -> Contents:
        table, factors = self.read_table(path), self.factor_columns(separate)
        inside = self.factor_names() if separate is None else []
        if inside:
            factors = self.with_dates(named_columns(table, inside))
        if self.x:
            features = named_columns(table, self.x)
        else:
            features = disbench.feature_columns(table, inside, path)
        if features.empty:
            raise InputError(f"{path} has no columns besides the factors")
        # A Parquet file may hold encoded pictures, alone or beside their names.
        cells: list[Any] = [
            c.get("bytes") if isinstance(c, dict) else c for c in features.iloc[:, 0]
        ]
        if isinstance(cells[0], bytes):
            return self.from_pictures(cells, factors)
        numbers = disbench.numbers_of(features, f"examples in {path}")
        numbers = numbers.T if self.examples == "columns" else numbers
        return self.from_blocks(numbers.shape, partial(disbench.in_blocks, numbers), factors)

    def from_arrays(self, path: Path, table: pd.DataFrame | None) -> Contents:
        file = ArrayFile(path)
        key = file.key(str(self.x) if self.x else None, "x", "images")
        key = key or (file.keys[0] if len(file.keys) == 1 else None)
        if key is None:
            raise InputError(f"{path} has no `x` or `images`; name one of {file.keys} as `x`")
        shape = file.shape(key)
        if not 2 <= len(shape) <= 4 or 0 in shape:
            raise InputError(f"{path}: {key!r} must hold vectors or pictures, not shape {shape}")
        arrays = self.factor_arrays(file) if table is None else {}
        sides = {side for array in arrays.values() for side in array.shape}
        axis = {"rows": 0, "columns": -1}.get(self.examples)
        if axis is None:
            sides = sides if table is None else {len(table)}
            axis = layout.examples_axis(shape, sides, self.shape, file.is_matlab)
        shape = (shape[-1], *shape[:-1]) if axis else shape
        factors = self.joined(arrays, shape[0], file) if arrays else self.factor_columns(table)
        return self.from_blocks(shape, partial(file.blocks, key, axis), factors, file.is_matlab)

    def from_blocks(
        self,
        shape: tuple[int, ...],
        blocks: layout.Blocks,
        factors: pd.DataFrame | None,
        is_matlab: bool = False,
    ) -> Contents:
        path = self.location()
        low, high = layout.value_range(path, blocks)
        if self.shape:
            usual_order = "columns" if is_matlab else "rows"
            blocks = layout.unflattened(path, blocks, self.shape, self.order, usual_order)
            shape = (shape[0], *self.shape)
        if len(shape) == 2:
            return self.contents(factors, shape[0], blocks())
        layout.warn_if_flattened(path, blocks, low, high)
        first = layout.channels_first(path, shape, self.channels)
        size = self.usual_size(max(shape[2:] if first else shape[1:3]))
        return self.contents(factors, shape[0], layout.as_pictures(blocks, low, high, first), size)

    def factor_names(self) -> list[str]:
        """The columns or keys that the options name, each of them once."""
        given = [self.factors] if isinstance(self.factors, str) else self.factors or []
        taken = {name.casefold() for name in given}
        aside = {name.casefold(): name for name in self.side_columns()}
        return [*dict.fromkeys(given), *(name for key, name in aside.items() if key not in taken)]

    def factor_columns(self, table: pd.DataFrame | None) -> pd.DataFrame | None:
        if table is None and self.factors and self.location().is_dir():
            raise InputError("`factors` names columns, and there is no table or `pattern`")
        if table is None:
            return None
        return self.with_dates(named_columns(table, self.factor_names()) if self.factors else table)

    def with_dates(self, table: pd.DataFrame) -> pd.DataFrame:
        """`times` may be ISO dates, such as 2024-12-31. Other forms of date are ambiguous."""
        for name, column in table.items():
            is_times = str(name).casefold() == (self.times or "").casefold()
            if is_times and not pd.api.types.is_numeric_dtype(column):
                dates = pd.to_datetime(column, format="ISO8601", utc=True, errors="coerce")
                table = table if dates.isna().any() else table.assign(**{name: dates})
        return table

    def factor_arrays(self, file: ArrayFile) -> dict[str, np.ndarray]:
        usual = [] if self.factors else list(filter(None, [file.key(None, "factors")]))
        # Labels, groups and times are keys of their own, or else columns among the factors.
        among_factors = [
            name for name in self.side_columns() if not file.key(None, name.casefold())
        ]
        names = [name for name in usual + self.factor_names() if name not in among_factors]
        return {name: file.array(str(file.key(name))) for name in names}

    def joined(self, arrays: dict[str, np.ndarray], rows: int, file: ArrayFile) -> pd.DataFrame:
        tables: list[pd.DataFrame] = []
        for name, array in arrays.items():
            if array.ndim > 2:
                raise InputError(
                    f"{file.path}: {name!r} must be (rows, factors), not {array.shape}"
                )
            table = disbench.as_table(array if len(array) == rows else array.T)
            if file.is_matlab:  # which keeps whole numbers as floats
                table = table.apply(lambda column: disbench.typed(column, str(column.name)))
            if len(table) != rows:
                raise InputError(f"there are {rows} examples, and {name!r} is {array.shape}")
            if table.shape[1] == 1 and name != "factors":
                table = table.set_axis([name], axis=1)
            elif (key := file.key(None, "factor_names")) and not tables:
                table = table.set_axis(disbench.as_table(file.array(key).ravel())[0], axis=1)
            tables.append(numbered(table, name if tables else "factor"))
        return self.with_dates(pd.concat(tables, axis=1))

    def keeps_aspect(self) -> bool:
        return self.shape is not None if self.keep_aspect is None else self.keep_aspect

    def usual_size(self, longest: int) -> int:
        """The smallest size that loses no pixels, up to 64."""
        sizes = [longest] if self.keeps_aspect() else USUAL_SIZES
        return min(next((size for size in sizes if longest <= size), longest), USUAL_SIZES[-1])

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
            aside = [
                name for name in table.columns[len(self.names) :] if name in self.side_columns()
            ]
            if len(self.names) + len(aside) != table.shape[1]:
                raise InputError(
                    f"there are {len(self.names)} `names` for {table.shape[1]} factors"
                )
            table = table.set_axis([*self.names, *aside], axis=1)
        factors, values = disbench.factors_of(table)
        factors = disbench.with_kinds(factors, self.kinds)
        return Contents(factors, values, blocks, size, self.keeps_aspect())


def numbered(table: pd.DataFrame, stem: str = "factor") -> pd.DataFrame:
    return table.rename(columns=lambda name: name if isinstance(name, str) else f"{stem}_{name}")
