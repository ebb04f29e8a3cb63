"""report.html."""

import base64
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from ..leaderboard.statistics import ALPHA, lucky_split
from ..leaderboard.tables import Tables
from ..store.records import Manifest
from . import exports
from .style import method_colours

MOST_ROWS = 500  # of settings for a data set, or of failures; the CSV files have them all


def verdict(manifest: Manifest, tables: Tables, dataset: str) -> tuple[str, str]:
    """Who won, and then by how much and how surely."""
    score = manifest.rank_by
    board = tables.leaderboard[tables.leaderboard["dataset"] == dataset].dropna(subset=score)
    if board.empty:
        return "No run finished", ""
    leader, *others = board.to_dict("records")
    lead = f"{leader['method']} scores {exports.with_interval(leader, score)}"
    if not others:
        return f"{leader['method']} is the only method with results", f"{lead}."
    pairs = tables.pairs[
        (tables.pairs["dataset"] == dataset) & (tables.pairs["method"] == leader["method"])
    ]
    pairs = pairs.set_index("other")
    pair = pairs.loc[pairs["difference"].abs().idxmin()]
    detail = (
        f"{lead}, {abs(pair['difference']):.2g} from {pair.name}. One of its runs beats one of "
        f"{pair.name}'s {pair['chance_of_beating']:.0%} of the time "
        f"(corrected p = {pair['p_value']:.2g})."
    )
    tied = [row["method"] for row in others if pairs.loc[row["method"], "verdict"] == "tie"]
    if not tied:
        return f"{leader['method']} wins", detail
    needed = next(seeds for seeds in range(2, 64) if lucky_split(len(board), seeds) < ALPHA)
    if board["n_runs"].max() < needed:
        return (
            "Too few seeds to tell",
            f"{detail} Separating {len(board)} methods takes at least {needed} seeds.",
        )
    return f"No clear winner: {leader['method']} is tied with {', '.join(tied)}", detail


def render_page(
    manifest: Manifest, tables: Tables, figures: list[tuple[Any, bytes]], resolved: str
) -> bytes:
    boards = exports.boards(manifest, tables.leaderboard, every_interval=True)
    keys = exports.distinguishing_keys(manifest)
    sections = [
        {
            "board": board,
            "info": manifest.dataset(board.title),
            "verdict": verdict(manifest, tables, board.title),
            "pairs": _pairs(tables, board.title),
            "settings": _settings(manifest, tables, board.title, keys),
            "figures": [
                (f, base64.b64encode(png).decode())
                for f, png in figures
                if f.dataset == board.title
            ],
        }
        for board in boards
    ]
    failed = tables.runs[tables.runs["status"] == "failed"]
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    page = templates.get_template("report.html.jinja").render(
        manifest=manifest,
        sections=sections,
        overall=exports.overall_board(tables.overall)
        if len(boards) > 1 and len(tables.overall)
        else None,
        colours=method_colours(manifest),
        planned=sum(len(setting.seeds) for setting in manifest.settings),
        done=len(tables.runs),
        failed=len(failed),
        failures=_table(failed[["dataset", "method", "params", "seed", "error"]].astype(str)),
        resolved=resolved,
    )
    return page.encode()


def _table(frame: pd.DataFrame) -> exports.Board:
    rows = frame.head(MOST_ROWS).to_numpy().tolist()
    note = ""
    if len(frame) > MOST_ROWS:
        note = f"The first {MOST_ROWS} of {len(frame)} rows; the CSV files hold all."
    return exports.Board("", note, list(frame.columns), rows, [False] * len(rows), ())


def _pairs(tables: Tables, dataset: str) -> exports.Board:
    pairs = tables.pairs[tables.pairs["dataset"] == dataset].drop(columns="dataset")
    pairs = pairs[pairs["chance_of_beating"] >= 0.5]
    formats = {"difference": "{:+.3f}", "chance_of_beating": "{:.0%}", "p_value": "{:.2g}"}
    return _table(pairs.assign(**{name: pairs[name].map(f.format) for name, f in formats.items()}))


def _settings(
    manifest: Manifest, tables: Tables, dataset: str, keys: dict[tuple[str, str], list[str]]
) -> exports.Board:
    rows = [
        {
            "method": row["method"],
            "setting": exports.setting_text(row["params"], keys[dataset, row["method"]]),
            "runs": str(row["n_runs"]),
            "failed": str(row["n_failed"]),
            **{score: exports.with_interval(row, score) for score in manifest.scores},
        }
        for row in tables.settings[tables.settings["dataset"] == dataset].to_dict("records")
    ]
    return _table(pd.DataFrame(rows))
