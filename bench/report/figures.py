"""Which figures a sweep gets."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
from safetensors.numpy import load_file

from ..core.files import digest
from ..leaderboard.tables import Tables
from ..store.records import Manifest
from ..store.store import Store
from . import charts, gallery
from .exports import distinguishing_keys, number, setting_text
from .style import method_colours


@dataclass(frozen=True)
class Figure:
    dataset: str
    name: str
    title: str
    caption: str
    draw: Callable[[], Any]

    @property
    def stem(self) -> str:
        return f"{_slug(self.dataset)}-{_slug(self.name)}"


def figures(manifest: Manifest, tables: Tables, store: Store) -> Iterator[Figure]:
    colours, keys, score = method_colours(manifest), distinguishing_keys(manifest), manifest.rank_by
    for dataset, board in tables.leaderboard.groupby("dataset", sort=False):
        figure = partial(Figure, dataset)
        chosen = tables.chosen[tables.chosen["dataset"] == dataset]
        runs = tables.runs[(tables.runs["dataset"] == dataset) & (tables.runs["status"] == "ok")]
        scores = list(dict.fromkeys([score, *manifest.scores]))
        yield figure(
            "scores",
            "Scores over seeds",
            "A dot is a seed and a cross a failed run; controls are grey. The bar and band are the "
            "mean and its 95% interval. Dashed: a perfect code. Dotted: noise.",
            partial(charts.scores_over_seeds, chosen, board, scores, colours),
        )
        if swept := [(m, key) for m in runs["method"].unique() for key in keys[dataset, m]]:
            caption = "Every finished run, and the mean at each value."
            draw = partial(charts.sensitivity, runs, swept, score, colours)
            yield figure("sensitivity", "Sensitivity to each hyperparameter", caption, draw)
        if len(runs):
            caption = "Every finished run. Seconds are a run's share of its stack's time."
            draw = partial(charts.trade_offs, runs, score, colours)
            yield figure("trade_offs", "Score against reconstruction and time", caption, draw)
        if len(scores) > 1 and len(runs) > 2:
            draw = partial(charts.metric_agreement, runs, scores)
            yield figure(
                "agreement", "Agreement between metrics", "Spearman correlation over runs.", draw
            )
        path = store.path("datasets", manifest.dataset(dataset).yardstick_key, ".safetensors")
        sheet = load_file(path) if path.exists() else {}
        if sheet:
            caption = "Each factor in turn. Vectors are drawn on their principal plane."
            yield figure("data", "The data", caption, partial(gallery.contact_sheet, sheet))
        for method in board["method"]:
            run = median_run(chosen[chosen["method"] == method], score)
            if run is not None and store.intact_run(run["run"], thorough=True):
                setting = setting_text(run["params"], keys[dataset, method])
                arrays = store.arrays(run["run"], "exhibit/", "curve/")
                yield figure(
                    f"method_{method}",
                    method,
                    f"The median seed, {run['seed']}: {score} {number(run[score])}. {setting}",
                    partial(
                        gallery.run_gallery, arrays, gallery.factor_names(sheet), colours[method]
                    ),
                )


def median_run(runs: pd.DataFrame, score: str) -> Any:
    finished = runs[runs["status"] == "ok"].sort_values([score, "seed"])
    return finished.iloc[(len(finished) - 1) // 2] if len(finished) else None


def _slug(text: str) -> str:
    """A file name. If anything had to change, a digest keeps unlike names apart."""
    slug = re.sub(r"[^a-z0-9_]+", "_", text.lower())[:60]
    return slug if slug == text else f"{slug.strip('_')}_{digest(text)[:6]}"
