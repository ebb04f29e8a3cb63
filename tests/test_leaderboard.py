import json

import numpy as np
import pytest
from hypothesis import given, strategies as st
from invented import FAILS, invented
from scipy import stats


def tables(*arguments, **keys):
    return invented(*arguments, **keys)[1]


def board(*arguments, **keys):
    return tables(*arguments, **keys).leaderboard.set_index("method")


def test_a_row_holds_its_own_runs_mean_deviation_and_t_interval():
    own = [0.6, 0.7, 0.72, 0.65, 0.9]
    expected = [np.mean(own), np.std(own, ddof=1), *stats.ttest_1samp(own, 0).confidence_interval()]
    columns = ["mcc", "mcc_sd", "mcc_low", "mcc_high"]
    alone, beside = tables({"a": [own]}), tables({"a": [own], "b": [[0.0, 0.1, 1, FAILS, 0]]})
    for table in (alone.leaderboard, alone.settings, beside.leaderboard, beside.settings):
        assert table.loc[0, columns].tolist() == pytest.approx(expected)
        assert table.loc[0, ["mcc_worst", "reconstruction_worst", "n_runs"]].tolist() == [
            0.6,
            1.4,
            5,
        ]


def test_an_interval_stays_within_the_metrics_bounds():
    row = board({"a": [[0.0, 1.0, 1.0]]}).loc["a"]
    assert (row["mcc_low"], row["mcc_high"], row["reconstruction_low"]) == (0, 1, 0)


def test_a_seed_is_scored_under_the_others_choice_and_every_choice_is_shown():
    found = tables({"a": [[0.5, 0.5, 0.5], [1.0, 0.4, 0.4]]})
    row = found.leaderboard.iloc[0]
    assert row["mcc"] == pytest.approx((0.5 + 0.4 + 0.4) / 3)
    assert row[["params", "selection", "n_settings"]].tolist() == [
        '{"beta": 1.0}',
        "other_seeds",
        2,
    ]
    assert json.loads(row["settings_used"]) == [
        {"params": {"beta": 1.0}, "seeds": 2},
        {"params": {"beta": 0.0}, "seeds": 1},
    ]
    assert found.runs["chosen"].tolist() == [True, False, False, False, True, True]


def test_the_best_mean_and_a_single_seed_are_called_optimistic():
    found = tables({"a": [[0.5, 0.5, 0.5], [1.0, 0.4, 0.4]]}, select="best")
    row = found.leaderboard.iloc[0]
    assert row["mcc"] == pytest.approx(0.6) and row["selection"] == "best (optimistic)"
    assert found.runs["chosen"].tolist() == [False] * 3 + [True] * 3
    row = board({"a": [[0.5], [0.7]]}).loc["a"]
    assert row["mcc"] == 0.7 and "optimistic" in row["selection"] and np.isnan(row["mcc_low"])


def test_choosing_without_labels():
    row = board({"a": [[0.5, 0.6], [0.9, 0.9]]}, errors=[1, 9], select="reconstruction").loc["a"]
    assert row["mcc"] == pytest.approx(0.55) and row["selection"] == "reconstruction"


def test_failures_count_as_the_worst_possible_score():
    found = board({"broken": [[FAILS] * 4], "flaky": [[1, 1, FAILS, FAILS]], "steady": [[0.6] * 4]})
    assert found.index.tolist() == ["steady", "flaky", "broken"]
    assert found["n_failed"].tolist() == [0, 2, 4] and found["rank"].tolist() == [1, 2, 3]
    assert found.loc["flaky", ["mcc", "reconstruction"]].tolist() == [0.5, np.inf]
    assert np.isnan(found.loc["broken", "mcc"]) and found.loc["broken", "behind_leader"]


@pytest.mark.parametrize("rank_by", ["mcc", "reconstruction"])
@given(st.integers(0, 10**6))
def test_crashing_never_helps_a_method_or_a_setting(rank_by, seed):
    rng = np.random.default_rng(seed)
    scores = {name: rng.random((1, 5)) * rng.random() for name in "abc"}
    before = board(scores, rank_by=rank_by).loc["a"]
    intact = scores["a"][0].copy()
    scores["a"][0, rng.choice(5, rng.integers(1, 5), replace=False)] = FAILS
    after = board(scores, rank_by=rank_by).loc["a"]
    assert after["rank"] >= before["rank"]
    assert after["mcc"] < before["mcc"] and after["reconstruction"] > before["reconstruction"]
    for select in ("best", "reconstruction"):
        chosen = board({"a": [scores["a"][0], intact]}, rank_by=rank_by, select=select)
        assert chosen.loc["a", "params"] == '{"beta": 1.0}'


def test_failures_do_not_hide_a_deficit_by_widening_the_spread():
    found = board({"a": [[0.9, 0.91, 0.92, 0.9, 0.9]], "b": [[0.9, 0.91, 0.92, 0.9, FAILS]]})
    assert found["behind_leader"].tolist() == [False, True]


@pytest.mark.parametrize("rank_by", ["mcc", "reconstruction"])
def test_ranks_pairs_and_the_overall_ranking(rank_by):
    spread = np.linspace(0, 0.05, 8)
    scores = {"poor": [0.2 + spread], "good": [0.9 + spread], "alike": [0.89 + spread]}
    found = tables(scores, ("sector", "box"), rank_by=rank_by)
    for table in (found.leaderboard[:3], found.overall):
        assert table[["method", "rank", "behind_leader"]].to_numpy().tolist() == [
            ["good", 1, False],
            ["alike", 2, False],
            ["poor", 3, True],
        ]
    pairs = found.pairs.set_index(["dataset", "method", "other"]).loc["box"].loc["good"]
    assert pairs["verdict"].to_dict() == {"alike": "not separated", "poor": "better"}
    assert pairs.loc["poor", "chance_of_beating"] == 1
    assert abs(pairs.loc["poor", "difference"]) == pytest.approx(0.7)
