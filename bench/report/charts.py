"""Figures of one data set's scores. Each function returns its panels."""

import json
import math
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from ..leaderboard.runs import SQUARED_ERROR
from ..leaderboard.summaries import has_failed
from .names import Name
from .style import annotated_matrix, label, panels

MOST_TICKS = 6
MOST_ROOMY_ROWS = 12
MARKERS = "osD^v<>P"
LEGEND_COLUMNS = 3
CROWDING_RATIO = 10  # of the largest cost to the median one
LINE_HEIGHT = 0.14  # inches


@dataclass(frozen=True)
class Look:
    """How methods and scores appear."""

    colours: dict[str, str]
    methods: dict[str, Name]
    scores: dict[str, Name]

    def marker(self, method: str) -> str:
        """It tells apart the methods that share a colour, when there are many."""
        return MARKERS[list(self.colours).index(method) % len(MARKERS)]


def scores_over_seeds(
    runs: pd.DataFrame, board: pd.DataFrame, scores: list[str], look: Look
) -> list[Axes]:
    methods, axes = list(board["method"]), _score_panels(board, scores, look)
    offsets = runs["seed"].map(lambda seed: (zlib.crc32(b"%d" % seed) % 100 / 99 - 0.5) * 0.5)
    heights = (runs["method"].map(methods.index) + offsets).to_numpy()
    paint, rows = runs["method"].map(look.colours).to_numpy(), np.arange(len(methods))
    for ax, score in zip(axes, scores, strict=True):
        ax.hlines(rows, board[f"{score}_low"], board[f"{score}_high"], "#00000018", lw=9)
        failed, values = has_failed(runs, score), runs[score].to_numpy()
        for marker, shown in (("o", ~failed), ("X", failed)):
            ax.scatter(values[shown], heights[shown], 16, list(paint[shown]), marker=marker, lw=0)
        ax.plot(board[score], rows, "k|", markersize=12)
    return axes


def violins(runs: pd.DataFrame, board: pd.DataFrame, scores: list[str], look: Look) -> list[Axes]:
    axes = _score_panels(board, scores, look)
    for ax, score in zip(axes, scores, strict=True):
        for row, method in enumerate(board["method"]):
            values = runs.loc[runs["method"] == method, score].to_numpy()
            values = values[np.isfinite(values)]
            if len(values) and np.ptp(values) > 0:
                shape = ax.violinplot(
                    values, [row], orientation="horizontal", widths=0.85, showextrema=False
                )
                shape["bodies"][0].set(facecolor=look.colours[method], alpha=0.8)  # type: ignore[index]
        medians = runs.groupby("method")[score].median()[board["method"]]
        ax.plot(medians, range(len(board)), "k|", markersize=7)
    return axes


def _score_panels(board: pd.DataFrame, scores: list[str], look: Look) -> list[Axes]:
    """One for each score, with a row for each method."""
    titles = [look.methods[method] for method in board["method"]]
    has_short_names = max(len(str(title)) for title in titles) <= 40
    names = [label(title, 20 if has_short_names else 30) for title in titles]
    # A benchmark's figure must still fit on a page.
    is_compact = has_short_names and len(names) > MOST_ROOMY_ROWS
    gap, across, title_letters = (0.03, 4, 15) if is_compact else (0.07, 3, 20)
    row_height = gap + LINE_HEIGHT * _most_lines(names)
    axes = panels(len(scores), 0.75 + row_height * len(names), across, sharey=True)
    for ax, score in zip(axes, scores, strict=True):
        for level, line in (("ceiling", "--"), ("chance", ":")):
            if f"{score}_{level}" in board:
                ax.axvline(board[f"{score}_{level}"].iloc[0], color="0.4", ls=line, lw=0.9)
        ax.set(title=label(look.scores[score], title_letters), ylim=(len(names) - 0.5, -0.5))
        ax.xaxis.set_major_locator(MaxNLocator(3))
    axes[0].set_yticks(range(len(names)), names)
    if board["shipped"].any():
        for ax in axes[::across]:
            for text, is_shipped in zip(ax.get_yticklabels(), board["shipped"], strict=True):
                text.set_fontweight("normal" if is_shipped else "bold")
    return axes


def sensitivity(
    runs: pd.DataFrame, swept: list[tuple[str, str]], score: str, look: Look
) -> list[Axes]:
    axes = panels(len(swept), 2.1, across=2, sharey=True)
    for ax, (method, key) in zip(axes, swept, strict=True):
        own, colour = runs[runs["method"] == method], look.colours[method]
        values = [json.loads(params).get(key) for params in own["params"]]
        numeric = all(isinstance(value, int | float) for value in values)
        levels = list(dict.fromkeys(map(str, sorted(values) if numeric else values)))
        position = pd.Index(levels).get_indexer(list(map(str, values)))
        ax.plot(position, own[score], "o", color=colour, alpha=0.4, markersize=3, rasterized=True)
        means = own[score].groupby(position).mean()
        ax.plot(means, "-" if numeric else "_", color=colour, markersize=20)
        every = (len(levels) - 1) // MOST_TICKS + 1
        labels = [label(level, 14) for level in levels[::every]]
        ax.set_xticks(range(0, len(levels), every), labels, rotation=0 if numeric else 15)
        ax.set(
            title=label(look.methods[method], 30),
            xlabel=label(key, 30),
            xlim=(-0.5, len(levels) - 0.5),
        )
    for ax in axes[::2]:
        ax.set_ylabel(label(look.scores[score], 24))
    return axes


def trade_offs(runs: pd.DataFrame, score: str, look: Look) -> list[Axes]:
    methods = dict(list(runs.groupby("method", sort=False)))
    axes = panels(2, 2.3, sharey=True)
    where = ", some on a GPU" if runs["device"].nunique() > 1 else ""
    labels = {SQUARED_ERROR: "Reconstruction error", "seconds": f"Training seconds{where}"}
    for ax, (column, meaning) in zip(axes, labels.items(), strict=True):
        style: Any = {"markersize": 4, "alpha": 0.7, "mew": 0, "rasterized": len(runs) > 500}
        for method, group in methods.items():
            colour = look.colours[method]
            ax.plot(group[column], group[score], look.marker(method), color=colour, **style)
        ax.set_xlabel(meaning)
        _spread_out(ax, runs[column])
    axes[0].set_ylabel(label(look.scores[score], 24))
    _add_legend(axes[0].figure, dict(zip(methods, axes[0].lines, strict=True)), look)
    return axes


def _spread_out(ax: Axes, costs: pd.Series) -> None:
    """A logarithmic axis, where a few large costs would crowd the others against its edge."""
    usual = costs.median()
    if usual > 0 and costs.max() > CROWDING_RATIO * usual:
        # It is linear near 0, since an error or a time can be 0.
        ax.set_xscale("symlog", linthresh=10.0 ** math.floor(math.log10(usual) - 1))


def scores_against_steps(curves: pd.DataFrame, scores: list[str], look: Look) -> list[Axes]:
    axes, lines = panels(len(scores), 1.9, sharex=True), {}
    for ax, score in zip(axes, scores, strict=True):
        for (method, _), own in curves.dropna(subset=score).groupby(
            ["method", "params"], sort=False
        ):
            by_step, colour = own.groupby("step")[score], look.colours[method]
            line = f"{look.marker(method)}-"
            (lines[method],) = ax.plot(by_step.mean(), line, color=colour, lw=1, markersize=2.5)
            low, high = by_step.min(), by_step.max()
            ax.fill_between(low.index, low, high, color=colour, alpha=0.15, lw=0)
        ax.set(title=label(look.scores[score], 20), xlabel="Step")
        ax.xaxis.set(
            major_locator=MaxNLocator(3, integer=True), major_formatter=EngFormatter(sep="")
        )
    _add_legend(axes[0].figure, lines, look)
    return axes


def _add_legend(figure: Any, lines: dict[str, Any], look: Look) -> None:
    """Of methods, in room that is added below the panels."""
    names = [label(look.methods[method], 22) for method in lines]
    rows = math.ceil(len(names) / LEGEND_COLUMNS)
    room = 0.1 + (0.05 + LINE_HEIGHT * _most_lines(names)) * rows
    figure.set_figheight(figure.get_figheight() + room)
    figure.legend(lines.values(), names, loc="lower center", ncols=LEGEND_COLUMNS)
    figure.get_layout_engine().set(rect=(0, room / figure.get_figheight(), 1, 1))


def metric_agreement(runs: pd.DataFrame, scores: list[str], look: Look) -> list[Axes]:
    (ax,) = axes = panels(1, 1.3 + 0.27 * len(scores))
    matrix = runs[scores].corr("spearman").to_numpy()
    annotated_matrix(ax, matrix, sns.color_palette("vlag", as_cmap=True), -1, 1)
    names = [label(look.scores[score], 26) for score in scores]
    ax.set_xticks(range(len(scores)), names, rotation=35, ha="right")
    ax.set_yticks(range(len(scores)), names)
    return axes


def _most_lines(labels: list[str]) -> int:
    return max((text.count("\n") + 1 for text in labels), default=1)
