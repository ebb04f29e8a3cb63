"""More on the benchmark `pictures`: python studies/pictures.py [OUT...]

It prints the shipped DCI and MIG, for docs/benchmarks.md. Given the output folders of sweeps that
retrained some baselines, it draws their traversals for the README instead.
"""

import sys
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from paper import ROOT, exhibits_in

import disbench
from benchmarks import by_method, shipped, show, with_spread
from disbench.bench.report import gallery
from disbench.bench.report.names import method_names
from disbench.bench.report.style import panels, render

SCORES = {"dci_disentanglement": "DCI", "mig": "MIG"}
PANEL_HEIGHT, PANEL_WIDTH = 3.1, 3.9  # inches


def other_scores(results: disbench.Results) -> pd.DataFrame:
    board, rank_by = results.leaderboard, results.manifest.rank_by
    tables = [
        by_method(board, with_spread(board, score, 2), rank_by).add_prefix(f"{title} on ")
        for score, title in SCORES.items()
    ]
    return pd.concat(tables, axis=1)


def traversals(sweeps: list[disbench.Results]) -> list[Axes]:
    """Of the median seed of each method that was trained, on each data set."""
    trained = [
        (results, row.dataset, row.method)
        for results in sweeps
        for row in results.leaderboard.itertuples()
        if not row.shipped
    ]
    axes = panels(len(trained), PANEL_HEIGHT, 2, 2 * PANEL_WIDTH)
    for ax, (results, dataset, method) in zip(axes, trained, strict=True):
        shown = exhibits_in(results, dataset, method)
        title = f"{method_names(results.manifest)[method]} on {dataset}"
        gallery.picture(ax, shown.arrays["traversals_png"], shown.holdings(), title)
    return axes


if __name__ == "__main__":
    if folders := sys.argv[1:]:
        opened = [disbench.open_results(Path(folder)) for folder in folders]
        (ROOT / "docs/figures/traversals.png").write_bytes(render(partial(traversals, opened))[1])
    else:
        show("pictures", other_scores(shipped("pictures")))
