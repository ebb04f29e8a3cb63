"""Reading a table from delimited text, a spreadsheet or Parquet."""

import csv
import io
import logging
import re
import unicodedata
import warnings
from itertools import islice, zip_longest
from pathlib import Path
from statistics import multimode

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from ..core.errors import InputError, unknown
from .cells import NUMBER, typed, without_summary_rows
from .impostors import reading, refuse_impostor

log = logging.getLogger("disbench")

SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
PARQUET = (".parquet", ".pq")
TABLES = (".csv", ".tsv", *SPREADSHEETS, *PARQUET)
SPACES = " "
DELIMITERS = ("\t", ";", ",", "|", SPACES)
LINES_INSPECTED = 200
NO_NAME = re.compile(r"|Unnamed: \d+")
INDEX_NAME = re.compile(r"index|level_0|id|idx|#", re.IGNORECASE)
Rows = list[list[str]]


class TableFormat(BaseModel):
    """What to say when a table can be read in two ways."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    sheet: str | None = None


def read_table(path: Path, form: TableFormat | None = None) -> pd.DataFrame:
    """A table as spreadsheets, pandas and NumPy save it. A saved index becomes the index."""
    from bs4 import UnicodeDammit

    form, suffix = form or TableFormat(), path.suffix.lower()
    refuse_impostor(path)
    with reading(path):
        if suffix in PARQUET:
            return pd.read_parquet(path).rename(columns=str)
        if suffix in SPREADSHEETS:
            text = _sheet(path, form.sheet).to_csv(sep="\t", header=False, index=False)
            return _parsed(text, form.model_copy(update={"delimiter": "\t"}), path)
        decoded = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"])
        return _parsed(decoded.unicode_markup or "", form, path)


def _sheet(path: Path, name: str | None) -> pd.DataFrame:
    sheets = pd.read_excel(path, None, header=None, keep_default_na=False, engine="calamine")
    filled = [title for title, sheet in sheets.items() if not sheet.empty]
    if name is not None and name not in sheets:
        raise InputError(unknown("sheet", name, sheets))
    if name is None and len(filled) > 1:
        raise InputError(f"it has the sheets {', '.join(filled)}; {_choosing('sheet', filled[0])}")
    return sheets[name or next(iter(filled or sheets))]


def _parsed(text: str, form: TableFormat, path: Path) -> pd.DataFrame:
    if "\0" in text:
        raise InputError("it is not text; save it as CSV in UTF-8")
    file = io.StringIO(re.sub(r"\Asep=.\s", "", unicodedata.normalize("NFC", text)), newline=None)
    lines = list(islice(file, LINES_INSPECTED))
    if not any(line.strip(" \n\t,;") for line in lines):
        raise InputError("it is empty")
    delimiter = form.delimiter or _delimiter(lines, form)
    rows = _split(lines, delimiter)
    first = _first_row(rows)
    if title := " ".join(cell for row in rows[:first] for cell in row if cell):
        log.warning("%s: %r stands above the table, and is taken for a title", path, title[:80])
    names = _names(rows[first:], form.header)
    if form.decimal is None:
        _require_one_notation(rows[first:])
    file.seek(sum(map(len, lines[: first + (names is not None)])))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("error", pd.errors.ParserWarning)
        frame = pd.read_csv(
            file,
            sep=r"\s+" if delimiter == SPACES else delimiter,
            names=range(len(names) if names else _usual_width(rows)),
            index_col=False,
            skipinitialspace=True,
            # Dots may separate thousands, so such numbers are read from their text.
            dtype=str if form.decimal == "," else None,
            # "None" and "NA" are labels in a column of text.
            keep_default_na=False,
            na_values=["", "nan", "NaN", "#N/A"],
        )
    _require_closed_quotes(frame, delimiter)
    frame = without_summary_rows(frame.dropna(how="all"), names, form.decimal, path)
    if frame.empty:
        raise InputError("it has no rows")
    return _named(frame.reset_index(drop=True), names, form.decimal, path)


def _split(lines: list[str], delimiter: str) -> Rows:
    stripped = [line.strip(" \n") if delimiter == SPACES else line for line in lines]
    rows = (csv.reader([line], delimiter=delimiter, skipinitialspace=True) for line in stripped)
    return [[cell.strip() for cell in next(row, [])] for row in rows]


def _usual_width(rows: Rows) -> int:
    return max(multimode(len(row) for row in rows if any(row)))


def _delimiter(lines: list[str], form: TableFormat) -> str:
    first, *others = (line.strip() for line in lines if line.strip())
    split_by_comma = [line for line in others if "," in line]
    if split_by_comma and all(re.fullmatch(r"[-+−]?\d+(,\d+)?", line) for line in others):
        # No whole number is written as 03, and two columns would be split on every line.
        has_fractions = any(re.search(r",0\d", line) for line in others) or split_by_comma != others
        has_one_name = not re.search(r"[,;\t]", first)
        is_number = NUMBER.fullmatch(first) and not any(re.match(r"0\d", line) for line in others)
        if form.decimal == "," or (has_fractions and (has_one_name or is_number)):
            return ";"
        if has_one_name and not is_number:
            raise InputError(
                f"{split_by_comma[0]!r} could be one number with a decimal comma, or two under a "
                f"title; {_choosing('decimal', ',')}, or else {_choosing('delimiter', ',')}"
            )
    return next((d for d in DELIMITERS if _usual_width(_split(lines, d)) > 1), ",")


def _first_row(rows: Rows) -> int:
    """Titles and notes above a table fill fewer cells. A saved index leaves one name blank."""
    usual = max(multimode(sum(map(bool, row)) for row in rows if any(row)))
    for number, row in enumerate(rows):
        filled = [cell for cell in row if cell]
        blanks_allowed = 1 if usual > 2 or row[:1] == [""] else 0
        is_data = len(filled) > 1 and all(map(NUMBER.fullmatch, filled))
        if filled and (len(filled) >= usual - blanks_allowed or is_data):
            return number
    return 0


def _names(rows: Rows, header: bool | None) -> list[str] | None:
    """The columns' names, or None if the first row holds values."""
    top, *body = (row for row in rows if any(row))
    if top[0] == "#" and len(top) > _usual_width(rows):  # NumPy's header, split by spaces
        top = top[1:]
    top = [re.sub(r"^#\s*(?=.)", "", cell) for cell in top]
    if not (_is_header(top, body) if header is None else header):
        return None
    width = _usual_width(body or [top])
    if len(top) >= width or not all(row[-1] for row in body):
        return top + [""] * (width - len(top))
    firsts = [row[0] for row in body]
    are_row_names = len(set(firsts)) == len(firsts) and (
        all(map(_is_word, firsts)) or all(map(str.isdigit, firsts))
    )
    if len(top) == width - 1 and are_row_names:
        return ["", *top]  # R leaves out the name of the index
    raise InputError(
        f"its header has {len(top)} names and its rows have {width} cells. Either a name is "
        "missing, or numbers have decimal commas without quotes; save it with semicolons"
    )


def _require_one_notation(rows: Rows) -> None:
    """Beside decimal commas, 1.500 is likely to be a thousand and a half."""
    cells = [cell for row in rows for cell in row]
    if not any(re.fullmatch(r"[-+−]?\d+,(\d{1,2}|\d{4,})|[-+−]?0,\d+", cell) for cell in cells):
        return
    for column in zip_longest(*rows, fillvalue=""):
        dotted = [cell for cell in column if "." in cell and NUMBER.fullmatch(cell)]
        if dotted and all(re.fullmatch(r"[-+−]?[1-9]\d{0,2}\.\d{3}", cell) for cell in dotted):
            raise InputError(
                f"{dotted[0]!r} could have a decimal point or, beside decimal commas, a thousands "
                f"separator; for the second, {_choosing('decimal', ',')}"
            )


def _require_closed_quotes(frame: pd.DataFrame, delimiter: str) -> None:
    """A stray quotation mark makes one cell of all the lines up to the next."""
    whole_row = rf"\n(?:[^\n]*{re.escape(delimiter)}){{{max(frame.shape[1] - 1, 1)}}}"
    for _, column in frame.select_dtypes(exclude=["number", "bool"]).items():
        for row, cell in column.items():
            if isinstance(cell, str) and "\n" in cell and re.search(whole_row, cell):
                raise InputError(
                    f"a quotation mark in row {row + 1} opens a cell that swallows the rows "
                    "below it; remove the mark, or double it within a quoted cell"
                )


def _is_header(top: list[str], body: Rows) -> bool:
    if not body or (top[0] == "" and body[0][0] != ""):
        return True
    below = [[row[n] for row in body if n < len(row) and row[n]] for n in range(len(top))]
    words = [(cell, own) for cell, own in zip(top, below, strict=True) if _is_word(cell)]
    if words:
        heads_numbers = any(own and not any(map(_is_word, own)) for _, own in words)
        has_numbers = any(map(NUMBER.fullmatch, top))
        return heads_numbers or not (has_numbers or all(cell in own for cell, own in words))
    # pandas names the columns of an array 0, 1, ...
    if top != [str(n) for n in range(len(top))]:
        return False
    if not all(re.fullmatch(r"-?\d+", cell) for own in below for cell in own):
        return True
    if len(top) > 1 and any(n > max(map(int, own), default=0) + 1 for n, own in enumerate(below)):
        return True
    raise InputError(
        f"its first row, {', '.join(top[:6])}, could be the names that pandas gives to columns, or "
        f"a row of values; {_choosing('header', 'true')}, or else false"
    )


def _is_word(cell: str) -> bool:
    return bool(cell) and not NUMBER.fullmatch(cell)


def _named(
    frame: pd.DataFrame, names: list[str] | None, decimal: str | None, path: Path
) -> pd.DataFrame:
    columns: dict[str, pd.Series] = {}
    index = None
    for position, column in frame.items():
        name = names[position] if names else str(position)
        has_name = names is not None and not NO_NAME.fullmatch(name)
        if not has_name and column.isna().all():
            continue
        column = typed(column, name, decimal)
        is_leading = not columns and position < frame.shape[1] - 1
        if is_leading and _is_index(column, name if names else None):
            if has_name or names is None:
                log.warning(
                    "%s: column %r numbers the rows, so it is data only if named", path, name
                )
            index = (
                column.rename(name if has_name or names is None else "row")
                if index is None
                else index
            )
        elif name in columns:
            raise InputError(f"two columns are named {name!r}")
        else:
            columns[name] = column
    return pd.DataFrame(columns) if index is None else pd.DataFrame(columns).set_index(index)


def _is_index(column: pd.Series, name: str | None) -> bool:
    if name is not None and NO_NAME.fullmatch(name):
        return True
    if column.dtype.kind != "i" or not column.is_unique:
        return False
    if name is None:
        return column.iloc[0] in (0, 1) and bool((np.diff(column) == 1).all())
    return bool(INDEX_NAME.fullmatch(name))


def _choosing(key: str, value: str) -> str:
    return f'give `format: {{{key}: "{value}"}}` (`--format {key}={value}` to `disbench score`)'
