"""Which figures a sweep gets."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd
from safetensors.numpy import load_file

from ..core.errors import unknown
from ..core.files import digest
from ..leaderboard.tables import Tables
from ..store.records import Manifest
from ..store.store import Store
from . import charts, gallery
from .boards import Board, marked_name
from .names import method_names, score_names
from .settings import setting_text
from .style import drawn, method_colours

YARDSTICKS = "The dashed line is a perfect code's score, and the dotted one is that of noise."
STARS = "A star marks results that shipped with the benchmark, and come from another machine."


@dataclass(frozen=True)
class Figure:
    dataset: str
    name: str
    title: str
    caption: str
    draw: Callable[[], Any]
    is_listed: bool = True  # in the page's contents

    @property
    def stem(self) -> str:
        return f"{_slug(self.dataset)}-{_slug(self.name)}"


class DrawnOnDemand(Mapping[str, Any]):
    def __init__(self, wanted: list[Figure]) -> None:
        self.wanted = {figure.stem: figure for figure in wanted}

    def __getitem__(self, stem: str) -> Any:
        if stem not in self.wanted:
            raise KeyError(unknown("figure", stem, self.wanted))
        return drawn(self.wanted[stem].draw)

    def __iter__(self) -> Iterator[str]:
        return iter(self.wanted)

    def __len__(self) -> int:
        return len(self.wanted)

    def __repr__(self) -> str:
        return f"Figures: {', '.join(self.wanted)}"


def figures(board: Board, tables: Tables, store: Store) -> Iterator[Figure]:
    yield from _charts(board, tables)
    path = store.path(
        "datasets", board.manifest.dataset(board.dataset).yardstick_key, ".safetensors"
    )
    sheet = load_file(path) if path.exists() else {}
    if "sheet_png" in sheet:
        caption = "Along each row one factor changes, and the others stay as still as they can."
    else:
        caption = "The examples on their two main axes, coloured by each factor in turn."
    if sheet:
        yield Figure(
            board.dataset, "data", "The data", caption, partial(gallery.contact_sheet, sheet)
        )
    chosen = tables.chosen[tables.chosen["dataset"] == board.dataset]
    for row in board.rows:
        run = median_run(chosen[chosen["method"] == row["method"]], board.rank_by)
        if run is not None and not run["shipped"] and store.intact_run(run["run"], thorough=True):
            yield from _of_one_run(board, run, store, gallery.factor_names(sheet))


def median_run(runs: pd.DataFrame, score: str) -> Any:
    finished = runs[runs["status"] != "failed"].sort_values([score, "seed"])
    return finished.iloc[(len(finished) - 1) // 2] if len(finished) else None


def exhibits_of(store: Store, key: str, factors: list[str], colour: str) -> gallery.Exhibits:
    def group(prefix: str) -> gallery.Arrays:
        return {n.removeprefix(prefix): array for n, array in store.arrays(key, prefix).items()}

    run = store.run(key)
    steps = run.step if run else 0
    return gallery.Exhibits(group("exhibit/"), group("curve/"), factors, steps, colour)


def curve_figures(manifest: Manifest, curves: pd.DataFrame) -> Iterator[Figure]:
    """For the data sets on which some run is scored along its way, finished or not."""
    watched = {(s.dataset, s.method) for s in manifest.settings if s.train.get("score_every")}
    for dataset, own in curves.groupby("dataset", sort=False):
        own = own[[(dataset, method) in watched for method in own["method"]]]
        if scores := [name for name in manifest.scores if own[name].notna().any()]:
            yield Figure(
                dataset,
                "steps",
                "Scores against steps",
                "A line is the mean over the seeds of one setting, and the band runs from their "
                "lowest score to their highest.",
                partial(charts.scores_against_steps, own, scores, _look(manifest)),
            )


def all_figures(
    manifest: Manifest, shown: list[Board], tables: Tables, curves: pd.DataFrame, store: Store
) -> list[Figure]:
    of_boards = [figure for board in shown for figure in figures(board, tables, store)]
    return [*curve_figures(manifest, curves), *of_boards]


def _look(manifest: Manifest) -> charts.Look:
    return charts.Look(method_colours(manifest), method_names(manifest), score_names(manifest))


def _charts(board: Board, tables: Tables) -> Iterator[Figure]:
    look, score = _look(board.manifest), board.rank_by
    shipped = [row for row in board.rows if row["shipped"]]
    starred = {row["method"]: marked_name(look.methods[row["method"]], row) for row in shipped}
    look = replace(look, methods=look.methods | starred)

    def figure(name: str, title: str, caption: str, draw: Callable[[], Any]) -> Figure:
        return Figure(
            board.dataset, name, title, f"{caption} {STARS}" if shipped else caption, draw
        )

    rows, chosen, runs = (
        table[table["dataset"] == board.dataset]
        for table in (tables.leaderboard, tables.chosen, tables.runs)
    )
    runs = runs[runs["status"] != "failed"]
    scores = [name for name in board.scores if rows[name].notna().any()]
    if scores:
        yield figure(
            "scores",
            "Scores over seeds",
            "A dot is one seed, and a cross is a failed run. The bar is the mean, and the band is "
            f"its 95% t interval. {YARDSTICKS}",
            partial(charts.scores_over_seeds, chosen, rows, scores, look),
        )
        yield figure(
            "violins",
            "Distribution over seeds",
            "Each violin is a smoothed histogram of a method's seeds, from its lowest score to its "
            f"highest finite one. The bar is the median. {YARDSTICKS}",
            partial(charts.violins, chosen, rows, scores, look),
        )
    if score not in scores:
        return
    if swept := [(m, key) for m in runs["method"].unique() for key in board.keys[m]]:
        yield figure(
            "sensitivity",
            "Sensitivity to each hyperparameter",
            "A dot is one finished run. The line gives the mean at each value.",
            partial(charts.sensitivity, runs, swept, score, look),
        )
    yield figure(
        "trade_offs",
        "Score against reconstruction and time",
        "A mark is one finished run, of any setting. Runs that train together share their time.",
        partial(charts.trade_offs, runs, score, look),
    )
    if len(scores) > 1 and len(runs) > 2:
        yield Figure(
            board.dataset,
            "agreement",
            "Agreement between scores",
            "The Spearman correlation of each pair of scores, over all finished runs. At 1, the "
            "two put the runs in the same order.",
            partial(charts.metric_agreement, runs, scores, look),
        )


def _of_one_run(board: Board, run: Any, store: Store, factors: list[str]) -> Iterator[Figure]:
    method, score, figure = run["method"], board.rank_by, partial(Figure, board.dataset)
    shown = exhibits_of(store, run["run"], factors, method_colours(board.manifest)[method])
    setting = setting_text(json.loads(run["params"]), board.keys[method])
    which = f"This is seed {run['seed']}" + (f" with {setting}" if setting else "")
    if pd.notna(run[score]):
        which += f", the middle one by {score}, at {board.formats[score](run[score])}"
    title = str(method_names(board.manifest)[method])
    heading = title if title.lower() == method.lower() else f"{title} ({method})"
    has_pictures = "traversals_png" in shown.arrays
    if has_pictures:
        yield figure(
            f"traversals_{method}",
            heading,
            f"{which}. Each row moves one latent across its range while the others stay fixed, and "
            "names the factor that it shares most information with across the data. Below are "
            "examples and their reconstructions.",
            partial(gallery.picture_traversals, shown),
        )
    yield figure(
        f"method_{method}",
        f"{heading}: latents and losses" if has_pictures else heading,
        " ".join([f"{which}.", *(panel.meaning for panel in gallery.panels_of(shown))]),
        partial(gallery.run_gallery, shown),
        is_listed=not has_pictures,
    )


def _slug(text: str) -> str:
    """A file name. If anything had to change, a digest keeps unlike names apart."""
    slug = re.sub(r"[^a-z0-9_]+", "_", text.lower())[:60]
    return slug if slug == text else f"{slug.strip('_')}_{digest(text)[:6]}"
