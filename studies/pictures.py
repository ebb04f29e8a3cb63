"""More on the benchmark `pictures`: python studies/pictures.py [OUT...]

It prints the shipped DCI and MIG, the studies of `gdrae_plus` and the renderers' own structure.
Given the output folders of sweeps that retrained some baselines, it draws their traversals for the
README instead.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from paper import ROOT, exhibits_in, reference

import disbench
from benchmarks import by_method, shipped, show, with_spread
from disbench.bench.data.opened import DataSpec, OpenDataset
from disbench.bench.plugins.finding import find
from disbench.bench.report import gallery
from disbench.bench.report.names import method_names
from disbench.bench.report.style import panels, render

SCORES = {"dci_disentanglement": "DCI", "mig": "MIG"}
STUDY_DIGITS = {"identifiability": 2, "dci_disentanglement": 2, "mig": 2, "active_latents": 1}
PANEL_HEIGHT, PANEL_WIDTH = 3.1, 3.9  # inches


def other_scores(results: disbench.Results) -> pd.DataFrame:
    board, rank_by = results.leaderboard, results.manifest.rank_by
    tables = [
        by_method(board, with_spread(board, score, 2), rank_by).add_prefix(f"{title} on ")
        for score, title in SCORES.items()
    ]
    return pd.concat(tables, axis=1)


def over_seeds(study: str) -> pd.DataFrame:
    runs = reference(f"{study}_runs").groupby(["dataset", "method"], sort=False)
    means, spreads = runs[list(STUDY_DIGITS)].mean(), runs[list(STUDY_DIGITS)].std()
    both = means.join(spreads, rsuffix="_sd")
    cells = {score: with_spread(both, score, digits) for score, digits in STUDY_DIGITS.items()}
    return pd.DataFrame({"seeds": runs.size(), **cells})


def true_structure(name: str) -> None:
    """Proposition 2's conditions on the renderer itself, with steps along its grid as columns."""
    data = OpenDataset(DataSpec(find("datasets", name), {"size": 32}))
    sizes = [factor.size for factor in data.all_factors]
    moving = [n for n, factor in enumerate(data.all_factors) if factor.kind != "categorical"]
    starts = np.random.default_rng(0).integers(
        0, np.subtract(sizes, np.isin(range(len(sizes)), moving)), (2000, len(sizes))
    )

    def pictures(values: np.ndarray) -> np.ndarray:
        return data.observe(np.ravel_multi_index(values.T, sizes)).flatten(1).numpy()

    columns = np.stack(
        [pictures(starts + np.eye(len(sizes), dtype=int)[n]) - pictures(starts) for n in moving], 1
    )
    lengths, pairs = np.linalg.norm(columns, axis=2), ~np.eye(len(moving), dtype=bool)
    cosine = (
        np.abs(columns @ columns.swapaxes(1, 2))[:, pairs].sum()
        / (lengths[:, :, None] * lengths[:, None])[:, pairs].sum()
    )
    within = [
        pd.Series(lengths[:, j]).groupby(starts[:, n]).var().mean() for j, n in enumerate(moving)
    ]
    dependence = np.sqrt(sum(within) / np.square(lengths).mean(0).sum())
    print(f"{name}: non_orthogonality {cosine:.2f}, singular_dependence {dependence:.2f}")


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
        for study in ("plus_defaults", "plus_ablations"):
            print(over_seeds(study).reset_index().to_markdown(index=False), end="\n\n")
        true_structure("rooms")
        true_structure("sprites")
