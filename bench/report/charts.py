"""Figures of one data set's scores. Each function returns its panels."""

import json
import zlib

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..leaderboard.runs import SQUARED_ERROR
from .style import panels

Colours = dict[str, str]
MOST_TICKS = 8


def scores_over_seeds(
    runs: pd.DataFrame, board: pd.DataFrame, scores: list[str], colours: Colours
) -> list[Axes]:
    methods = list(board["method"])
    axes = panels(len(scores), 2.5, 0.8 + 0.27 * len(methods), sharey=True)
    rows = np.arange(len(methods))
    offsets = runs["seed"].map(lambda seed: (zlib.crc32(b"%d" % seed) % 100 / 99 - 0.5) * 0.5)
    placed = runs.assign(_row=runs["method"].map(methods.index) + offsets)
    for ax, score in zip(axes, scores, strict=True):
        ax.hlines(rows, board[f"{score}_low"], board[f"{score}_high"], "#00000018", lw=9)
        for status, group in placed.dropna(subset=score).groupby("status"):
            paint, marker = list(group["method"].map(colours)), "o" if status == "ok" else "X"
            sns.scatterplot(
                x=group[score].to_numpy(),
                y=group["_row"].to_numpy(),
                c=paint,
                marker=marker,
                s=20,
                linewidth=0.3,
                ax=ax,
            )
        ax.plot(board[score], rows, "k|", markersize=13)
        for level, line in (("ceiling", "--"), ("chance", ":")):
            if f"{score}_{level}" in board:
                ax.axvline(board[f"{score}_{level}"].iloc[0], color="0.4", ls=line, lw=0.9)
        ax.set(title=score, xlabel="", ylabel="", ylim=(len(methods) - 0.5, -0.5))
        ax.xaxis.set_major_locator(MaxNLocator(4))
    axes[0].set_yticks(rows, methods)
    return axes


def sensitivity(
    runs: pd.DataFrame, swept: list[tuple[str, str]], score: str, colours: Colours
) -> list[Axes]:
    axes = panels(len(swept), 2.5, 2.1, sharey=True)
    for ax, (method, key) in zip(axes, swept, strict=True):
        own = runs[runs["method"] == method]
        values = [json.loads(params).get(key) for params in own["params"]]
        numeric = all(isinstance(value, int | float) for value in values)
        levels = (
            [str(v) for v in sorted(set(values))]
            if numeric
            else list(dict.fromkeys(map(str, values)))
        )
        position = pd.Index(levels).get_indexer(list(map(str, values)))
        ax.plot(
            position,
            own[score],
            "o",
            color=colours[method],
            alpha=0.4,
            markersize=3,
            rasterized=True,
        )
        ax.plot(
            own[score].groupby(position).mean(),
            "-" if numeric else "_",
            color=colours[method],
            markersize=20,
        )
        every = len(levels) // MOST_TICKS + 1
        ax.set_xticks(range(0, len(levels), every), levels[::every], rotation=0 if numeric else 15)
        ax.set(title=method, xlabel=key, xlim=(-0.5, len(levels) - 0.5))
    axes[0].set_ylabel(score)
    return axes


def trade_offs(runs: pd.DataFrame, score: str, colours: Colours) -> list[Axes]:
    axes = panels(2, 4.3, 2.9, sharey=True)
    markers, handles = "osD^v<>P", {}
    for ax, (column, label) in zip(
        axes,
        ((SQUARED_ERROR, "reconstruction error"), ("seconds", "training seconds")),
        strict=True,
    ):
        for method, group in runs.groupby("method", sort=False):
            marker = markers[list(colours).index(method) % len(markers)]
            (handles[method],) = ax.plot(
                group[column],
                group[score],
                marker,
                color=colours[method],
                markersize=4,
                alpha=0.7,
                mew=0,
                rasterized=len(runs) > 500,
            )
        ax.set_xlabel(label)
    axes[0].set_ylabel(score)
    axes[1].legend(
        handles.values(),
        handles.keys(),
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        ncols=len(handles) // 15 + 1,
    )
    return axes


def metric_agreement(runs: pd.DataFrame, scores: list[str]) -> list[Axes]:
    side = 2 + 0.36 * len(scores)
    (ax,) = axes = panels(1, side, side)
    matrix = runs[scores].corr("spearman").to_numpy()
    ax.imshow(matrix, cmap=sns.color_palette("vlag", as_cmap=True), vmin=-1, vmax=1)
    for (row, column), value in np.ndenumerate(matrix):
        if not np.isnan(value):
            ax.text(
                column,
                row,
                f"{value:.2f}",
                ha="center",
                va="center",
                size=7,
                color="w" if abs(value) > 0.7 else "k",
            )
    ax.set_xticks(range(len(scores)), scores, rotation=40, ha="right")
    ax.set_yticks(range(len(scores)), scores)
    return axes
