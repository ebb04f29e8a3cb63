"""Tables as CSV and Markdown. Users' names stay text in both."""

import re

import pandas as pd

from .boards import Cell
from .names import Name
from .paper_table import PaperTable

FORMULA = re.compile(r"^(?=[=+\-@\t\r])")
MARKDOWN_SPECIAL = re.compile(r"([\\`*_\[\]<>|&$~#!])")


def to_csv(table: pd.DataFrame) -> bytes:
    """An apostrophe keeps a spreadsheet from running text that starts like a formula."""
    safe = table.rename(columns=lambda name: FORMULA.sub("'", name))
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].astype("str").str.replace(FORMULA, "'", regex=True)
    text = safe.to_csv(index=False, lineterminator="\n")
    # Excel reads UTF-8 only after a byte-order mark, which plain ASCII is better without.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def to_markdown(table: PaperTable) -> bytes:
    if not table.columns:
        return b"No run has finished.\n"
    header = ["Method"]
    for column in table.columns:
        dataset = f"{_escape(column.board.dataset)}: " if len(table.boards) > 1 else ""
        header.append(f"{dataset}{_name(table.score_names[column.score])} {column.arrow}".rstrip())
    rows = [
        [_name(table.method_names[method]), *(_cell(c.cell(method)) for c in table.columns)]
        for method in table.methods
    ]
    names = table.plain_names
    verdicts = [f"- {_escape(f'{b.dataset}: {b.verdict(names)}')}" for b in table.boards]
    parts = [_markdown(header, rows), _escape(table.caption(table.columns)), "\n".join(verdicts)]
    if settings := table.settings():
        used = [
            [_name(table.method_names[method]), _escape(dataset), _escape("; ".join(texts))]
            for method, dataset, texts in settings
        ]
        parts.append(_markdown(["Method", "Data set", "Settings used"], used))
    return ("\n\n".join(parts) + "\n").encode()


def _markdown(header: list[str], rows: list[list[str]]) -> str:
    return pd.DataFrame(rows, columns=header).to_markdown(index=False, disable_numparse=True)


def _escape(text: str) -> str:
    return MARKDOWN_SPECIAL.sub(r"\\\1", re.sub(r"\s+", " ", text))


def _name(name: Name) -> str:
    # A bar would end the table's cell, and a < could start a tag.
    symbols = {r"\|": r"\Vert ", "|": r"\vert ", "<": r"\lt ", ">": r"\gt "}

    def maths(part: str) -> str:
        for symbol, command in symbols.items():
            part = part.replace(symbol, command)
        return f"${' '.join(part.split())}$"

    return name.written(_escape, maths)


def _cell(cell: Cell) -> str:
    return f"**{cell.text}**" if cell.bold else cell.text
