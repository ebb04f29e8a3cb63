"""From arrays and data frames to numbers and factors."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..core.errors import InputError, folded, position_of
from ..core.factors import Factor

log = logging.getLogger("disbench")
STRAY_NUMBERS = 0.1  # the share of a column of remarks that may look like numbers
EPOCH = pd.Timestamp(0, tz="UTC")


def as_frame(data: Any, what: str) -> pd.DataFrame:
    if hasattr(data, "detach"):  # a tensor; NumPy has no bfloat16
        data = data.detach().cpu()
        data = (data.float() if data.is_floating_point() and data.itemsize < 4 else data).numpy()
    if not isinstance(data, pd.DataFrame | pd.Series):
        try:
            data = np.asarray(data)
        except ValueError:
            raise InputError(f"the {what} have rows of different lengths") from None
        if data.ndim not in (1, 2) or data.dtype.kind == "c":
            raise InputError(f"the {what} must be a real (rows, columns) table, not {data.shape}")
    frame = pd.DataFrame(data, copy=False).infer_objects()
    if frame.empty:
        raise InputError(f"the {what} are empty")
    has_saved_index = frame.columns[0] == "Unnamed: 0"
    return frame.set_index("Unnamed: 0") if has_saved_index else frame


def require_same_order(codes: pd.DataFrame, factors: pd.DataFrame) -> None:
    """Rows pair by position, which is wrong if both carry the same labels in different orders."""
    first, second = codes.index, factors.index
    labelled = all(i.name or not isinstance(i, pd.RangeIndex) for i in (first, second))
    if labelled and not first.equals(second) and set(first) == set(second):
        raise InputError(
            "the codes and the factors list the same rows in different orders; "
            "sort both by their index, or drop it to pair the rows as they stand"
        )


def named_columns(table: pd.DataFrame, names: str | Sequence[str]) -> pd.DataFrame:
    """These columns, whatever their case, under the names as they were given."""
    names = [names] if isinstance(names, str) else list(names)
    if folded(table.index.name) in set(map(folded, names)) - set(map(folded, table.columns)):
        table = table.reset_index().set_axis(table.index)
    positions = [position_of("column", name, table.columns) for name in names]
    return table.iloc[:, positions].set_axis(names, axis=1)


def feature_columns(table: pd.DataFrame, apart_from: Sequence[str], source: object) -> pd.DataFrame:
    """The other columns. One that holds no number at all is a remark, and is left out aloud."""
    in_columns = [name for name in apart_from if folded(name) != folded(table.index.name)]
    table = table.drop(columns=table.columns[[position_of("column", n, table) for n in in_columns]])
    remarks = [name for name, column in table.items() if _holds_no_number(column)]
    if remarks and len(remarks) < table.shape[1]:
        listed = ", ".join(map(repr, remarks))
        log.warning("%s: column %s holds no numbers, and is left out", source, listed)
        return table.drop(columns=remarks)
    return table


def _holds_no_number(column: pd.Series) -> bool:
    filled = column.dropna()
    if filled.empty or filled.dtype.kind == "M":
        return True
    if not pd.api.types.is_string_dtype(filled.astype(object)):
        return False
    # Text such as "12 kg" or "5%" is a measurement that cannot be read, and so an error.
    looks_measured = filled.astype(str).str.fullmatch(r"\W{0,2}[\d.,]+\s?\D{0,4}")
    return looks_measured.sum() < STRAY_NUMBERS * len(column)


def numbers_of(frame: pd.DataFrame, what: str) -> np.ndarray:
    """The table as finite floats. Rows count from 1 in messages."""
    if any(isinstance(cell, np.ndarray | list) for cell in frame.iloc[0]):
        frame = _with_lists_spread(frame, what)
    for name, column in frame.items():
        if not pd.api.types.is_numeric_dtype(column):
            bad = np.flatnonzero(pd.to_numeric(column, errors="coerce").isna() & column.notna())
            found = f"{column.iloc[bad[0]]!r} in row {bad[0] + 1}" if len(bad) else "text"
            raise InputError(f"column {name!r} of the {what} holds {found}, which is not a number")
    single = all(dtype in (np.float32, np.float16) for dtype in frame.dtypes)
    numbers = frame.to_numpy(np.float32 if single else np.float64, na_value=np.nan)
    if not np.isfinite(numbers).all():
        row, index = np.argwhere(~np.isfinite(numbers))[0]
        raise InputError(
            f"the {what} are missing or not finite in row {row + 1}, "
            f"column {frame.columns[index]!r}"
        )
    return numbers


def _with_lists_spread(frame: pd.DataFrame, what: str) -> pd.DataFrame:
    """Parquet files often hold a whole vector in each cell."""
    parts = []
    for name, column in frame.items():
        if not isinstance(column.iloc[0], np.ndarray | list):
            parts.append(column.reset_index(drop=True))
        elif column.map(np.size).nunique() > 1:
            raise InputError(f"column {name!r} of the {what} holds lists of different lengths")
        else:
            parts.append(pd.DataFrame(np.stack(column.to_list())).add_prefix(f"{name}_"))
    return pd.concat(parts, axis=1)


def factors_of(frame: pd.DataFrame) -> tuple[list[Factor], np.ndarray]:
    """Integers are ordered, floats continuous and text categorical."""
    factors, values = [], np.empty(frame.shape)
    for index, (label, column) in enumerate(frame.items()):
        name = str(label)
        if column.isna().any():
            row = np.flatnonzero(column.isna())[0]
            raise InputError(f"factor {name!r} is missing or not finite in row {row + 1}")
        if column.dtype.kind == "M":
            values[:, index] = (pd.to_datetime(column, utc=True) - EPOCH).dt.total_seconds()
            factors.append(Factor(name))
        elif pd.api.types.is_numeric_dtype(column):
            values[:, index] = numbers_of(column.to_frame(), "factors")[:, 0]
            is_float = pd.api.types.is_float_dtype(column)
            factors.append(Factor(name, "continuous" if is_float else "ordered"))
        elif isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
            values[:, index] = column.cat.codes
            factors.append(Factor(name, "ordered"))
        else:
            text = column.astype(str).str.strip().str.normalize("NFC")
            is_number = pd.to_numeric(text, errors="coerce").notna()
            # Labels such as 2, 4 and "more" are categories. Rare text among numbers is a slip.
            if (0.5 if text.nunique() > 20 else 0.95) < is_number.mean() < 1:
                stray = text[~is_number].iloc[0]
                raise InputError(f"factor {name!r} holds numbers, and also {stray!r}")
            values[:, index], labels = pd.factorize(text, sort=True)
            spellings = labels.str.normalize("NFKC").str.casefold().str.rstrip(".")
            # Single letters may well differ by case alone.
            if len(alike := labels[spellings.duplicated(keep=False) & (labels.str.len() > 1)]):
                raise InputError(f"factor {name!r} spells one label in several ways: {list(alike)}")
            factors.append(Factor.named(name, *labels))
    return factors, values
