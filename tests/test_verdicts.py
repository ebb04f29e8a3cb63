"""Whole sweeps of methods that are told what to score."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import ROOT, cli, plan, run, run_in_warm_processes, write

from disbench import InputError


@pytest.fixture
def sweep(tmp_path):
    shutil.copytree(ROOT / "tests/data/verdicts", tmp_path, dirs_exist_ok=True)

    def written(scores, **keys):
        methods = {name: {"use": "told", "scores": told} for name, told in scores.items()}
        content = {"datasets": "sector", "methods": methods, "metrics": "gain"} | keys
        return write(tmp_path / "s.yaml", yaml.safe_dump(content, sort_keys=False))

    return written


def test_a_method_or_setting_that_mostly_crashes_loses_without_a_bound(sweep, tmp_path):
    scores = {"flaky": "0.01 x x x x", "steady": "0.02 0.021", "tuned": ["0.011 x x x x", "0.03"]}
    board = run(sweep(scores, metrics="cost"), tmp_path / "out").leaderboard
    assert board["method"].tolist() == ["steady", "tuned", "flaky"]
    assert board["cost"].tolist() == pytest.approx([0.0204, 0.03, np.inf])
    assert board["behind_leader"].tolist() == [False, True, True]


@pytest.mark.parametrize("fault", ["nan", "raise", "exit"])
def test_a_failing_metric_costs_only_its_own_score(sweep, tmp_path, fault):
    metrics = {"gain": None, "brittle": {"fault": fault}}
    runner = run_in_warm_processes if fault == "exit" else run
    results = runner(sweep({"a": "0.99", "b": "0.5"}, metrics=metrics, seeds=1), tmp_path / "out")
    board, runs = results.leaderboard.set_index("method"), results.runs
    assert board["gain"].to_dict() == pytest.approx({"a": 0.99, "b": 0.5})
    assert board["brittle_weak_failed"].tolist() == [1, 0] and board["n_failed"].sum() == 0
    assert board.loc["a", "brittle_sound_failed"] == (fault != "nan")
    assert set(runs["status"]) == {"ok"} and "brittle" in runs["error"][0] and not runs["error"][1]


def test_what_cannot_be_measured_is_said_before_training_and_shown_as_a_dash(
    sweep, tmp_path, capsys
):
    path = sweep({"a": "0.9", "b": "0.5"}, metrics=["bernoulli_loss", "gain"], seeds=2)
    assert cli("run", path, "--out", tmp_path / "out", "--no-report") == 0
    printed, reason = capsys.readouterr(), "bernoulli_loss does not apply to sector: "
    assert reason in printed.err and "Fewer than 3 seeds cannot separate any methods" in printed.err
    assert reason in " ".join(printed.out.split()) and " – " in printed.out
    board = pd.read_csv(tmp_path / "out/s_leaderboard.csv")
    assert board["bernoulli_loss"].isna().all() and board["method"].tolist() == ["a", "b"]


# Seeds 0 to 2 are reported and 3 to 5 searched, and each favours another setting.
SEARCHED = {"a": ["0.9 0.9 0.9 0.1 0.1 0.1", "0.4 0.5 0.6 0.7 0.7 0.7", "1 1 1 1 1 x"], "b": "0.2"}
SEARCH = {"tune": True, "seeds": 3, "search_seeds": [3, 4, 5]}


def test_a_search_has_seeds_of_its_own_and_only_its_winner_gets_the_others(sweep, tmp_path):
    path = sweep(SEARCHED, **SEARCH)
    results = run(path, tmp_path / "out")
    runs, row = results.runs[results.runs["method"] == "a"], results.leaderboard.iloc[0]
    assert runs.groupby("search")["seed"].agg(sorted).to_dict() == {
        False: [0, 1, 2],
        True: [3, 3, 3, 4, 4, 4, 5, 5, 5],
    }
    assert runs["chosen"].equals(~runs["search"]) and len(results.runs) == 15
    assert json.loads(row["params"])["scores"] == SEARCHED["a"][1]
    assert row[["gain", "gain_sd", "n_runs", "n_settings"]].tolist() == pytest.approx(
        [0.5, 0.1, 3, 3]
    )
    assert row["selection"] == "search seeds" and row["n_failed_in_search"] == 1
    assert results.load("sector", "a", 2).method.score.item() == pytest.approx(0.6)
    assert run(path, tmp_path / "out").leaderboard.equals(results.leaderboard)


def test_shards_of_a_search_add_up_to_the_whole(sweep, tmp_path):
    path = sweep(SEARCHED, **SEARCH)
    for shard in (1, 2, 1):
        results = run(path, tmp_path / "out", shard=(shard, 2))
    assert len(results.runs) == 15 and results.leaderboard["gain"][0] == pytest.approx(0.5)


def test_search_seeds_are_three_others_by_default(sweep):
    (first, *_) = plan(sweep(SEARCHED, tune=True, seeds=50)).manifest.settings
    assert first.seeds == first.search_seeds == [1_000_000, 1_000_001, 1_000_002]
    with pytest.raises(InputError, match="must not use the reported seeds"):
        plan(sweep(SEARCHED, **SEARCH | {"seeds": 4}))


def test_training_lengths_are_never_settings_to_choose_among():
    def cells(**keys):
        sweep = {"datasets": "sector", "methods": "ae", "metrics": "mcc"} | keys
        return [(s.dataset, s.method, s.train["steps"]) for s in plan(sweep).manifest.settings]

    assert cells(train={"steps": [5, 9]}) == [
        ("sector (steps=5)", "ae", 5),
        ("sector (steps=9)", "ae", 9),
    ]
    assert cells(methods={"ae": {"steps": [5, 9]}}) == [
        ("sector", "ae (steps=5)", 5),
        ("sector", "ae (steps=9)", 9),
    ]
