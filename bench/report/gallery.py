"""Figures of a data set itself, and of what one run learnt. Each function returns its panels."""

import io
from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from PIL import Image

from .style import COLOURS, panels

Arrays = dict[str, np.ndarray]
MOST_PANELS = 12
DASHES = ("-", "--", ":", "-.")
GRID_EVERY = 4


def factor_names(sheet: Arrays) -> list[str]:
    return sheet["factor_names"].tobytes().decode().splitlines() if sheet else []


def contact_sheet(sheet: Arrays) -> list[Axes]:
    names = factor_names(sheet)
    if "sheet_png" in sheet:
        axes = panels(1, 6, 0.5 + 0.68 * max(len(names), 1))
        picture(axes[0], sheet["sheet_png"], names)
        return axes
    axes = panels(min(len(names), MOST_PANELS) or 1, 2.4, 2.4)
    for column, ax in enumerate(axes):
        ax.scatter(
            sheet["points"][:, 0],
            sheet["points"][:, 1],
            c=sheet["values"][:, column] if names else None,
            s=6,
            rasterized=True,
        )
        _bare(ax, names[column] if names else "")
    return axes


def run_gallery(arrays: Arrays, factors: list[str], colour: str) -> list[Axes]:
    shown = {name.removeprefix("exhibit/"): array for name, array in arrays.items()}
    curves = {n.removeprefix("curve/"): a for n, a in arrays.items() if n.startswith("curve/")}
    latents = [f"z{latent}" for latent in shown["latents"]]
    drawers: dict[str, Callable[[Axes], None]] = {
        "traversals_png": lambda ax: picture(ax, shown["traversals_png"], latents, "traversals"),
        "reconstructions_png": lambda ax: picture(
            ax, shown["reconstructions_png"], ["data", "model"], "reconstructions"
        ),
        "grid": lambda ax: coordinate_grid(ax, shown),
        "traversals": lambda ax: _traversals(ax, shown, latents),
        "reconstructions": lambda ax: _reconstructions(ax, shown, colour),
        "codes": lambda ax: codes(ax, shown, latents, factors),
        "information": lambda ax: _information(ax, shown["information"], latents, factors),
    }
    pictures = "traversals_png" in shown
    chosen = [
        draw
        for name, draw in drawers.items()
        if name in shown and not (pictures and name == "codes")
    ]
    if curves:
        chosen.append(lambda ax: _curves(ax, curves, colour))
    width, height = (3, 3.2) if pictures else (2.05, 2.2)
    axes = panels(len(chosen), width, height, across=6)
    for ax, draw in zip(axes, chosen, strict=True):
        draw(ax)
    return axes


def _bare(ax: Axes, title: str) -> None:
    ax.set(title=title, xticks=[], yticks=[], frame_on=False)
    ax.set_aspect("equal", "datalim")


def picture(ax: Axes, png: np.ndarray, rows: list[str], title: str = "") -> None:
    pixels = np.asarray(Image.open(io.BytesIO(png.tobytes())).convert("RGB"))
    ax.imshow(pixels, interpolation="auto")
    ax.set_yticks((np.arange(len(rows)) + 0.5) * len(pixels) / max(len(rows), 1), rows)
    ax.set(title=title, xticks=[], frame_on=False)


def _data(ax: Axes, shown: Arrays, title: str) -> None:
    ax.plot(
        *shown["reconstructions"][0].T, ".", color="0.8", markersize=3, zorder=0, rasterized=True
    )
    _bare(ax, title)


def coordinate_grid(ax: Axes, shown: Arrays) -> None:
    for lines, colour in ((shown["grid"].swapaxes(0, 1), COLOURS[0]), (shown["grid"], COLOURS[1])):
        ax.add_collection(LineCollection(list(lines[::GRID_EVERY]), colors=colour, linewidths=0.8))
    _data(ax, shown, "coordinate grid")


def _traversals(ax: Axes, shown: Arrays, latents: list[str]) -> None:
    for curve, name, colour in zip(shown["traversals"], latents, COLOURS, strict=False):
        ax.plot(*curve.T, color=colour)
        ax.annotate(name, curve[-1])
    _data(ax, shown, "traversals")


def _reconstructions(ax: Axes, shown: Arrays, colour: str) -> None:
    ax.plot(*shown["reconstructions"][1].T, ".", color=colour, markersize=1.5, rasterized=True)
    _data(ax, shown, "reconstructions")


def codes(ax: Axes, shown: Arrays, latents: list[str], factors: list[str]) -> None:
    points = np.pad(shown["codes"], ((0, 0), (0, 2 - shown["codes"].shape[1])))
    ax.scatter(
        points[:, 0],
        points[:, 1],
        c=shown["values"][:, 0] if factors else None,
        s=4,
        rasterized=True,
    )
    title = f"codes, by {factors[0]}" if factors else "codes"
    ax.set(title=title, xticks=[], yticks=[], xlabel=latents[0], ylabel="".join(latents[1:2]))


def _information(ax: Axes, shares: np.ndarray, latents: list[str], factors: list[str]) -> None:
    ax.imshow(shares, cmap="Greys", vmin=0, vmax=1, aspect="auto")
    ax.set_xticks(range(len(factors)), factors, rotation=40, ha="right")
    ax.set_yticks(range(len(latents)), latents)
    ax.set_title("information, 0 to 1")


def _curves(ax: Axes, curves: Arrays, colour: str) -> None:
    lines = []
    for number, curve in enumerate(curves.values()):
        progress = np.linspace(0, 100, len(curve) + 1)[1:]
        lines += ax.plot(
            progress, np.abs(curve), DASHES[number % 4], color=colour, lw=1.2 / (1 + number // 4)
        )
    top = max(max(np.abs(curve).max() for curve in curves.values()), 1e-30)
    ax.set(
        title="size of loss terms",
        xlabel="% of steps",
        yscale="log",
        ylim=(top * 1e-5, top * 2),
        xticks=[0, 50, 100],
    )
    ax.yaxis.set(major_locator=LogLocator(numticks=4), minor_locator=NullLocator())
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.legend(lines, curves.keys(), fontsize=6.5, loc="best", labelspacing=0.2)
