"""The leaderboard in a terminal."""

from collections.abc import Sequence

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..store.records import Manifest
from . import exports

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


def print_leaderboard(
    console: Console, manifest: Manifest, leaderboard: pd.DataFrame, runs: pd.DataFrame
) -> None:
    boards = exports.boards(manifest, leaderboard)
    for board in boards:
        console.print(Text(f"\n{board.title}", "bold"))
        rows = [
            [Text(cell, "bold" if wins else "") for cell in row]
            for row, wins in zip(board.rows, board.winners, strict=True)
        ]
        print_table(console, board.header, rows)
    for note in dict.fromkeys(board.note for board in boards):
        console.print(Text(f"\n{note}"))
    failed = runs[runs["status"] == "failed"]
    if len(failed):
        console.print(
            f"\n{len(failed)} of {len(runs)} runs failed, and will be tried again next time:"
        )
        for (method, error), count in (
            failed.value_counts(["method", "error"]).head(MOST_ERRORS).items()
        ):
            console.print(Text(f"  {count} x {method}: {error}"), soft_wrap=True)
