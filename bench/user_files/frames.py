"""From arrays and data frames to numbers and factors."""

from typing import Any

import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..core.factors import Factor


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


def numbers_of(frame: pd.DataFrame, what: str) -> np.ndarray:
    """The table as finite floats. Rows count from 1 in messages."""
    for name, column in frame.items():
        if not pd.api.types.is_numeric_dtype(column):
            bad = column[pd.to_numeric(column, errors="coerce").isna() & column.notna()]
            found = f"{bad.iloc[0]!r}" if len(bad) else "text"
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


def factors_of(frame: pd.DataFrame) -> tuple[list[Factor], np.ndarray]:
    """Integers are ordered, floats continuous and text categorical."""
    factors, values = [], np.empty(frame.shape)
    for index, (label, column) in enumerate(frame.items()):
        name = str(label)
        if column.isna().any():
            row = np.flatnonzero(column.isna())[0]
            raise InputError(f"factor {name!r} is missing or not finite in row {row + 1}")
        if pd.api.types.is_numeric_dtype(column):
            values[:, index] = numbers_of(column.to_frame(), "factors")[:, 0]
            is_float = pd.api.types.is_float_dtype(column)
            factors.append(Factor(name, "continuous" if is_float else "ordered"))
        elif isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
            values[:, index] = column.cat.codes
            factors.append(Factor(name, "ordered"))
        else:
            text = column.astype(str).str.strip()
            is_number = pd.to_numeric(text, errors="coerce").notna()
            # Labels such as 2, 4 and "more" are categories. Rare text among numbers is a slip.
            if (0.5 if text.nunique() > 20 else 0.95) < is_number.mean() < 1:
                stray = text[~is_number].iloc[0]
                raise InputError(f"factor {name!r} holds numbers, and also {stray!r}")
            values[:, index], labels = pd.factorize(text, sort=True)
            folded = labels.str.normalize("NFKC").str.casefold().str.rstrip(".")
            # Single letters may well differ by case alone.
            if len(alike := labels[folded.duplicated(keep=False) & (labels.str.len() > 1)]):
                raise InputError(f"factor {name!r} spells one label in several ways: {list(alike)}")
            factors.append(Factor.named(name, *labels))
    return factors, values
