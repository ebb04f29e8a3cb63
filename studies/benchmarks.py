"""The tables of docs/benchmarks.md, from the shipped results: python studies/benchmarks.py"""

import tempfile

import disbench
from disbench.bench.core.supervision import SUPERVISIONS
from disbench.bench.sweep.baselines import read_baselines, results_file
from disbench.bench.sweep.reading import benchmark_names

if __name__ == "__main__":
    for name in benchmark_names():
        datasets = list({dataset for dataset, _ in read_baselines(results_file(name))})
        with tempfile.TemporaryDirectory() as out:
            sweep = {"benchmark": name, "datasets": datasets}
            results = disbench.run(sweep, out, jobs=1, report=False, quiet=True)
        board, score = results.leaderboard, results.manifest.rank_by
        cells = board[score].map("{:.3f}".format) + board[f"{score}_sd"].map(" ± {:.3f}".format)
        board["cell"] = cells.where(board["behind_leader"], "**" + cells + "**")
        table = board.pivot(index=["supervision", "method"], columns="dataset", values="cell")
        order = board.groupby(["supervision", "method"])[score].mean().sort_values(ascending=False)
        table = table.loc[order.index, board["dataset"].unique()].fillna("–").reset_index()
        table = table.sort_values(
            "supervision", key=lambda s: s.map(SUPERVISIONS.index), kind="stable"
        )
        if table["supervision"].nunique() == 1:
            table = table.drop(columns="supervision")
        print(name, table.to_markdown(index=False), sep="\n\n", end="\n\n")
