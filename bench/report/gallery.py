"""Figures of a data set itself, and of what one run learnt."""

import io
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, NullLocator
from PIL import Image

from ..scoring.metric import ACTIVE_SHARE
from .style import COLOURS, annotated_matrix, label, panels

Arrays = dict[str, np.ndarray]
MOST_PANELS = 12
GRID_EVERY = 4
PICTURE_ROW = 0.55  # inches
HELD_SHARE = 0.1  # of a factor's entropy, from which a latent is said to hold it


@dataclass(frozen=True)
class Exhibits:
    """What is stored with one run for the report."""

    arrays: Arrays
    curves: Arrays
    factors: list[str]
    steps: int
    colour: str

    @property
    def latents(self) -> list[str]:
        return [f"z{latent}" for latent in self.arrays["latents"]]

    def holdings(self) -> list[str]:
        """For each latent, the factor that it holds most of."""
        if "information" not in self.arrays or not self.factors:
            return [""] * len(self.latents)
        shares = self.arrays["information"]
        spread = self.arrays.get("spread", np.ones(len(shares)))
        names = [
            self.factors[row.argmax()] if row.max() >= HELD_SHARE else "no factor" for row in shares
        ]
        is_active = spread >= ACTIVE_SHARE * spread.max()
        return [
            name if active else "inactive" for name, active in zip(names, is_active, strict=True)
        ]

    def colouring(self) -> int | None:
        """The factor that the two plotted latents hold most of, if they hold one."""
        if "information" not in self.arrays or not self.factors:
            return None
        shares = self.arrays["information"][:2].max(0)
        is_stored = shares.argmax() < self.arrays["values"].shape[1]  # format 1 has only the first
        return int(shares.argmax()) if shares.max() >= HELD_SHARE and is_stored else None


@dataclass(frozen=True)
class Panel:
    draw: Callable[[Axes, Exhibits], None]
    meaning: str


def factor_names(sheet: Arrays) -> list[str]:
    return sheet["factor_names"].tobytes().decode().splitlines() if sheet else []


def contact_sheet(sheet: Arrays) -> list[Axes]:
    names = factor_names(sheet)
    if "sheet_png" in sheet:
        axes = panels(1, 0.3 + PICTURE_ROW * max(len(names), 1))
        picture(axes[0], sheet["sheet_png"], [label(name, 14) for name in names])
        return axes
    axes = panels(min(len(names), MOST_PANELS) or 1, 2.0)
    for column, ax in enumerate(axes):
        shades = sheet["values"][:, column] if names else None
        ax.scatter(sheet["points"][:, 0], sheet["points"][:, 1], c=shades, s=6, rasterized=True)
        _bare(ax, label(names[column]) if names else "")
    return axes


def picture_traversals(shown: Exhibits) -> list[Axes]:
    """The traversals, above some examples and their reconstructions."""
    rows = [len(shown.latents), 2]
    axes = panels(2, 0.4 + PICTURE_ROW * sum(rows) / 2, across=1, height_ratios=rows)
    labels = [
        f"{z}\n{label(held, 14)}".strip()
        for z, held in zip(shown.latents, shown.holdings(), strict=True)
    ]
    picture(axes[0], shown.arrays["traversals_png"], labels, "Traversals")
    picture(axes[1], shown.arrays["reconstructions_png"], ["data", "model"], "Reconstructions")
    return axes


def panels_of(shown: Exhibits) -> list[Panel]:
    present = {*shown.arrays, *(["curves"] if shown.curves else [])}
    return [panel for name, panel in PANELS.items() if name in present]


def run_gallery(shown: Exhibits) -> list[Axes]:
    chosen = panels_of(shown)
    if len(shown.factors) <= 3 and len(shown.latents) <= 8:
        axes = panels(len(chosen), 2.05)
    else:  # the matrix needs a row to itself
        axes = _below_matrix(len(chosen), len(shown.latents))
    for ax, panel in zip(axes, chosen, strict=True):
        panel.draw(ax, shown)
    return axes


def _below_matrix(count: int, latents: int) -> list[Axes]:
    columns = min(max(count - 1, 1), 3)
    heights = [0.9 + 0.17 * latents] + [2.0] * math.ceil((count - 1) / columns)
    (first,) = panels(1, sum(heights))
    figure: Any = first.figure
    first.remove()
    grid = figure.add_gridspec(len(heights), columns, height_ratios=heights)
    places = [grid[0, :], *(grid[1 + n // columns, n % columns] for n in range(count - 1))]
    return [figure.add_subplot(place) for place in places]


def picture(ax: Axes, png: np.ndarray, rows: list[str], title: str = "") -> None:
    pixels = np.asarray(Image.open(io.BytesIO(png.tobytes())).convert("RGB"))
    ax.imshow(pixels, interpolation="none")
    ax.set_yticks((np.arange(len(rows)) + 0.5) * len(pixels) / max(len(rows), 1), rows)
    ax.tick_params(length=0)
    ax.set(title=title, xticks=[], frame_on=False)


def coordinate_grid(ax: Axes, shown: Exhibits) -> None:
    grid = shown.arrays["grid"]
    for lines, colour in ((grid.swapaxes(0, 1), COLOURS[0]), (grid, COLOURS[1])):
        ax.add_collection(LineCollection(list(lines[::GRID_EVERY]), colors=colour, linewidths=0.8))
    _over_data(ax, shown, "Coordinate grid")


def codes(ax: Axes, shown: Exhibits) -> None:
    points, factor = shown.arrays["codes"], shown.colouring()
    points = np.pad(points, ((0, 0), (0, 2 - points.shape[1])))
    shades = None if factor is None else shown.arrays["values"][:, factor]
    ax.scatter(points[:, 0], points[:, 1], c=shades, s=4, rasterized=True)
    title = "Codes" if factor is None else label(f"Codes, by {shown.factors[factor]}", 22)
    ax.set(title=title, xticks=[], yticks=[], xlabel=shown.latents[0])
    ax.set_ylabel(shown.latents[1] if len(shown.latents) > 1 else "")


def _bare(ax: Axes, title: str) -> None:
    ax.set(title=title, xticks=[], yticks=[], frame_on=False)
    ax.set_aspect("equal", "datalim")


def _over_data(ax: Axes, shown: Exhibits, title: str) -> None:
    examples = shown.arrays["reconstructions"][0]
    ax.plot(*examples.T, ".", color="0.8", markersize=3, zorder=0, rasterized=True)
    _bare(ax, title)


def _traversals(ax: Axes, shown: Exhibits) -> None:
    named = zip(shown.arrays["traversals"], shown.latents, shown.holdings(), COLOURS, strict=False)
    for curve, latent, held, colour in named:
        ax.plot(*curve.T, color=colour)
        text = ax.annotate(label(f"{latent}: {held}" if held else latent), curve[-1], ha="center")
        text.set(color=colour, in_layout=False, bbox={"fc": "#ffffffb0", "lw": 0, "pad": 0.5})
    _over_data(ax, shown, "Traversals")


def _reconstructions(ax: Axes, shown: Exhibits) -> None:
    decoded = shown.arrays["reconstructions"][1]
    ax.plot(*decoded.T, ".", color=shown.colour, markersize=1.5, rasterized=True)
    _over_data(ax, shown, "Reconstructions")


def _information(ax: Axes, shown: Exhibits) -> None:
    annotated_matrix(ax, shown.arrays["information"], "Greys", 0, 1)
    names = [label(name, 16) for name in shown.factors]
    ax.set_xticks(range(len(names)), names, rotation=25, ha="right")
    ax.set_yticks(range(len(shown.latents)), shown.latents)
    ax.set_title("Information")


def _curves(ax: Axes, shown: Exhibits) -> None:
    lines = []
    for number, curve in enumerate(shown.curves.values()):
        ends = np.linspace(0, shown.steps, len(curve) + 1)[1:]
        lines += ax.plot(ends, np.abs(curve), color=COLOURS[number % len(COLOURS)], lw=1)
    top = max(max(np.abs(curve).max() for curve in shown.curves.values()), 1e-30)
    ax.set(title="Loss terms", xlabel="Step", yscale="log", ylim=(top * 1e-5, top * 2))
    ax.set_xticks([0, shown.steps // 2, shown.steps])
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.yaxis.set(major_locator=LogLocator(numticks=4), minor_locator=NullLocator())
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    names = [label(name) for name in shown.curves]
    legend = ax.legend(lines, names, fontsize=8, labelspacing=0.1, handlelength=0.8)
    legend.set_in_layout(False)


# By the array that each needs.
PANELS = {
    "information": Panel(
        _information, "Information is the share of each factor's entropy that each latent holds."
    ),
    "codes": Panel(
        codes,
        "Codes plots the two latents that vary most, coloured by the factor that they hold best.",
    ),
    "curves": Panel(_curves, "Loss terms gives the absolute size of each term during training."),
    "grid": Panel(
        coordinate_grid,
        "The coordinate grid shows where the decoder puts those two latents, over the grey data.",
    ),
    "traversals": Panel(
        _traversals, "A traversal moves one latent alone, and names the factor that it holds best."
    ),
    "reconstructions": Panel(
        _reconstructions, "Reconstructions are the data, encoded and decoded."
    ),
}
