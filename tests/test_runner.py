import io
import json
import re
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import ROOT, command_here, open_data, run, write, write_method
from rich.console import Console

import disbench
from disbench import InputError
from disbench.bench.cli import main
from disbench.bench.runner import progress
from disbench.bench.store.store import Store

SWEEP = """
    name: small
    seeds: 3
    datasets: [sector]
    methods:
      beta_vae: {beta: [0.03, 1]}
      pca:
    metrics: [mcc, mig]
    train: {steps: 30, width: 8}
"""


def arrays_written(out):
    return {path.name: path.stat().st_mtime_ns for path in out.glob("store/runs/*/*.safetensors")}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    return folder, run(write(folder / "s.yaml", SWEEP), folder / "results")


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "copy")


def test_the_three_tables(finished):
    folder, results = finished
    runs = pd.read_csv(folder / "results/small_runs.csv")
    assert list(runs)[:9] == [
        "dataset",
        "method",
        "params",
        "seed",
        "status",
        "mcc",
        "mig",
        "seconds",
        "error",
    ]
    assert (
        len(runs) == 9
        and set(runs["status"]) == {"ok"}
        and json.loads(runs["params"][0]) == {"beta": 0.03}
    )
    assert len(pd.read_csv(folder / "results/small_settings.csv")) == len(results.settings) == 3
    board = pd.read_csv(folder / "results/small_leaderboard.csv").set_index("method")
    assert board.loc["pca", ["n_runs", "n_failed", "n_settings"]].tolist() == [3, 0, 1]
    assert board.loc["pca", "mcc"] == pytest.approx(0.93, abs=0.01)
    assert (board["mcc_low"] <= board["mcc"]).all() and (board["mcc"] <= board["mcc_high"]).all()
    assert board["mcc_ceiling"].min() == pytest.approx(1) and board["mcc_chance"].max() < 0.05
    assert {Store(folder / "results").run(key).stack for key in runs["run"][:6]} == {6}
    assert runs["engine"].tolist() == ["recorded"] * 6 + ["plain"] * 3


def test_the_same_command_gives_identical_scores_and_other_jobs_close_ones(finished, tmp_path):
    folder, results = finished
    assert (
        run(folder / "s.yaml", tmp_path / "a")
        .runs[["mcc", "mig"]]
        .equals(results.runs[["mcc", "mig"]])
    )
    assert run(folder / "s.yaml", tmp_path / "b", jobs=2).runs["mcc"].tolist() == pytest.approx(
        results.runs["mcc"].tolist(), abs=1e-4
    )


def test_a_rerun_trains_only_what_is_new(copy):
    before = arrays_written(copy / "results")
    results = run(
        write(copy / "s.yaml", SWEEP.replace("mig]", "mig, reconstruction, agreement]")),
        copy / "results",
    )
    assert arrays_written(copy / "results") == before
    assert results.runs[["reconstruction", "agreement"]].notna().all().all()

    (copy / "methods").mkdir()
    shutil.copy(ROOT / "methods/gdrae.py", copy / "methods/my_copy.py")
    results = run(
        write(copy / "s.yaml", SWEEP.replace("pca:", "pca:\n      my_copy:")), copy / "results"
    )
    after = arrays_written(copy / "results")
    assert len(after) == len(before) + 3 and after.items() >= before.items()
    assert set(results.leaderboard["method"]) == {"beta_vae", "pca", "my_copy"}


def test_a_stored_model_encodes_and_decodes_in_the_datas_units(finished):
    _, results = finished
    data = open_data("sector")
    x = data.observe(data.scored_rows).numpy() * data.scale + data.offset
    pca = results.load("sector", "pca", 0)
    assert pca.decode(pca.encode(x)) == pytest.approx(x, abs=1e-4) and pca.sample(5).shape == (5, 2)
    row = results.runs.iloc[0]
    codes = disbench.load(row["run"], results.out).encode(x)
    assert disbench.score(codes, data.scored_values, "mcc")["mcc"] == pytest.approx(
        row["mcc"], abs=1e-6
    )


def test_failures_are_recorded_counted_and_retried(tmp_path):
    write_method(
        tmp_path,
        "flaky",
        extra="def fit(self, x):\n    assert self.setup.seed != 1 or os.path.exists('fixed'), 'unlucky'",
    )
    write(
        tmp_path / "methods/collapsed.py",
        "from disbench import Method\nclass Collapsed(Method):\n    def encode(self, x):\n        return 0 * x",
    )
    write(
        tmp_path / "s.yaml",
        SWEEP.replace("[0.03, 1]", "[0.03, 1e39]").replace("pca:", "flaky:\n      collapsed:"),
    )
    result = command_here("run", "s.yaml", "--jobs", "1", "--no-report", cwd=tmp_path)
    runs = pd.read_csv(tmp_path / "results/small_runs.csv")
    assert result.returncode == 1 and "4 of 12 runs failed" in result.stdout
    assert "".join(status[0] for status in runs["status"]) == "ooofff" + "ofo" + "ooo"
    assert (
        "not finite" in runs["error"][3]
        and "flaky.py, line 10: AssertionError: unlucky" in runs["error"][7]
    )
    board = pd.read_csv(tmp_path / "results/small_leaderboard.csv").set_index("method")
    assert board.loc["flaky", "n_failed"] == 1 and board.loc["flaky", "mcc"] == pytest.approx(
        runs["mcc"][6:9].sum() / 3
    )
    assert board.loc["collapsed", ["mcc", "mig", "n_failed"]].tolist() == [0, 0, 0]

    (tmp_path / "fixed").touch()
    assert (
        "8 stored, 4 to train"
        in command_here("run", "s.yaml", "--jobs", "1", "--no-report", cwd=tmp_path).stderr
    )
    assert pd.read_csv(tmp_path / "results/small_runs.csv")["status"][7] == "ok"


def test_restarts_keep_the_lowest_loss_and_count_their_cost(tmp_path):
    methods = {"once": {"use": "ae"}, "often": {"use": "ae", "restarts": 6}}
    results = run(
        {
            "seeds": 3,
            "datasets": "box",
            "methods": methods,
            "metrics": "mcc",
            "train": {"steps": 10},
        },
        tmp_path,
    )
    losses = np.reshape(
        [
            Store(tmp_path).arrays(key, "curve/")["curve/reconstruction"][-1]
            for key in results.runs["run"]
        ],
        (2, 3),
    )
    assert (losses[1] <= losses[0] + 1e-5).all() and (losses[1] < losses[0] - 1e-3).any()
    assert json.loads(results.runs["params"][3]) == {"restarts": 6}


def test_a_scikit_learn_transformer_and_a_failing_metric(tmp_path):
    method = """
        from sklearn.decomposition import KernelPCA
        from disbench import Transformer
        class Kernel(Transformer):
            def transformer(self):
                return KernelPCA(self.setup.latents, kernel="rbf", random_state=self.setup.seed)
    """
    write(tmp_path / "methods/kernel.py", method)
    write(
        tmp_path / "metrics/nan.py",
        "from disbench import Metric\nclass M(Metric):\n    def score(self, sample):\n        return float('nan')",
    )
    sweep = (
        "{seeds: 1, datasets: {hues: {size: 4}}, methods: kernel, metrics: [mcc, reconstruction]}"
    )
    row = run(write(tmp_path / "s.yaml", sweep), tmp_path / "out").runs.iloc[0]
    assert row["status"] == "ok" and row["mcc"] > 0.1 and np.isnan(row["reconstruction"])
    row = run(
        write(tmp_path / "s.yaml", sweep.replace("reconstruction", "nan")), tmp_path / "out"
    ).runs.iloc[0]
    assert row["status"] == "ok" and row["mcc"] > 0.1 and "nan is not finite" in row["error"]


def test_what_the_recorder_declines_trains_plainly_and_is_said_once(finished, tmp_path, caplog):
    write_method(tmp_path, body="x = x if step.index > 2 else -x", extra="stackable = True")
    methods = """mine: {weight: [1.0, 2.0]}
      qlae: {weight_decay: [0.1, 1]}
      beta_vae: {beta: 0.03, engine: plain}"""
    sweep = SWEEP.replace("beta_vae: {beta: [0.03, 1]}\n      pca:", methods)
    runs = run(write(tmp_path / "s.yaml", sweep), tmp_path / "out").runs
    assert set(runs["status"]) == {"ok"}
    assert runs["engine"].tolist() == ["plain"] * 6 + ["recorded"] * 6 + ["plain"] * 3
    (message,) = caplog.messages
    assert message.startswith("mine: it trains as plain PyTorch, because") and "line 11" in message
    assert runs["mcc"][-3:].tolist() == pytest.approx(
        finished[1].runs["mcc"][:3].tolist(), abs=1e-4
    )


def test_a_model_that_reloads_differently_is_scored_as_trained_and_never_loaded(tmp_path, caplog):
    extra = """
        def fit(self, x):
            self.finish = lambda z: torch.cat([z.square().sum(1, True), z[:, 1:]], 1)
        def encode(self, x):
            return getattr(self, "finish", torch.clone)(x)
    """
    write_method(tmp_path, extra=extra)
    sweep = "{seeds: 1, datasets: sector, methods: mine, metrics: [mcc, reconstruction], train: {steps: 2}}"
    results = run(write(tmp_path / "s.yaml", sweep), tmp_path / "out")
    data = open_data("sector")
    x = data.observe(data.scored_rows).numpy()
    expected = disbench.score(np.c_[(x**2).sum(1), x[:, 1]], data.scored_values, ["mcc", "mig"])
    assert results.runs["status"][0] == "ok" and results.runs["reconstruction"][0] > 0
    assert results.runs["mcc"][0] == pytest.approx(expected["mcc"], abs=1e-6)
    assert "its models cannot be loaded again" in caplog.text
    with pytest.raises(InputError, match="gives other codes"):
        results.load("sector", "mine", 0)
    later = run(write(tmp_path / "s.yaml", sweep.replace("mcc", "mig")), tmp_path / "out")
    assert later.runs["mig"][0] == pytest.approx(expected["mig"], abs=1e-6)


def test_a_model_is_rebuilt_from_the_restart_that_was_kept_and_checked(tmp_path):
    path = tmp_path / "methods/projected.py"
    write(path, (ROOT / "tests/data/plugins/methods/projected.py").read_text())
    sweep = "{seeds: 2, datasets: sector, methods: projected, metrics: mcc, train: {steps: 9, restarts: 4}}"
    results = run(write(tmp_path / "s.yaml", sweep), tmp_path / "out")
    store, data = Store(results.out), open_data("sector")
    assert [store.run(key).kept_seed for key in results.runs["run"]] != [0, 1]
    x = data.observe(data.scored_rows).numpy() * data.scale + data.offset
    generator = torch.get_rng_state()
    for key in results.runs["run"]:
        codes = disbench.load(key, results.out, tmp_path).encode(x)
        assert abs(codes - store.arrays(key, "codes")["codes"]).max() < 1e-5
    assert torch.equal(torch.get_rng_state(), generator)
    write(path, path.read_text().replace("x @ self.projection", "x @ self.projection.T"))
    with pytest.raises(InputError, match="its code has changed"):
        results.load("sector", "projected", 0)


def test_two_projects_sweeps_never_replace_each_other(copy, tmp_path):
    out, before = copy / "results", (copy / "results/small_runs.csv").read_text()
    other = write(tmp_path / "other/s.yaml", SWEEP.replace("beta_vae: {beta: [0.03, 1]}", ""))
    run(copy / "s.yaml", out)
    with pytest.raises(InputError, match="named 'small', which comes from .*other/s.yaml would"):
        run(other, out)
    assert (out / "small_runs.csv").read_text() == before
    assert len(Store(out).manifests()[0].run_keys) == 9
    # A sweep that is renamed and extended loses nothing.
    (copy / "s.yaml").unlink()
    assert (
        len(run(write(copy / "new.yaml", SWEEP.replace("pca:", "pca:\n      ica:")), out).runs)
        == 12
    )
    assert main(["store", str(out), "--forget", "small"]) == 0
    assert len(run(other, out).runs) == 3


def test_damaged_runs_are_reported_and_redone(copy, finished, caplog):
    store, keys = Store(copy / "results"), finished[1].runs["run"]
    store.path("runs", keys[6]).write_text('{"format": 1, "met')
    content = bytearray(store.arrays_path(keys[7]).read_bytes())
    content[-1] ^= 1
    store.arrays_path(keys[7]).write_bytes(content)
    store.arrays_path(keys[8]).unlink()
    with pytest.raises(InputError, match="undamaged"):
        disbench.load(keys[7], store.out)
    assert run(copy / "s.yaml", store.out).runs["mcc"].equals(finished[1].runs["mcc"])
    assert all(key in caplog.text and store.intact_run(key, thorough=True) for key in keys[6:])


def test_users_files_are_never_overwritten(copy, tmp_path):
    notes = write(copy / "results/small/leaderboard.md", "mine")
    run(copy / "s.yaml", copy / "results", report=True)
    assert notes.read_text() == "mine"
    edited = write(copy / "results/small_runs.csv", "my notes")
    with pytest.raises(InputError, match="small_runs.csv was put there or edited"):
        run(copy / "s.yaml", copy / "results")
    assert edited.read_text() == "my notes"
    write(tmp_path / "other/store/shopping.txt", "milk")
    with pytest.raises(InputError, match="not disbench's"):
        run(copy / "s.yaml", tmp_path / "other")


def test_cleaning_removes_only_unused_runs(copy, capsys, monkeypatch):
    out = copy / "results"
    mine = write(next(out.glob("store/runs/*")) / "notes.json", "{}")
    run(write(copy / "s.yaml", SWEEP.replace("seeds: 3", "seeds: 2")), out)
    assert main(["store", str(out)]) == 0 and len(arrays_written(out)) == 9
    assert ["(unused)", "3"] in [line.split()[:2] for line in capsys.readouterr().out.splitlines()]
    for answer in ("", "n\n"):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        assert main(["store", str(out), "--forget", "small", "--clean"]) == 1
        assert ["beta_vae", "6"] in [
            line.split()[:2] for line in capsys.readouterr().out.splitlines()
        ]
        assert len(arrays_written(out)) == 9 and Store(out).manifests()
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert main(["store", str(out), "--clean"]) == 0 and len(arrays_written(out)) == 6
    assert main(["store", str(out), "--forget", "small", "--clean", "--yes"]) == 0
    assert not arrays_written(out) and mine.exists()
    assert {path.name for path in out.glob("store/locks/*")} <= {"records.lock", "outputs.lock"}


def test_a_dry_run_writes_nothing(copy):
    write(copy / "s.yaml", SWEEP.replace("seeds: 3", "seeds: 4"))
    before = sorted(copy.rglob("*"))
    result = command_here("run", "s.yaml", "--dry-run", "--jobs", "1", cwd=copy)
    assert "12 runs: 9 stored, 3 to train" in result.stdout and "kB of disk" in result.stdout, (
        result.stderr
    )
    assert sorted(copy.rglob("*")) == before


def test_shards_merge_into_the_whole_sweep(finished, tmp_path):
    folder, whole = finished
    parts = [run(folder / "s.yaml", tmp_path / f"part{n}", shard=(n, 2)) for n in (1, 2)]
    assert sorted(len(part.runs) for part in parts) == [4, 5]
    assert (
        main(
            [
                "report",
                *(str(part.out) for part in parts),
                "--out",
                str(tmp_path / "all"),
                "--jobs",
                "1",
            ]
        )
        == 0
    )
    merged = pd.read_csv(tmp_path / "all/small_runs.csv")
    assert merged["run"].tolist() == whole.runs["run"].tolist()
    assert merged["mcc"].tolist() == pytest.approx(whole.runs["mcc"].tolist(), abs=1e-4)


def test_unlike_protocols_are_not_pooled(finished, tmp_path, capsys):
    other = SWEEP.replace("steps: 30", "steps: 31").replace("beta_vae: {beta: [0.03, 1]}", "")
    run(write(tmp_path / "s.yaml", other), tmp_path / "other")
    assert (
        main(
            [
                "report",
                str(finished[1].out),
                str(tmp_path / "other"),
                "--out",
                str(tmp_path / "all"),
            ]
        )
        == 2
    )
    assert (
        "differ in data set sector (steps)" in capsys.readouterr().err
        and not (tmp_path / "all").exists()
    )


def test_a_newer_store_is_refused(copy):
    write(copy / "results/store/format.json", '{"format": 99}')
    with pytest.raises(InputError, match="upgrade disbench"):
        run(copy / "s.yaml", copy / "results")


def test_progress_that_is_taken_back_leaves_no_absurd_estimate(monkeypatch):
    """A stack's partial progress is subtracted when it ends, which leaves only rounding error."""
    monkeypatch.setattr(progress, "LOG_EVERY", -1)
    console = Console(file=io.StringIO())
    with progress.tracking(console, runs=1, work=1e9) as tracker:
        for work in (1e8 + 0.1, 2e8 + 0.2, 3e8 + 0.3):
            tracker.advance(work)
        tracker.advance(1e-7 - tracker.bar.tasks[0].completed)
    assert re.findall(r"\d+%", console.file.getvalue()) == ["10%", "30%", "60%"]


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, a DataLoader does not fork")
def test_a_script_runs_a_method_with_a_dataloader_and_keeps_its_own_settings(tmp_path):
    plugin = """
        import torch
        from disbench.methods.pca import PCA
        torch.backends.cudnn.benchmark = True
        class Rows(list):
            pass
        class Mine(PCA):
            def fit(self, x):
                loader = torch.utils.data.DataLoader(Rows(x[:50]), 25, num_workers=1)
                super().fit(torch.cat(list(loader)))
    """
    write(tmp_path / "methods/mine.py", plugin)
    sweep = write(tmp_path / "s.yaml", "{seeds: 1, datasets: box, methods: mine, metrics: mcc}")
    assert run(sweep, tmp_path / "out", processes=True).runs["error"].tolist() == [""]
    assert not torch.backends.cudnn.benchmark
