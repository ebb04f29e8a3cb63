"""Models that were trained elsewhere, notebooks, and sharing results."""

import shutil
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import (
    ROOT,
    cli,
    environment,
    grid_factors,
    noisy_code,
    open_data,
    plan,
    run,
    write,
    write_method,
)

import disbench
from disbench import InputError
from disbench.bench.sweep.reading import SweepFile, Trial

ENCODERS = """
import torch

def load(path):
    layer = torch.nn.Linear(2, 3)
    layer.load_state_dict(torch.load(path))
    return layer

def fixed(scale=1):
    return lambda x: scale * x
"""


def test_a_data_set_has_the_leaderboards_split():
    options = {"size": 16, "noise": 0.1, "correlate": ["x", "y"], "vary": ["x", "y", "orientation"]}
    split, data = disbench.dataset("sprites", **options), open_data("sprites", **options)
    x, factors = next(iter(torch.utils.data.DataLoader(split.scored, 300)))
    assert torch.equal(x, torch.cat(list(data.examples(data.scored_rows)))[:300])
    assert np.array_equal(factors, data.scored_values[:300]) and split.factors == data.factors
    seen = split.training[:5000][1].numpy()
    assert np.corrcoef(seen.T)[1, 2] > 0.7 and split.training[0][0].shape == (1, 16, 16)
    assert {tuple(row) for row in seen}.isdisjoint(map(tuple, data.scored_values))


@pytest.fixture
def models(tmp_path):
    write(tmp_path / "mine/encoders.py", ENCODERS)
    x, factors = disbench.dataset("sector").scored[:]
    np.save(tmp_path / "perfect.npy", factors)
    for seed in range(3):
        torch.manual_seed(seed)
        torch.save((layer := torch.nn.Linear(2, 3)).state_dict(), tmp_path / f"seed{seed}.pt")
        pd.DataFrame(layer(x).detach().numpy()).to_csv(tmp_path / f"sector_{seed}.csv")
    return lambda methods: write(
        tmp_path / "s.yaml",
        f"{{seeds: 3, datasets: sector, metrics: [mcc, reconstruction], methods: {methods}}}",
    )


def test_external_models_join_the_leaderboard(models, tmp_path):
    sweep = models("""{pca: , loaded: {encoder: "mine/encoders.py:load", checkpoint: "seed{seed}.pt"},
        written: {codes: "{dataset}_{seed}.csv"}, once: {codes: perfect.npy, supervision: labels},
        frozen: {encoder: "mine.encoders:fixed", arguments: {scale: 2}}}""")
    results = run(sweep, tmp_path / "out")
    board, scores = results.leaderboard.set_index("method"), results.runs.groupby("method")["mcc"]
    assert board["n_runs"].to_dict() == {
        "pca": 3,
        "loaded": 3,
        "written": 3,
        "once": 1,
        "frozen": 1,
    }
    assert board["external"].sum() == 4 and "once (external)" in repr(results)
    assert (
        board.loc["once", "mcc"] == pytest.approx(1)
        and board.loc["once", "supervision"] == "labels"
    )
    assert scores.get_group("loaded").tolist() == pytest.approx(
        scores.get_group("written").tolist()
    )
    torch.save(torch.nn.Linear(2, 3).state_dict(), tmp_path / "seed1.pt")
    changed = plan(sweep).manifest.run_keys - set(results.runs["run"])
    assert len(changed) == 3


@pytest.mark.parametrize(
    "entry, message",
    [
        ("{codes: [perfect.npy, perfect.npy]}", "one model is one run"),
        ("{encoder: 'mine/encoders.py:load'}", "missing a required argument: 'path'"),
        ("{codes: short.npy}", "7 rows of codes, and the data set has 15,000"),
        ("{encoder: 'mine/encoders.py:lod'}", "Did you mean 'load'"),
        ("{encoder: 'mine/encoders.py:load', checkpoint: 'a{seed}.pt'}", "a0.pt does not exist"),
    ],
)
def test_a_faulty_external_entry_is_refused_before_work(models, tmp_path, entry, message):
    np.save(tmp_path / "short.npy", np.ones((7, 2)))
    with pytest.raises(InputError, match=message):
        plan(models(f"{{theirs: {entry}}}"))


def test_classes_and_arrays_from_memory(tmp_path):
    @dataclass
    class Shift:
        by: torch.Tensor

    shift = Shift(torch.ones(1))

    scale = 1

    def moved(z, scale=scale):
        return scale * z + shift.by

    scale = None  # the function keeps the default that it was made with

    class Mine(disbench.Method):
        noise: float = 0.1

        def loss(self, x, step):
            z = moved(self.encoder(x)) + self.noise * step.normal((len(x), 2))
            return {"error": self.reconstruction(self.decoder(z), x)}

    factors = pd.DataFrame(grid_factors((3, 4), 200), columns=["a", "b"])
    data = {"x": torch.tensor(noisy_code(factors.to_numpy(), 4)), "factors": factors}
    sweep = {
        "seeds": 1,
        "datasets": {"own": data},
        "methods": {Mine: {"noise": [0.1, 0.2]}},
        "metrics": "mig",
    }
    sweep["train"] = {"steps": 3}
    results = run(sweep, tmp_path)
    assert set(results.runs["status"]) == {"ok"} and results.manifest.datasets[0].factors == [
        "a",
        "b",
    ]
    assert results.load("own", "Mine", noise=0.2).method.noise == 0.2
    with pytest.raises(InputError, match="choose from noise=0.1; noise=0.2"):
        results.load("own", "Mine", noise=0.3)
    assert disbench.open_results(tmp_path).leaderboard.equals(results.leaderboard)
    shift.by = torch.ones(1)
    assert plan(sweep).manifest.run_keys == set(results.runs["run"])
    shift.by += 1
    assert plan(sweep).manifest.run_keys.isdisjoint(results.runs["run"])


def test_the_example_notebook_runs(tmp_path):
    shutil.copy(ROOT / "docs/example.ipynb", tmp_path)
    variables = environment() | {"IPYTHONDIR": str(tmp_path / "ipython")}
    program = [sys.executable, "-m", "IPython", "--no-banner", "example.ipynb"]
    result = subprocess.run(program, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert result.returncode == 0 and "Error" not in result.stdout, result.stdout + result.stderr
    assert set(disbench.open_results(tmp_path / "results").runs["status"]) == {"ok"}


def test_scores_come_with_their_factors_and_matrices():
    factors = pd.DataFrame(grid_factors((3, 4), 600), columns=["a", "b"])
    scores = disbench.score(
        noisy_code(factors.to_numpy(), 3)[:, ::-1], factors, ["mig", "dci", "mcc"]
    )
    assert scores.by_factor["mig"].mean() == pytest.approx(scores["mig"])
    for name in ("mig", "dci_completeness", "mcc"):
        assert scores.matrices[name].idxmax().to_dict() == {"a": 2, "b": 1}


def test_folders_share_a_store_and_cleaning_spares_all_of_their_runs(tmp_path, capsys):
    sweep = {"seeds": 1, "datasets": "sector", "methods": "pca", "metrics": "mcc"}
    run(sweep, tmp_path / "a")
    run(sweep | {"methods": ["pca", "ica"]}, tmp_path / "b", store=tmp_path / "a")
    shutil.copytree(tmp_path / "b", tmp_path / "copy")
    run(sweep, tmp_path / "copy")
    assert not (tmp_path / "b/store/runs").exists()
    assert len(list(tmp_path.glob("a/store/runs/*/*.json"))) == 2
    assert cli("store", tmp_path / "a", "--clean", "--yes") == 0
    printed = capsys.readouterr().out
    assert "Removed 0 runs" in printed and "@b-" in printed and "@copy-" in printed
    assert [len(disbench.open_results(tmp_path / out).runs) for out in "ab"] == [1, 2]
    assert disbench.open_results(tmp_path / "b").load("sector", "ica").sample(2).shape == (2, 2)
    (tmp_path / "a").rename(tmp_path / "gone")
    with pytest.raises(InputError, match="which is not there"):
        run(sweep, tmp_path / "b")
    assert len(run(sweep, tmp_path / "b", store=tmp_path / "gone").runs) == 1


def test_the_resolved_sweep_reruns_where_it_lies_and_elsewhere(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("disbench.bench.report.figures.all_figures", lambda *_: [])
    project = tmp_path / "mine"
    write_method(project)
    pictures = np.random.default_rng(0).random((60, 8, 8))
    np.savez(project / "d.npz", x=pictures, factors=grid_factors((3, 4), 60))
    text = "{seeds: 1, datasets: {d: {use: arrays, path: d.npz}}, methods: mine, metrics: mcc, train: {steps: 2}}"
    first = run(write(project / "s.yaml", text), project / "results", report=True)
    resolved = project / "results/s/sweep.resolved.yaml"
    assert f"precision: {first.runs['precision'][0]}" in resolved.read_text()
    assert str(tmp_path) not in resolved.read_text()
    assert run(resolved, project / "results").runs["run"].equals(first.runs["run"])
    colleague = project.rename(tmp_path / "theirs")
    again = run(colleague / "results/s/sweep.resolved.yaml", tmp_path / "their results")
    assert again.runs["mcc"].equals(first.runs["mcc"])


def test_codes_in_the_order_of_the_file_are_not_scored_as_noise(tmp_path):
    factors = grid_factors((9, 7), rows=300) - 4
    codes = noisy_code(factors)
    np.savez(tmp_path / "d.npz", x=codes, factors=factors)
    data = disbench.dataset("arrays", path=tmp_path / "d.npz")
    assert (data.factors[0].low, data.factors[0].high) == (-4, 4)
    files = {"own": codes, "right": codes[data.scored.rows], "noise": codes[::-1].copy()}
    for name, content in files.items():
        np.save(tmp_path / name, content)
    methods = {name: {"codes": str(tmp_path / f"{name}.npy")} for name in files}
    datasets = {"arrays": {"path": str(tmp_path / "d.npz")}}
    sweep = {"datasets": datasets, "methods": methods, "metrics": "mcc"}
    runs = run(sweep, tmp_path / "out").runs.set_index("method")
    assert "the data's own rows" in runs["error"]["own"]
    assert runs["mcc"]["right"] > 0.95 and runs["mcc"]["noise"] < 0.3
    sweep["methods"] = {"two": {"codes": [methods[name]["codes"] for name in ("right", "noise")]}}
    assert len(plan(SweepFile(sweep, tmp_path, trial=Trial(seeds=1))).manifest.run_keys) == 1


def test_a_report_is_removed_only_once_the_tables_contradict_it(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("disbench.bench.report.figures.all_figures", lambda *_: [])
    sweep = write(tmp_path / "s.yaml", "{seeds: 1, datasets: box, methods: pca, metrics: mcc}")
    run(sweep, tmp_path / "out", report=True)
    run(tmp_path / "out/s/sweep.resolved.yaml", tmp_path / "out")
    assert (tmp_path / "out/s/report.html").exists()
    run(write(sweep, sweep.read_text().replace("1", "2")), tmp_path / "out")
    assert not (tmp_path / "out/s/report.html").exists() and "is removed" in caplog.text
