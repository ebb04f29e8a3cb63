"""Reading codes or factors from a file of any kind."""

from pathlib import Path

import numpy as np
import pandas as pd

from .array_files import ARRAY_FILES, ArrayFile, as_table
from .frames import as_frame, feature_columns, numbers_of
from .tables import TableFormat, read_table


def read_columns(path: Path, key: str, form: TableFormat | None = None) -> pd.DataFrame:
    """A table, or from an array file its only array, or else the one under `key`."""
    if path.suffix.lower() not in ARRAY_FILES:
        return read_table(path, form)
    file = ArrayFile(path)
    array = file.array(file.keys[0] if len(file.keys) == 1 else str(file.key(key)))
    is_text = array.dtype.kind in "SUO" and array.ndim <= 2
    return (as_table(array) if is_text else as_frame(array, key)).rename(columns=str)


def read_codes(path: Path) -> np.ndarray:
    return numbers_of(feature_columns(read_columns(path, "codes"), [], path), f"codes in {path}")
