"""The paper's table in LaTeX. It is cut into parts that fit a page, and never shrunk."""

import re
from collections.abc import Iterator
from itertools import groupby

import pandas as pd
from anyascii import anyascii

from .boards import Cell
from .latex_text import escape, lines_of, paragraph, width
from .names import Name
from .paper_table import Column, PaperTable

# In points. The text of a 10 pt article is 345 wide, and the table is set at 9 points.
PAGE_WIDTH, COLUMN_GAP, MOST_NAME_WIDTH, LONGEST_WORD = 345, 8, 95, 85
MOST_LINES = 34  # of a table, which leaves room for its caption on the page
HEADING_LINES = 5
MOST_WAITING = 10  # LaTeX holds only so many tables while it looks for a place for them


def to_latex(table: PaperTable) -> bytes:
    label = "tab:" + re.sub(r"[^a-z0-9]+", "-", anyascii(table.manifest.name).lower()).strip("-")
    floats = []
    for number, (tabulars, columns) in enumerate(_pages(table), 1):
        own_label = label if number == 1 else f"{label}-{number}"
        floats.append(_float(tabulars, table.caption(columns), own_label))
    for number, tabular in enumerate(_settings(table), 1):
        caption = "The settings behind the scores, where a method had several to choose from."
        suffix = "" if number == 1 else f"-{number}"
        floats.append(_float([tabular], caption, f"{label}-settings{suffix}"))
    lines = [r"% Needs \usepackage{booktabs}. Maths in a title may need amsmath and amssymb."]
    for number, text in enumerate(floats, 1):
        lines += [text, r"\clearpage"] if number % MOST_WAITING == 0 else [text]
    return "\n".join(lines).encode()


def _pages(table: PaperTable) -> list[tuple[list[str], list[Column]]]:
    """For each float, its tabulars and their columns."""
    names = {m: lines_of(table.method_names[m], MOST_NAME_WIDTH) for m in table.methods}
    widest = max((width(str(table.method_names[m])) for m in table.methods), default=0)
    room = PAGE_WIDTH - COLUMN_GAP - min(max(widest, width("Method")), MOST_NAME_WIDTH)
    pages: list[tuple[list[str], list[Column]]] = []
    used = MOST_LINES
    for columns in _column_groups(table, room):
        for rows in _row_groups([len(names[method]) for method in table.methods]):
            methods = table.methods[rows]
            height = HEADING_LINES + sum(len(names[method]) for method in methods)
            if used + height > MOST_LINES:
                pages.append(([], []))
                used = 0
            pages[-1][0].append(_tabular(table, columns, {m: names[m] for m in methods}))
            pages[-1][1].extend(columns)
            used += height
    return pages


def _column_groups(table: PaperTable, room: float) -> list[list[Column]]:
    """A data set's columns stay together where they can."""
    groups: list[list[Column]] = []
    left = 0.0
    for _, found in groupby(table.columns, lambda column: column.board):
        columns = list(found)
        widths = [_column_width(table, column) + COLUMN_GAP for column in columns]
        if sum(widths) > left:
            left = 0
        for column, needed in zip(columns, widths, strict=True):
            if needed > left:
                groups.append([])
                left = room
            groups[-1].append(column)
            left -= needed
    return groups


def _row_groups(heights: list[int]) -> Iterator[slice]:
    start = used = 0
    for number, height in enumerate(heights):
        if used and used + height > MOST_LINES - HEADING_LINES:
            yield slice(start, number)
            start, used = number, 0
        used += height
    if heights:
        yield slice(start, None)


def _column_width(table: PaperTable, column: Column) -> float:
    bold_growth = 1.15
    cells = [width(c.text) * (bold_growth if c.bold else 1) for c in column.cells.values()]
    words = f"{column.board.dataset} {_heading(table, column)}".split()
    return max(*cells, min(max(map(width, words)), LONGEST_WORD))


def _heading(table: PaperTable, column: Column) -> Name:
    return table.score_names[column.score].then(column.arrow)


def _tabular(table: PaperTable, columns: list[Column], names: dict[str, list[str]]) -> str:
    headings, rules = [("", "Method")], ""
    for board, found in groupby(columns, lambda column: column.board):
        widths = [(column, _column_width(table, column)) for column in found]
        span = sum(own + COLUMN_GAP for _, own in widths) - COLUMN_GAP
        dataset = _stacked(lines_of(Name((board.dataset,)), span))
        if dataset == headings[-1][0]:
            dataset += "{}"  # or pandas would merge two data sets whose names come out alike
        rules += rf"\cmidrule(lr){{{len(headings) + 1}-{len(headings) + len(widths)}}}"
        headings += [(dataset, _stacked(lines_of(_heading(table, c), own))) for c, own in widths]
    rows = [
        [_stacked(lines, "l"), *(_cell(column.cell(method)) for column in columns)]
        for method, lines in names.items()
    ]
    frame = pd.DataFrame(rows, columns=pd.MultiIndex.from_tuples(headings))
    text = _exported(frame, "l" + "c" * len(columns))
    return text.replace("\nMethod &", f"\n{rules}\nMethod &", 1)


def _settings(table: PaperTable) -> Iterator[str]:
    name_width, dataset_width = MOST_NAME_WIDTH, 70
    rest = PAGE_WIDTH - 3 * COLUMN_GAP - name_width - dataset_width
    rows = [
        [
            lines_of(table.method_names[method], name_width),
            lines_of(Name((dataset,)), dataset_width),
            [line for setting in used for line in lines_of(Name((setting,)), rest)],
        ]
        for method, dataset, used in table.settings()
    ]
    for part in _row_groups([max(map(len, row)) for row in rows]):
        cells = [[_stacked(lines, "l") for lines in row] for row in rows[part]]
        yield _exported(pd.DataFrame(cells, columns=["Method", "Data set", "Settings used"]), "lll")


def _exported(frame: pd.DataFrame, columns: str) -> str:
    return frame.style.hide().to_latex(column_format=columns, hrules=True, multicol_align="c")


def _cell(cell: Cell) -> str:
    text = escape(cell.text.replace("-", "−"))
    return rf"\textbf{{{text}}}" if cell.bold else text


def _stacked(lines: list[str], side: str = "c") -> str:
    if len(lines) < 2:
        return "".join(lines)
    anchor = "t" if side == "l" else "b"
    return (
        rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"
    )


def _float(tabulars: list[str], caption: str, label: str) -> str:
    return "\n".join(
        [
            r"\begin{table}[tp]",
            r"\centering",
            rf"\caption{{{paragraph(caption)}}}",
            rf"\label{{{label}}}",
            r"\smallskip\small",
            rf"\setlength{{\tabcolsep}}{{{COLUMN_GAP / 2:g}pt}}",
            "\\par\\medskip\n".join(tabulars) + r"\end{table}",
            "",
        ]
    )
