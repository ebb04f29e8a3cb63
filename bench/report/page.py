"""report.html."""

import base64
import json
import math
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from ..leaderboard.tables import Tables
from ..store.records import DatasetInfo, Manifest
from .boards import (
    TEST,
    Board,
    Cell,
    Table,
    counted,
    listed,
    marks,
    overall_board,
    seeds_cell,
    unfinished_runs,
    verdict,
)
from .figures import Figure
from .names import method_names
from .numbers import Format, dagger
from .settings import setting_text
from .style import method_colours

MOST_ROWS = 500  # of one table; the CSV files have them all


def render_page(
    manifest: Manifest,
    tables: Tables,
    boards: list[Board],
    figures: list[tuple[Figure, bytes]],
    resolved: str,
) -> bytes:
    encoded = [(figure, base64.b64encode(png).decode()) for figure, png in figures]
    sections = [
        {
            "board": board,
            "data": _about_data(manifest.dataset(board.dataset)),
            "details": {
                "Intervals and worst seeds": _intervals(board),
                "Every pair of methods": _pairs(board, tables.pairs),
                "Every setting": _settings(board, tables.settings),
            },
            "figures": [pair for pair in encoded if pair[0].dataset == board.dataset],
        }
        for board in boards
    ]
    has_overall = len(boards) > 1 and len(tables.overall) > 0
    faults = tables.runs[tables.runs["error"] != ""]
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    page = templates.get_template("report.html.jinja").render(
        manifest=manifest,
        sections=sections,
        overall=overall_board(manifest, tables.overall, tables.leaderboard)
        if has_overall
        else None,
        overall_verdict=verdict(tables.overall.to_dict("records"), {}) if has_overall else "",
        renamed=_renamed(manifest),
        colours=method_colours(manifest),
        planned=sum(len(s.seeds) for s in manifest.settings)
        + sum(manifest.awaited_runs().values()),
        done=len(tables.runs),
        failed=int((faults["status"] == "failed").sum()),
        unscored=int((faults["status"] != "failed").sum()),
        failures=_failures(faults),
        unfinished=unfinished_runs(tables.unfinished),
        # Those of data sets on which no run has finished yet.
        early_figures=[
            pair for pair in encoded if pair[0].dataset not in {b.dataset for b in boards}
        ],
        resolved=resolved,
        counted=counted,
        isnan=math.isnan,
    )
    return page.encode()


def _renamed(manifest: Manifest) -> str:
    """A key to the titles, which the figures use and the tables do not."""
    titles = {label: str(name) for label, name in method_names(manifest).items()}
    unlike = [
        f"{label} is “{title}”" for label, title in titles.items() if title.lower() != label.lower()
    ]
    return f"In the figures, {listed(unlike)}." if unlike else ""


def _about_data(info: DatasetInfo) -> str:
    if len(info.shape) == 1:
        example = f"a vector of {counted(info.shape[0], 'number')}"
    else:
        channels, height, width = info.shape
        kind = {1: "grey", 3: "colour"}.get(channels, f"{channels}-channel")
        example = f"a {kind} picture of {width} × {height} pixels"
    rows = (
        f"Methods train on {info.training_rows:,} examples and are scored on {info.scored_rows:,}"
    )
    factors = f", against {listed(info.factors)}" if info.factors else ""
    return f"Each example is {example}. {rows}{factors}."


def _table(header: list[str], rows: list[list[Cell]], *notes: str) -> Table:
    cut = [f"These are the first {MOST_ROWS} of {len(rows):,} rows. The CSV files hold them all."]
    return Table(header, rows[:MOST_ROWS], [*notes, *(cut if len(rows) > MOST_ROWS else [])])


def _intervals(board: Board) -> Table:
    rows = [
        [
            Cell(row["method"] + marks(row)),
            Cell(score),
            Cell(form(row[score]) + dagger(row, score), row[score]),
            Cell(form.interval(row, score), row[f"{score}_low"]),
            Cell(form(row[f"{score}_worst"]), row[f"{score}_worst"]),
        ]
        for score, form in board.formats.items()
        for row in board.rows
    ]
    note = (
        "Each interval is the 95% t interval of that method's own runs, within the score's bounds."
    )
    return _table(["method", "score", "mean", "95% t interval", "worst seed"], rows, note)


def _pairs(board: Board, pairs: pd.DataFrame) -> Table:
    position = {row["method"]: number for number, row in enumerate(board.rows)}
    rows = [
        [
            Cell(pair["method"]),
            Cell(pair["other"]),
            Cell(board.formats[board.rank_by](pair["difference"]), pair["difference"]),
            Cell(f"{pair['chance_of_beating']:.0%}", pair["chance_of_beating"]),
            Cell(f"{pair['p_value']:.2g}", pair["p_value"]),
            Cell(pair["verdict"]),
        ]
        for pair in _records(pairs, board)
        if position[pair["method"]] < position[pair["other"]]
    ]
    note = (
        f"The difference is that of the means of {board.rank_by}. The next column says how often "
        f"one run of the first method beats one of the second. The verdict is from {TEST}."
    )
    header = ["method", "against", "difference", "runs won", "corrected p", "verdict"]
    return _table(header, rows, note)


def _settings(board: Board, settings: pd.DataFrame) -> Table:
    own = settings[settings["dataset"] == board.dataset]
    formats = {score: Format.of(own, score) for score in board.scores}
    rows = [
        [
            Cell(row["method"]),
            Cell(setting_text(json.loads(row["params"]), board.keys[row["method"]])),
            Cell("search" if row["search"] else "reported"),
            seeds_cell(row),
            *(Cell(form.marked(row, score), row[score]) for score, form in formats.items()),
        ]
        for row in _records(settings, board)
    ]
    note = "Scores are the mean ± standard deviation over a setting's seeds."
    return _table(["method", "setting", "kind of seed", "seeds", *formats], rows, note)


def _failures(runs: pd.DataFrame) -> Table:
    header = ["method", "dataset", "params", "seed", "error"]
    return _table(header, [[Cell(str(value)) for value in row] for row in runs[header].to_numpy()])


def _records(table: pd.DataFrame, board: Board) -> list[dict[str, Any]]:
    return table[table["dataset"] == board.dataset].to_dict("records")
