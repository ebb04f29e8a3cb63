"""The leaderboard as text: CSV, LaTeX and Markdown. Users' names stay text in each."""

import json
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pylatexenc.latexencode import unicode_to_latex

from ..leaderboard.tables import ONLY_SETTING
from ..store.records import Manifest

FORMULA = re.compile(r"^(?=[=+\-@\t\r])")
MARKDOWN_SPECIAL = re.compile(r"([\\`*_\[\]<>|&$~#!])")
MISSING = "–"


@dataclass(frozen=True)
class Board:
    """One table for people. Its winners are the rows of rank 1."""

    title: str
    note: str
    header: list[str]
    rows: list[list[str]]
    winners: list[bool]
    bold: tuple[int, ...]  # the columns to emphasise in a winner's row


def to_csv(table: pd.DataFrame) -> bytes:
    """An apostrophe keeps a spreadsheet from running text that starts like a formula."""
    safe = table.rename(columns=lambda name: FORMULA.sub("'", name))
    for name in safe.select_dtypes(exclude="number"):
        safe[name] = safe[name].astype("str").str.replace(FORMULA, "'", regex=True)
    text = safe.to_csv(index=False, lineterminator="\n")
    # Excel reads UTF-8 only after a byte-order mark, which plain ASCII is better without.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def number(value: float) -> str:
    if np.isnan(value):
        return MISSING
    return f"{value:.3f}" if abs(value) < 10 else f"{value:.1f}"


def with_interval(row: Any, score: str) -> str:
    low, high = row[f"{score}_low"], row[f"{score}_high"]
    return number(row[score]) + ("" if np.isnan(low) else f" [{number(low)}, {number(high)}]")


def setting_text(params: str, keys: list[str]) -> str:
    values = json.loads(params)
    return ", ".join(f"{key}={values[key]}" for key in keys if key in values)


def distinguishing_keys(manifest: Manifest) -> dict[tuple[str, str], list[str]]:
    """For each data set and method, the keys that its settings differ in."""
    seen: dict[tuple[str, str], dict[str, set[str]]] = {}
    for setting in manifest.settings:
        values = seen.setdefault((setting.dataset, setting.method), {})
        for key, value in (setting.train | setting.options).items():
            values.setdefault(key, set()).add(repr(value))
    return {cell: [k for k, v in values.items() if len(v) > 1] for cell, values in seen.items()}


def boards(
    manifest: Manifest, leaderboard: pd.DataFrame, every_interval: bool = False
) -> list[Board]:
    keys, rank_by = distinguishing_keys(manifest), manifest.rank_by
    others = [score for score in manifest.scores if score != rank_by]
    header = ["rank", "method", rank_by, *others, "runs", "settings", "seconds", "chosen"]
    found = []
    for dataset, table in leaderboard.groupby("dataset", sort=False):
        records = table.to_dict("records")
        rows = [
            [
                str(row["rank"]),
                row["method"],
                with_interval(row, rank_by),
                *(with_interval(row, s) if every_interval else number(row[s]) for s in others),
                str(row["n_runs"]) + (f" ({row['n_failed']} failed)" if row["n_failed"] else ""),
                str(row["n_settings"]),
                f"{row['seconds']:.1f}",
                setting_text(row["params"], keys[dataset, row["method"]]),
            ]
            for row in records
        ]
        winners = [row["rank"] == 1 and not np.isnan(row[rank_by]) for row in records]
        for level in ("ceiling", "chance"):
            values = [records[0].get(f"{score}_{level}", np.nan) for score in (rank_by, *others)]
            if not np.isnan(values).all():
                rows.append(["", f"({level})", *map(number, values), "", "", "", ""])
                winners.append(False)
        width = None if any(row[-1] for row in rows) else -1
        note = _note(manifest, table)
        found.append(
            Board(dataset, note, header[:width], [r[:width] for r in rows], winners, (1, 2))
        )
    return found


def overall_board(overall: pd.DataFrame) -> Board:
    rows = [
        [
            str(row["rank"]),
            row["method"],
            with_interval(row, "percentile"),
            f"{row['mean_rank']:.1f}",
        ]
        for row in overall.to_dict("records")
    ]
    note = "A run's percentile among its data set's runs, averaged over data sets."
    header = ["rank", "method", "percentile", "mean rank"]
    return Board("All data sets", note, header, rows, list(overall["rank"] == 1), (1, 2))


def _note(manifest: Manifest, table: pd.DataFrame) -> str:
    direction = "lower" if manifest.scores[manifest.rank_by].lower_is_better else "higher"
    parts = [f"Ranked by {manifest.rank_by} ({direction} is better)."]
    if table["n_runs"].max() > 1:
        parts.append("Means over seeds with 95% intervals; bold methods tie for first.")
    else:
        parts.append("One seed gives no interval and separates no methods.")
    if rules := [
        rule.replace("_", " ") for rule in table["selection"].unique() if rule != ONLY_SETTING
    ]:
        parts.append(f"Settings chosen by: {', '.join(rules)}.")
    if table["n_failed"].any():
        parts.append("A failed run counts as the worst score.")
    return " ".join(parts)


def to_markdown(all_boards: list[Board]) -> bytes:
    def escape(text: str) -> str:
        return MARKDOWN_SPECIAL.sub(r"\\\1", " ".join(text.split()))

    lines = []
    for board in all_boards:
        rows = [list(map(escape, board.header)), ["---"] * len(board.header)]
        rows += _cells(board, escape, "**{}**")
        lines += [f"## {escape(board.title)}", "", *(f"| {' | '.join(row)} |" for row in rows)]
        lines += ["", escape(board.note), ""]
    return "\n".join(lines).encode()


def to_latex(all_boards: list[Board]) -> bytes:
    def escape(text: str) -> str:
        latex = unicode_to_latex(" ".join(text.split()), unknown_char_warning=False)
        return latex.replace("|", r"\textbar{}")

    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    for board in all_boards:
        header, *rows = (
            " & ".join(row) + r" \\"
            for row in [map(escape, board.header), *_cells(board, escape, r"\textbf{{{}}}")]
        )
        lines += [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{escape(board.title)}. {escape(board.note)}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{rl{'r' * (len(board.header) - 2)}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}}",
            "\\end{table}\n",
        ]
    return "\n".join(lines).encode()


def _cells(board: Board, escape: Any, bold: str) -> list[list[str]]:
    return [
        [
            bold.format(escape(cell)) if wins and n in board.bold else escape(cell)
            for n, cell in enumerate(row)
        ]
        for row, wins in zip(board.rows, board.winners, strict=True)
    ]
