"""The leaderboard in a terminal."""

from collections.abc import Sequence

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..leaderboard.tables import Tables
from ..store.records import Manifest
from .boards import Cell, boards, unfinished_runs

MOST_ERRORS = 5
WIDE = 10_000


def print_table(
    console: Console, header: Sequence[str], rows: Sequence[Sequence[str | Text]]
) -> None:
    """Never narrowed to the terminal: a cut number is worse than a wrapped line."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in header:
        table.add_column(Text(name))
    for row in rows:
        table.add_row(*(Text(cell) if isinstance(cell, str) else cell for cell in row))
    table.width = console.measure(table, options=console.options.update_width(WIDE)).maximum
    console.print(table, crop=False, width=WIDE)


def print_leaderboard(console: Console, manifest: Manifest, tables: Tables) -> None:
    notes, runs = [], tables.runs
    for board in boards(manifest.with_baselines(), tables.leaderboard):
        table = board.table()
        console.print(Text(f"\n{board.dataset}", "bold"))
        rows = table.rows + table.footer
        print_table(console, table.header, [[_styled(cell) for cell in row] for row in rows])
        console.print(Text(board.verdict()), soft_wrap=True)
        notes += table.notes
    console.print(Text("\n" + " ".join(dict.fromkeys(notes))))
    if count := len(tables.unfinished):
        table = unfinished_runs(tables.unfinished)
        console.print(Text(f"\n{count} of {count + len(runs)} runs are unfinished", "bold"))
        print_table(console, table.header, [[_styled(cell) for cell in row] for row in table.rows])
    runs = runs[~runs["shipped"]]
    has_failed = runs["status"] == "failed"
    _print_errors(console, runs[has_failed], f"of {len(runs)} runs failed")
    _print_errors(console, runs[~has_failed & (runs["error"] != "")], "runs lack a score")


def _styled(cell: Cell) -> Text:
    return Text(cell.text, "bold" if cell.bold else "")


def _print_errors(console: Console, runs: pd.DataFrame, what: str) -> None:
    if runs.empty:
        return
    console.print(f"\n{len(runs)} {what}, and will be tried again next time:")
    for (method, error), count in runs.value_counts(["method", "error"]).head(MOST_ERRORS).items():
        console.print(Text(f"  {count} x {method}: {error}"), soft_wrap=True)
