"""Reading .npy, .npz and delimited text files."""

import csv
import re
import warnings
import zipfile
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from statistics import multimode
from typing import NamedTuple

import charset_normalizer
import numpy as np
import pandas as pd

from ..core.errors import InputError, unknown

SPACES = " "
DELIMITERS = ("\t", ";", ",", "|", SPACES)
LINES_INSPECTED = 200
NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
INDEX_NAME = re.compile(r"|unnamed: \d+|index|level_0|id|idx|row|#", re.IGNORECASE)


class Layout(NamedTuple):
    delimiter: str
    skipped: int  # lines before the first row of values
    names: list[str] | None
    width: int


def read_array(path: Path, *keys: str) -> np.ndarray:
    """An .npy file, or the first of `keys` in an .npz file, or else its only member."""
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            present = [key for key in keys if key in loaded] or loaded.files
            if not set(keys) & set(present) and len(present) != 1:
                raise InputError(f"{path}: {unknown('key', keys[0], loaded.files)}")
            return loaded[present[0]]
    except InputError:
        raise
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        reason = "it is not a plain array, and pickles are never loaded"
        raise InputError(
            f"cannot read {path}: {reason if 'pickle' in str(error) else error}"
        ) from None


def read_table(path: Path) -> pd.DataFrame:
    """A table as spreadsheets, pandas and NumPy save it. A saved index becomes the index."""
    try:
        text = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
        if text is None or zipfile.is_zipfile(path):
            raise InputError("it is not text; save it as CSV")
        encoding = "utf-8-sig" if text.encoding == "utf_8" else text.encoding
        del text
        with path.open(encoding=encoding) as file:
            layout = _layout(list(islice(file, LINES_INSPECTED)))
        with path.open(encoding=encoding) as file, warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            warnings.simplefilter("error", pd.errors.ParserWarning)
            for _ in range(layout.skipped):
                file.readline()
            frame = pd.read_csv(
                file,
                sep=r"\s+" if layout.delimiter == SPACES else layout.delimiter,
                names=range(layout.width),
                index_col=False,
                skipinitialspace=True,
                # "None" and "NA" are labels in a column of text.
                keep_default_na=False,
                na_values=["", "nan", "NaN", "#N/A"],
            )
        return _tidy(frame, layout)
    except (OSError, ValueError, csv.Error, pd.errors.ParserWarning) as error:
        raise InputError(f"cannot read {path}: {str(error).strip()}") from None


def _layout(lines: list[str]) -> Layout:
    def split(delimiter: str) -> list[list[str]]:
        stripped = [line.strip(" \n") if delimiter == SPACES else line for line in lines]
        return [
            [
                cell.strip()
                for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            ]
            for line in stripped
        ]

    def usual_width(rows: list[list[str]]) -> int:
        return _commonest(len(row) for row in rows if any(row))

    if not any(line.strip(" \n\t,;") for line in lines):
        raise InputError("it is empty")
    delimiter = next((d for d in DELIMITERS if usual_width(split(d)) > 1), ",")
    rows = split(delimiter)
    width = usual_width(rows)
    filled = _commonest(sum(map(bool, row)) for row in rows if any(row))

    def starts_the_table(row: list[str], line: str) -> bool:
        """Titles and notes above it fill fewer cells. A saved index leaves one name blank."""
        starts_blank = row[:1] == [""] and any(row)
        blanks_allowed = 1 if filled > 2 or starts_blank else 0
        is_excels_hint = line.lower().startswith("sep=")
        return sum(map(bool, row)) >= filled - blanks_allowed and not is_excels_hint

    first = next(n for n, row in enumerate(rows) if starts_the_table(row, lines[n]))
    top = [cell.lstrip("# ") for cell in rows[first]]
    top = top[1:] if delimiter == SPACES and top[:1] == [""] else top
    body = [row for row in rows[first + 1 :] if any(row)]
    if body and not _is_header(top, body):
        return Layout(delimiter, first, None, width)
    if len(top) == width - 1 and body and all(row[-1] for row in body):
        top = ["", *top]  # R leaves out the name of the index
    return Layout(delimiter, first + 1, top + [""] * (width - len(top)), max(width, len(top)))


def _commonest(counts: Iterable[int]) -> int:
    return max(multimode(counts))


def _is_header(top: list[str], body: list[list[str]]) -> bool:
    named = [cell for cell in top if cell]
    has_words = not all(map(NUMBER.fullmatch, named))
    leaves_index_blank = top[0] == "" and body[0][0] != ""
    # pandas names the columns of an array 0, 1, ...
    counts_columns = len(named) > 1 and named == [str(n) for n in range(len(named))]
    names_one_column = named == ["0"] and not all(row[-1].isdigit() for row in body)
    return has_words or leaves_index_blank or counts_columns or names_one_column


def _tidy(frame: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    names = layout.names or [str(n) for n in range(layout.width)]
    frame = frame.dropna(how="all").reset_index(drop=True)
    if frame.empty:
        raise InputError("it has no rows")
    columns: dict[str, pd.Series] = {}
    index = None
    for name, (_, column) in zip(names, frame.items(), strict=True):
        unnamed = layout.names is None or INDEX_NAME.fullmatch(name)
        if unnamed and column.isna().all():
            continue
        column = _typed(column, name, layout.delimiter)
        if not columns and len(names) > 1 and _is_index(column, name, bool(unnamed), layout):
            index = column if index is None else index
        elif name in columns:
            raise InputError(f"two columns are named {name!r}")
        else:
            columns[name] = column
    table = pd.DataFrame(columns)
    return table if index is None else table.set_index(index.rename("row"))


def _is_index(column: pd.Series, name: str, unnamed: bool, layout: Layout) -> bool:
    if layout.names and (name == "" or name.startswith("Unnamed: ")):
        return True
    if column.dtype.kind != "i" or not column.is_unique:
        return False
    counts_rows = column.min() in (0, 1) and np.ptp(column.to_numpy()) == len(column) - 1
    return counts_rows or (unnamed and layout.names is not None)


def _typed(column: pd.Series, name: str, delimiter: str) -> pd.Series:
    """Numbers, however they are spelt. Whole ones are integers: a spreadsheet saves 1.0 as 1."""
    if not pd.api.types.is_numeric_dtype(column):
        column = column.astype("str").str.strip()
        text = column.str.normalize("NFKC").str.replace("−", "-")
        text = text.str.replace(r"(?<=\d)[ '’](?=\d{3}\b)", "", regex=True)  # 1 234 and 1'234
        text = text.str.replace(r"^\((.*)\)$|^(.*)-$", r"-\1\2", regex=True)  # (1.5) and 1.5-
        if not text.dropna().str.fullmatch(NUMBER).all():
            return column
        commas = text[text.str.contains(",", na=False)]
        if len(commas) and commas.str.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?").all():
            if not text.str.contains(r"\.|,.*,", na=False).any():
                raise InputError(
                    f"{commas.iloc[0]!r} in column {name!r} could have a decimal comma or a "
                    "thousands separator; save the numbers without separators"
                )
            text = text.str.replace(",", "")
        elif len(commas):
            text = text.str.replace(r"\.(?=\d{3}[.,])", "", regex=True).str.replace(",", ".")
        column = text.astype(float)
    whole = column.dtype.kind == "f" and (column % 1 == 0).all() and column.abs().max() < 2**53
    return column.astype(np.int64) if whole else column
