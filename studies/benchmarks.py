"""The tables of docs/benchmarks.md, from the shipped results: python studies/benchmarks.py"""

import tempfile

import pandas as pd

import disbench
from disbench.bench.core.supervision import SUPERVISIONS
from disbench.bench.sweep.reading import benchmark_names


def shipped(benchmark: str) -> disbench.Results:
    with tempfile.TemporaryDirectory() as out:
        return disbench.run({"benchmark": benchmark}, out, jobs=1, report=False, quiet=True)


def with_spread(board: pd.DataFrame, score: str, digits: int) -> pd.Series:
    number = f"{{:.{digits}f}}".format
    means, spreads = board[score].map(number), board[f"{score}_sd"]
    return (means + " ± " + spreads.map(number)).where(spreads.notna(), means)


def by_method(board: pd.DataFrame, cells: pd.Series, rank_by: str) -> pd.DataFrame:
    """A column for each data set. Within each kind of supervision, the best mean comes first."""
    methods = ["supervision", "method"]
    table = board.assign(cell=cells).pivot(index=methods, columns="dataset", values="cell")
    means = board.groupby(methods)[rank_by].mean()
    order = sorted(means.index, key=lambda row: (SUPERVISIONS.index(row[0]), -means[row]))
    return table.loc[order, board["dataset"].unique()].fillna("–")


def ranking(results: disbench.Results) -> pd.DataFrame:
    board, score = results.leaderboard, results.manifest.rank_by
    cells = with_spread(board, score, digits=3)
    return by_method(board, cells.where(board["behind_leader"], "**" + cells + "**"), score)


def show(name: str, table: pd.DataFrame) -> None:
    table = table.reset_index()
    if table["supervision"].nunique() == 1:
        table = table.drop(columns="supervision")
    print(name, table.to_markdown(index=False, disable_numparse=True), sep="\n\n", end="\n\n")


if __name__ == "__main__":
    for name in benchmark_names():
        show(name, ranking(shipped(name)))
