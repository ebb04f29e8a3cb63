import numpy as np
import pandas as pd
import pytest
from helpers import plan

from disbench.bench.leaderboard.tables import build_tables


def tables(scores, datasets=("sector",), errors=None, **keys):
    """`scores` maps a method to a (settings, seeds) array, with NaN for a failed run."""
    methods = {
        name: {"use": "beta_vae", "beta": list(range(len(rows)))} for name, rows in scores.items()
    }
    seeds = len(next(iter(scores.values()))[0])
    sweep = {
        "seeds": seeds,
        "datasets": list(datasets),
        "methods": methods,
        "metrics": ["mcc", "reconstruction"],
    }
    manifest = plan(sweep | keys).manifest
    rows = [
        {
            "dataset": s.dataset,
            "method": s.method,
            "params": s.params,
            "seed": seed,
            "status": "failed" if np.isnan(value) else "ok",
            "mcc": value,
            "reconstruction": (errors or [1] * 9)[int(s.options["beta"])] * (2 - value),
            "seconds": 1.0,
            "parameters": 1,
        }
        for s in manifest.settings
        for seed, value in enumerate(scores[s.method][int(s.options["beta"])])
    ]
    return build_tables(manifest, pd.DataFrame(rows), {})


def test_a_seed_is_scored_under_the_others_choice():
    row = tables({"a": [[0.5, 0.5, 0.5], [1.0, 0.4, 0.4]]}).leaderboard.iloc[0]
    assert row["mcc"] == pytest.approx((0.5 + 0.4 + 0.4) / 3)
    assert (row["params"], row["selection"], row["n_settings"]) == (
        '{"beta": 1.0}',
        "other_seeds",
        2,
    )


def test_a_single_seed_is_called_optimistic():
    row = tables({"a": [[0.5], [0.7]]}).leaderboard.iloc[0]
    assert row["mcc"] == 0.7 and "optimistic" in row["selection"] and np.isnan(row["mcc_low"])


def test_choosing_without_labels():
    row = tables(
        {"a": [[0.5, 0.6], [0.9, 0.9]]}, errors=[1, 9], select="reconstruction"
    ).leaderboard.iloc[0]
    assert row["mcc"] == pytest.approx(0.55) and row["selection"] == "reconstruction"


def test_failures_count_against_a_method():
    nan = float("nan")
    board = tables(
        {"broken": [[nan] * 4], "flaky": [[1, 1, nan, nan]], "steady": [[0.6] * 4]}
    ).leaderboard
    assert board["method"].tolist() == ["steady", "flaky", "broken"] and board[
        "n_failed"
    ].tolist() == [0, 2, 4]
    assert board["mcc"][1] == 0.5 and board["reconstruction"][1] == pytest.approx(1.2)
    assert np.isnan(board["mcc"][2]) and board["rank"][2] == 3


@pytest.mark.parametrize("rank_by", ["mcc", "reconstruction"])
def test_ranks_pairs_and_the_overall_ranking(rank_by):
    spread = np.linspace(0, 0.05, 8)
    found = tables(
        {"poor": [0.2 + spread], "good": [0.9 + spread], "alike": [0.89 + spread]},
        ("sector", "box"),
        rank_by=rank_by,
    )
    for table in (found.leaderboard[:3], found.overall):
        assert table[["method", "rank"]].to_numpy().tolist() == [
            ["good", 1],
            ["alike", 1],
            ["poor", 3],
        ]
    pair = found.pairs.set_index(["dataset", "method", "other"]).loc["box", "good", "poor"]
    assert (pair["verdict"], pair["chance_of_beating"]) == ("better", 1) and abs(
        pair["difference"]
    ) == pytest.approx(0.7)
