"""How figures look, and turning them into files."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib as mpl
import numpy as np
from anyascii import anyascii
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font

from ..store.records import Manifest
from .names import Name

# Okabe and Ito's palette, then Tol's muted one. Both are safe for colour-blind readers.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"),
    *("#332288", "#882255", "#999933", "#44AA99", "#AA4499", "#117733", "#CC6677", "#DDCC77"),
)
CONTROL_COLOURS = ("#444444", "#888888", "#BBBBBB")
STYLE: Any = {
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
}
DPI = 170
# In inches. At the 4.8 inch width of a 10 pt article's text, 8.5 point labels are still 7.4.
FIGURE_WIDTH = 5.5
MOST_LINES = 6  # of a label
FORMULA_MARK = "\0"  # stands for a formula while lines are broken, so that none is split
MOST_NUMBERED = 18  # columns of numbers across a whole figure


class ShownFigure(Figure):
    """A notebook shows it whether or not pyplot has been imported."""

    def _repr_png_(self) -> bytes:
        return _saved(self, format="png")


def method_colours(manifest: Manifest) -> dict[str, str]:
    colours: dict[str, str] = {}
    for palette, is_control in ((COLOURS, False), (CONTROL_COLOURS, True)):
        labels = [method.label for method in manifest.methods if method.control == is_control]
        colours |= {label: palette[n % len(palette)] for n, label in enumerate(labels)}
    return colours


def panels(
    count: int, height: float, across: int = 3, width: float = FIGURE_WIDTH, **shared: Any
) -> list[Axes]:
    """`count` panels that are each `height` inches high, on a new figure."""
    columns = min(count, across)
    rows = math.ceil(count / columns)
    figure = ShownFigure(figsize=(width, rows * height), layout="tight")
    grid = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in grid[count:]:
        spare.remove()
    return grid[:count]


def label(name: Name | str, letters: int = 18) -> str:
    """A name for Matplotlib, on as many lines as it needs. Only a title's maths is typeset."""
    name, formulas = name if isinstance(name, Name) else Name((name,)), []

    def set_aside(maths: str) -> str:
        formulas.append(f"${maths}$")
        return FORMULA_MARK

    text = name.written(_drawable, set_aside)
    lines = textwrap.fill(text, letters, max_lines=MOST_LINES, placeholder="…")
    return re.sub(FORMULA_MARK, lambda _: formulas.pop(0), lines.replace("$", r"\$"))


def _drawable(text: str) -> str:
    """Letters that the font lacks are written in Latin ones, as they are in the LaTeX."""
    font = get_font(findfont(FontProperties()))
    return "".join(c if font.get_char_index(ord(c)) else anyascii(c) for c in text)


def annotated_matrix(ax: Axes, matrix: np.ndarray, colours: Any, low: float, high: float) -> None:
    """With each cell's number where there is room for it, and otherwise with a colour bar."""
    image = ax.imshow(matrix, cmap=colours, vmin=low, vmax=high, aspect="auto")
    if matrix.shape[1] > MOST_NUMBERED * ax.get_position().width:
        ax.figure.colorbar(image, ax=ax)
        return
    for (row, column), value in np.ndenumerate(matrix):
        if not np.isnan(value):
            colour = "w" if abs(value) > 0.6 else "k"
            text = ax.text(column, row, f"{value:z.2f}", ha="center", va="center", color=colour)
            text.set(size=8, in_layout=False)


def drawn(draw: Callable[[], list[Axes]]) -> Figure:
    with mpl.rc_context(STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
        figure: Any = draw()[0].figure
        # Laid out once, not once for each format.
        figure.get_layout_engine().execute(figure)
        figure.set_layout_engine(None)
    return figure


def render(draw: Callable[[], list[Axes]]) -> tuple[bytes, bytes]:
    """The PDF and the PNG."""
    figure = drawn(draw)
    return _saved(figure, format="pdf", metadata={"CreationDate": None}), _saved(
        figure, format="png"
    )


def _saved(figure: Figure, **options: Any) -> bytes:
    with mpl.rc_context(STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
        figure.savefig(file := io.BytesIO(), dpi=DPI, **options)
    return file.getvalue()
