"""The tables and figures of docs/paper.md: python studies/paper.py [OUT]

Tables come from results/reference. With OUT, the output folder of the study `paper` or `hues`,
its figures in docs/figures are drawn again.
"""

import sys
from functools import partial
from itertools import product
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes

import disbench
from disbench.bench.report import gallery
from disbench.bench.report.figures import exhibits_of, median_run
from disbench.bench.report.style import method_colours, panels, render
from disbench.bench.store.store import Store

ROOT = Path(__file__).resolve().parent.parent
MAIN = ["gdrae", "alpha", "beta_vae", "pca"]
SEARCHED = [f"{name}_tuned" for name in ("gdrae", "gdrae_flow", "beta_vae", "grae", "alpha", "rae")]
ABLATED = (
    "gdrae no_reconstruction no_bound no_s_norm no_ortho no_noise eq7_bound hinge_bound as_printed"
)
STRUCTURE = ["non_orthogonality", "singular_dependence", "non_additivity", "sample_distance"]


def reference(name: str) -> pd.DataFrame:
    return pd.read_csv(ROOT / f"results/reference/{name}.csv")


def show(table: pd.DataFrame) -> None:
    table = table.reset_index().map(lambda v: f"{v:.3f}" if isinstance(v, float) else str(v))
    for row in [table.columns, ["---"] * table.shape[1], *table.to_numpy()]:
        print("|", " | ".join(row).replace("nan", "–"), "|")
    print()


def with_successes(
    runs: pd.DataFrame, score: str, bar: float, rows: str, columns: str
) -> pd.DataFrame:
    cells = runs.groupby([rows, columns], sort=False)[score]
    text = cells.agg(lambda v: f"{v.mean():.3f} ({(v >= bar).sum()})")
    return text.unstack().reindex(index=runs[rows].unique(), columns=runs[columns].unique())


def tables() -> None:
    runs, board = reference("paper_runs"), reference("paper_leaderboard")
    sector = board[board["dataset"] == "sector"].set_index("method")
    show(sector.loc[[*SEARCHED, "pca"], ["mcc", "identifiability", "agreement", *STRUCTURE]])
    betas = runs[runs["method"] == "beta_vae_tuned"]
    show(with_successes(betas, "mcc", 0.99, "method", "params"))
    show(
        with_successes(
            runs[runs["method"].isin([*MAIN, "gdrae_flow"])],
            "mcc",
            0.99,
            "dataset",
            "method",
        )
    )
    show(with_successes(reference("hues_runs"), "mig", 0.9, "method", "dataset"))
    ablated = runs[runs["method"].isin(ABLATED.split()) & runs["dataset"].isin(["sector", "cube"])]
    show(with_successes(ablated, "mcc", 0.99, "method", "dataset"))


def strips(runs: pd.DataFrame, score: str, colours: dict[str, str]) -> list[Axes]:
    datasets, height = list(runs["dataset"].unique()), 0.6 + 0.22 * runs["method"].nunique()
    axes = panels(len(datasets), height, 5, 2.1 * min(len(datasets), 5), sharex=True, sharey=True)
    for ax, dataset in zip(axes, datasets, strict=True):
        for method, group in runs[runs["dataset"] == dataset].groupby("method", sort=False):
            ax.plot(
                group[score], group["method"], "o", color=colours[method], alpha=0.5, markersize=4
            )
        ax.set(title=dataset, xlabel=score)
        ax.margins(y=0.15)
    axes[0].invert_yaxis()
    return axes


def exhibits_in(
    results: disbench.Results, dataset: str, method: str, score: str = "identifiability"
) -> gallery.Exhibits:
    chosen, manifest = results.tables.chosen, results.manifest
    runs = chosen[(chosen["dataset"] == dataset) & (chosen["method"] == method)]
    factors, colour = manifest.dataset(dataset).factors, method_colours(manifest)[method]
    return exhibits_of(Store(results.out), median_run(runs, score)["run"], factors, colour)


def hues(results: disbench.Results) -> list[Axes]:
    cases = list(product(("hues_55", "hues_full"), ("alpha", "alpha_plain", "alpha_dense")))
    axes = panels(len(cases), 1.7, 3, 10.2)
    for ax, (dataset, method) in zip(axes, cases, strict=True):
        shown = exhibits_in(results, dataset, method, "mig")
        gallery.picture(ax, shown.arrays["traversals_png"], shown.latents, f"{method} on {dataset}")
    return axes


def figures(results: disbench.Results) -> None:
    chosen, colours = results.tables.chosen, method_colours(results.manifest)

    def sector() -> list[Axes]:
        axes = panels(2 * len(SEARCHED), 2, len(SEARCHED), 1.9 * len(SEARCHED))
        for method, above, below in zip(SEARCHED, axes, axes[len(SEARCHED) :], strict=False):
            shown = exhibits_in(results, "sector", method)
            gallery.coordinate_grid(above, shown)
            gallery.codes(below, shown)
            above.set_title(method.removesuffix("_tuned"))
        return axes

    manifolds = chosen[chosen["method"].isin(MAIN)]
    ablated = chosen[
        chosen["method"].isin(ABLATED.split()) & chosen["dataset"].isin(["sector", "cube"])
    ]
    drawings = {
        "sector": sector,
        "manifolds": partial(strips, manifolds, "mcc", colours),
        "ablations": partial(strips, ablated, "mcc", colours),
    }
    for name, draw in drawings.items():
        (ROOT / f"docs/figures/{name}.png").write_bytes(render(draw)[1])


if __name__ == "__main__":
    if sys.argv[1:]:
        names = Store(Path(sys.argv[1])).sweep_names()
        if "paper" in names:
            figures(disbench.open_results(sys.argv[1], "paper"))
        if "hues" in names:
            drawn = render(partial(hues, disbench.open_results(sys.argv[1], "hues")))
            (ROOT / "docs/figures/hues.png").write_bytes(drawn[1])
    else:
        tables()
