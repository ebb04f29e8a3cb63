"""How figures look, and turning them into files."""

import io
import math
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from ..store.records import Manifest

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
    "text.parse_math": False,  # a name with dollar signs is not a formula
    "pdf.fonttype": 42,
}
DPI = 130


def method_colours(manifest: Manifest) -> dict[str, str]:
    colours: dict[str, str] = {}
    for palette, is_control in ((COLOURS, False), (CONTROL_COLOURS, True)):
        labels = [method.label for method in manifest.methods if method.control == is_control]
        colours |= {label: palette[n % len(palette)] for n, label in enumerate(labels)}
    return colours


def panels(count: int, width: float, height: float, across: int = 4, **shared: Any) -> list[Axes]:
    """`count` panels of this size in inches, on a new figure."""
    columns = min(count, across)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(columns * width + 0.6, rows * height), layout="tight")
    grid = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in grid[count:]:
        spare.remove()
    return grid[:count]


def render(draw: Callable[[], list[Axes]]) -> tuple[bytes, bytes, bytes]:
    """The PDF, the PNG, and a PNG with fewer colours for the page."""
    with mpl.rc_context(STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
        figure: Any = draw()[0].figure
        # Laid out once, not once for each format.
        figure.get_layout_engine().execute(figure)
        figure.set_layout_engine(None)
        pdf, png, small = io.BytesIO(), io.BytesIO(), io.BytesIO()
        figure.savefig(pdf, format="pdf", dpi=DPI, metadata={"CreationDate": None})
        figure.savefig(png, format="png", dpi=DPI, pil_kwargs={"compress_level": 3})
    Image.open(png).convert("RGB").quantize(256, Image.Quantize.FASTOCTREE).save(small, "png")
    return pdf.getvalue(), png.getvalue(), small.getvalue()
