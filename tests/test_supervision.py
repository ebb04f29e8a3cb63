"""Pairs and labels: what is drawn, what a method is shown, and how it is ranked."""

import re

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import (
    ROOT,
    final_weights,
    open_data,
    plain,
    plan,
    recipe,
    resume,
    run,
    stacked,
    write,
    write_method,
)

from disbench import InputError, Labels, Neighbours, Pairs, check
from disbench.bench.core.noise import Noise
from disbench.bench.data.feed import Feed
from disbench.bench.report.boards import boards

COUNT = 20_000
GRID = """
import torch
from helpers import ROOT, write

from disbench import Factor, Generated

class Grid(Generated):
    def factors(self):
        kinds = {"a": "categorical", "b": "ordered", "c": "cyclic", "d": "ordered"}
        return [Factor(n, k, size) for (n, k), size in zip(kinds.items(), (3, 12, 20, 25))]

    def render(self, values):
        return values
"""


@pytest.fixture
def grid(tmp_path):
    (tmp_path / "datasets").mkdir()
    (tmp_path / "datasets/grid.py").write_text(GRID)
    return lambda **options: open_data("grid", tmp_path, **options)


def shown_factors(data, sees):
    """The factors of each pair, read back from the examples that a method is given."""
    x = Feed(data, sees).batches(Noise([0]), 0, 2 * COUNT).x[0].numpy() * data.scale + data.offset
    return np.split(x.round(), 2)


def drawn_values(data, sees):
    drawn = Feed(data, sees).drawn(Noise([0]), 0, 2 * COUNT)[0]
    return np.split(drawn if drawn.ndim == 2 else data.values[drawn], 2)


@pytest.mark.parametrize("changed", [1, 2, 4])
def test_exactly_k_factors_change_and_each_as_often(grid, changed):
    first, second = shown_factors(grid(), Pairs(changed))
    assert set((first != second).sum(1)) == {changed}
    assert (first != second).mean(0) == pytest.approx([changed / 4] * 4, abs=0.015)
    assert second.mean(0) == pytest.approx([1, 5.5, 9.5, 12], rel=0.03)


@pytest.mark.parametrize("sees", [Pairs(), Neighbours()])
def test_no_member_is_a_scored_held_out_or_fixed_row(grid, sees):
    data = grid(hold_out={"b": (0, 5), "d": (0, 9)})
    members = {tuple(row) for row in np.concatenate(shown_factors(data, sees))}
    assert members <= {tuple(row) for row in data.values[data.training_rows]}
    assert len(data.training_rows) < 12_000 and len(members) > 9_000
    first, second = shown_factors(grid(vary=["b", "d"]), sees)
    assert (first != second).any(0).tolist() == [False, True, False, True]


def test_both_members_follow_a_correlation(grid):
    data = grid(correlate=["b", "d"])
    single = data.values[data.sampled_rows(0, COUNT)]
    alone, *paired = (
        np.corrcoef(v[:, 1], v[:, 3])[0, 1] for v in (single, *shown_factors(data, Pairs()))
    )
    assert alone > 0.7 and paired == pytest.approx([alone] * 2, abs=0.03)


def test_neighbours_on_a_grid_take_slowvaes_steps(grid):
    first, second = shown_factors(grid(), Neighbours())
    steps = second - first
    assert not steps[:, 0].any() and steps.any(1).all()
    around = (steps[:, 2] + 10) % 20 - 10
    expected = (np.random.default_rng(0).laplace(0, np.log(20), 10**5).round() + 10) % 20 - 10
    assert abs(around).mean() == pytest.approx(abs(expected).mean(), rel=0.03)
    assert abs(steps[:, 2]).max() == 19  # across the seam


@pytest.mark.parametrize("noise, mean_step", [("laplace", 0.01), ("gaussian", 0.00798)])
def test_continuous_neighbours_stay_in_the_box(noise, mean_step):
    first, second = drawn_values(open_data("box", dim=3), Neighbours(0.01, noise))
    assert abs(second).max() <= 1 and abs(second - first).mean() / 2 == pytest.approx(
        mean_step, rel=0.03
    )


def test_continuous_pairs_are_rendered_like_any_row():
    data = open_data("sector", hold_out={"radius": (1.5, 2), "angle": (1, 2)})
    first, second = drawn_values(data, Pairs())
    assert (
        set((first != second).sum(1)) == {1}
        and not ((second[:, 0] > 1.5) & (second[:, 1] > 1)).any()
    )
    x = Feed(data, Pairs()).batches(Noise([0]), 0, 2 * COUNT).x[0, COUNT:].numpy()
    assert np.hypot(*(x * data.scale + data.offset).T) == pytest.approx(second[:, 0], abs=1e-5)


@pytest.fixture
def table(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"who": np.repeat(list("abcdefghij"), 30), "day": np.tile(np.arange(30), 10)}
    )
    frame["when"] = pd.Timestamp("2020-12-20") + pd.to_timedelta(frame["day"], "D")
    frame = frame.assign(
        level=rng.random(300), x0=np.repeat(np.arange(10), 30) + 0.5, x1=frame["day"] + 0.5
    )
    frame.drop(columns="day").sample(frac=1, random_state=0).to_csv(tmp_path / "t.csv", index=False)
    given = {"path": tmp_path / "t.csv", "factors": "level", "x": ["x0", "x1"]}
    return lambda **options: open_data("arrays", **given | options)


def test_a_users_groups_times_and_labels(table):
    data = table(groups="who", times="when", labels="Who")
    assert [factor.name for factor in data.factors] == ["level"]
    for sees, gaps in ((Pairs(), set(range(-29, 30)) - {0}), (Neighbours(), {1})):
        x = (
            Feed(data, sees).batches(Noise([0]), 0, 2 * COUNT).x[0].numpy() * data.scale
            + data.offset
        )
        who, day = (x[COUNT:] - x[:COUNT]).round().T
        assert not who.any() and set(day) == gaps
    x, labels = Feed(data, Labels()).batches(Noise([0]), 0, 500)
    assert (
        labels[0].tolist() == np.floor(x[0, :, 0].numpy() * data.scale[0] + data.offset[0]).tolist()
    )
    with pytest.raises(InputError, match="name the column that tells them apart"):
        Feed(table(times="when"), Neighbours())
    with pytest.raises(InputError, match="do not lie on a grid.*`groups`"):
        Feed(table(), Pairs())


def test_a_real_subset_of_a_grid_gives_pairs(real_data):
    data = open_data("dsprites", path=real_data / "dsprites/dsprites_subset.npz", size=8)
    first, second = drawn_values(data, Pairs())
    assert set((first != second).sum(1)) == {1}


@pytest.mark.parametrize(
    "dataset, method, message",
    [
        ("sector", "ivae", "no labels"),
        ("segments", "slow_vae", "depend on each other"),
        ("sector", {"ada_gvae": {"changed": 3}}, "2 factors, so 3 cannot change"),
        ("sector", {"ada_gvae": {"batch_size": 9}}, "must be even"),
        ({"sector": {"labels": "angle"}}, "ivae", "classes that rows share"),
    ],
)
def test_what_the_data_cannot_give_is_refused_before_training(dataset, method, message):
    with pytest.raises(InputError, match=message):
        plan({"datasets": dataset, "methods": method, "metrics": "mcc"})


@pytest.mark.parametrize("name, dataset", [("contrastive", "box"), ("ivae", "segments")])
def test_stacked_resumed_and_plain_runs_agree(name, dataset):
    data = open_data(dataset)
    made = recipe(name, data, steps=70)  # past the first block of pairs
    (alone,) = final_weights(plain(made, data, 5))
    together = final_weights(stacked(made, data, [4, 5]))[1]
    # Distances ignore the last bias, whose gradient is therefore only rounding error.
    torch.testing.assert_close(together[:-2], alone[:-2], atol=2e-3, rtol=0)
    interrupted = plain(made, data, 5)
    interrupted.advance(steps=33)
    assert torch.equal(final_weights(resume(plain(made, data, 5), interrupted))[0], alone)


def test_labels_reach_only_a_method_that_declares_them(tmp_path):
    data = open_data("segments")
    write_method(tmp_path, body="step.labels")
    with pytest.raises(TypeError, match=r"sees = Labels\(\)"):
        plain(recipe("mine", data, tmp_path), data).advance()


def test_a_method_for_pictures_only(tmp_path):
    path = write_method(tmp_path, extra='only_for = "pictures"', body="_, _, _, _ = x.shape")
    assert [finding for finding in check(path) if finding.status == "FAIL"] == []
    sweep = tmp_path / "s.yaml"
    sweep.write_text("{datasets: [box, hues], methods: [mine, pca], metrics: mcc}")
    assert plan(sweep).notes == ["mine is only for pictures, so it is left out on box."]
    sweep.write_text("{datasets: box, methods: [mine, pca], metrics: mcc}")
    with pytest.raises(InputError, match="only for pictures"):
        plan(sweep)


def test_like_is_ranked_with_like(tmp_path):
    methods = ["ivae", "untrained", "pca"]
    sweep = {"seeds": 3, "datasets": "segments", "methods": methods, "metrics": "mcc"}
    results = run(sweep | {"train": {"steps": 5}}, tmp_path)
    board = results.leaderboard
    assert board[["supervision", "rank"]].to_numpy().tolist() == [
        ["none", 1],
        ["none", 2],
        ["labels", 1],
    ]
    assert "ivae" not in set(results.pairs["method"]) and not board["behind_leader"].iloc[2]
    (shown,) = boards(results.manifest, board)
    assert "supervision" in shown.table().header and "With labels, ivae is" in shown.verdict()
    assert results.load("segments", "ivae", 0).sample(4).shape == (4, 5)


def test_the_tutorials_pair_method_trains_under_the_picture_benchmark(tmp_path):
    tutorial = (ROOT / "docs/supervision.md").read_text(encoding="utf-8")
    files = dict(re.findall(r"^`(\S+)`\n\n```\w+\n(.*?)```", tutorial, re.DOTALL | re.MULTILINE))
    assert files["methods/sparse_shift.py"].count("\n") < 30
    for name, text in files.items():
        write(tmp_path / name, text)
    assert "FAIL" not in {finding.status for finding in check(tmp_path / "methods/sparse_shift.py")}
    manifest = plan(tmp_path / "pairs.yaml").manifest
    assert len(manifest.run_keys) == 10 and manifest.supervisions == {"sparse_shift": "pairs"}
    assert manifest.benchmark.runs
