"""From the text in a table's cells to numbers, and telling rows of data from rows about them."""

import logging
import re
from pathlib import Path

import numpy as np
import pandas as pd

from ..core.errors import InputError

log = logging.getLogger("disbench")

NUMBER = re.compile(r"[-+−–]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?|[-+]?([nN]a[nN]|[iI]nf)")
SUMMARY_WORD = re.compile(
    r"(grand )?(totals?|sum|mean|average|avg|median|sd|std?\.? ?(dev)?|min|max|count)"
    r"[.:]?( \(.*\))?",
    re.IGNORECASE,
)
MOST_SUMMARY_ROWS = 8
MOST_UNLABELLED_ROWS = 3
FEWEST_SUMMED_ROWS = 8  # with fewer, a row may well be the sum of the others by chance


def typed(column: pd.Series, name: str, decimal: str | None = None) -> pd.Series:
    """Numbers, however they are spelt. Whole ones are integers: a spreadsheet saves 1.0 as 1."""
    if not pd.api.types.is_numeric_dtype(column):
        column = column.map(lambda cell: str(cell).strip(), na_action="ignore")
        text = column.astype(object).str.normalize("NFKC").str.replace("[−–]", "-", regex=True)
        text = text.str.replace(r"(?<=\d)[ '’](?=\d{3}\b)", "", regex=True)  # 1 234 and 1'234
        text = text.str.replace(r"^\((.*)\)$|^(.*)-$", r"-\1\2", regex=True)  # (1.5) and 1.5-
        if not text.dropna().str.fullmatch(NUMBER).all():
            return column
        has_decimal_comma = decimal == "," if decimal else _has_decimal_comma(text.dropna(), name)
        if has_decimal_comma:
            dotted = text[text.str.contains(".", regex=False, na=False)]
            if dotted.str.fullmatch(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?").all():
                text = text.str.replace(".", "", regex=False)
            text = text.str.replace(",", ".")
        try:
            column = text.str.replace(",", "").astype(float)
        except ValueError:  # dates and versions, such as 1.2.2024
            return column
    whole = column.dtype.kind == "f" and (column % 1 == 0).all() and column.abs().max() < 2**53
    return column.astype(np.int64) if whole else column


def _has_decimal_comma(text: pd.Series, name: str) -> bool:
    commas = text[text.str.contains(",")]
    if not commas.str.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?").all():
        return True
    if len(commas) and not text.str.contains(r"\.|,.*,").any():
        raise InputError(
            f"{commas.iloc[0]!r} in column {name!r} could have a decimal comma or a thousands "
            'separator; give `format: {decimal: ","}` or else `format: {decimal: "."}` '
            "(`--format decimal=,` to `disbench score`)"
        )
    return False


def without_summary_rows(
    frame: pd.DataFrame, names: list[str] | None, decimal: str | None, path: Path
) -> pd.DataFrame:
    """Leave out totals, means and repeated headers, and say so."""

    def left_out(rows: pd.Index, why: str) -> pd.DataFrame:
        numbers = ", ".join(str(row + 1) for row in rows[:MOST_SUMMARY_ROWS])
        log.warning("%s: row %s is left out, since it %s", path, numbers, why)
        return frame.drop(index=rows)

    texts = frame.select_dtypes(exclude=["number", "bool"])
    if names and texts.shape == frame.shape and (is_header := (frame == names).all(axis=1)).any():
        frame = left_out(frame.index[is_header], "repeats the header")
    for position in texts.columns.intersection(frame.columns[:1]):
        labels = frame[position].astype(object).fillna("").map(str).str.strip()
        is_lone = labels.str.fullmatch(SUMMARY_WORD) & ~labels.duplicated(keep=False)
        # Only at the foot or the head of the table, since "max" may be somebody's name.
        at_an_end = is_lone[::-1].cummin()[::-1] | is_lone.cummin()
        if (is_summary := at_an_end | labels.str.fullmatch(r"(?i)sub-?total\b.*")).any():
            named = " or ".join(map(repr, labels[is_summary].unique()[:MOST_SUMMARY_ROWS]))
            frame = left_out(frame.index[is_summary], f"is labelled {named}")
    # A note fills only the first cell of its row.
    is_note = frame.iloc[:, 1:].isna().all(axis=1)[::-1].cummin()[::-1]
    notes = [cell for cell in frame.iloc[:, 0][is_note] if not NUMBER.fullmatch(str(cell))]
    if frame.shape[1] > 1 and 0 < is_note.sum() == len(notes) <= MOST_SUMMARY_ROWS:
        frame = left_out(frame.index[is_note], f"is a note below the table, {notes[0][:40]!r}")
    if _summary_in_last_row(frame.iloc[::-1], decimal) == "sums":
        frame = left_out(frame.index[:1], "holds the sums of the rows below it")
    for count in range(1, MOST_UNLABELLED_ROWS + 1):
        if what := _summary_in_last_row(frame.iloc[: len(frame) - count + 1], decimal):
            return left_out(frame.index[-count:], f"holds the {what} of the rows above it")
    return frame


def _summary_in_last_row(frame: pd.DataFrame, decimal: str | None) -> str:
    """Whether its numbers are their columns' "sums", their "means", or neither."""
    if len(frame) <= FEWEST_SUMMED_ROWS:
        return ""
    are_sums, are_means, stands_out, has_new_label = [], [], False, False
    for position, column in frame.items():
        last = column.iloc[-1]
        if pd.isna(last) or not NUMBER.fullmatch(str(last).strip()):
            above = column.iloc[:-1]
            has_new_label |= above.notna().all() and not above.is_unique and last not in set(above)
            continue
        numbers = typed(column, str(position), decimal)
        if numbers.dtype.kind in "if" and (numbers != 0).sum() > FEWEST_SUMMED_ROWS:
            above, last = numbers.iloc[:-1], numbers.iloc[-1]
            are_sums.append(np.isclose(above.sum(), last, rtol=1e-3))
            are_means.append(np.isclose(above.mean(), last, rtol=1e-3))
            # Such as 2.61 below whole numbers. The centre of a grid of them ends in .5 or .0.
            has_new_label |= bool((above % 1 == 0).all() and last % 0.5)
            stands_out |= abs(last) > above.abs().max()
            if not (all(are_sums) or all(are_means)):
                return ""
    if stands_out and all(are_sums):
        return "sums"
    # A real row may well lie at the centre of a grid, but it would have a label like the others'.
    return "means" if has_new_label and len(are_means) > 1 and all(are_means) else ""
