"""Starting, trying, debugging, watching and extending a sweep."""

import json
import re
import subprocess

import pandas as pd
import pytest
import torch
from helpers import AUTOENCODER, COMMAND, ROOT, cli, environment, plan, run, write, write_method

import disbench
from disbench import InputError
from disbench.bench.api.running import plan_file
from disbench.bench.runner.watching import Watcher
from disbench.bench.runner.workers import Worker
from disbench.bench.sweep.reading import SweepFile, Trial

SMALL = {"seeds": 2, "datasets": "sector", "metrics": "mcc"}
COUNTING = """
def build(self):
    super().build()
    self.norm, self.seen = torch.nn.BatchNorm1d(2), []
def optimizers(self, lr):
    optimizer = torch.optim.Adam(self.parameters(), lr)
    self.decay = torch.optim.lr_scheduler.StepLR(optimizer, 7)
    return [optimizer]
def after_step(self):
    self.decay.step()
def fit(self, x):
    next(self.encoder.parameters()).mul_(2)
def encode(self, x):
    self.seen.append(0)
    return self.encoder(x)
"""
COUNTING_LOSS = (
    "self.seen.append(0)\nx = self.norm(x) + len(self.seen) / 100 + 0.1 * torch.randn(2)"
)


def weights(results, method, seed=0):
    return torch.cat(
        [w.flatten() for w in results.load("sector", method, seed).method.parameters()]
    )


def test_a_starter_project_and_a_trial_that_leaves_its_tables_alone(tmp_path, monkeypatch, capsys):
    assert cli("init", tmp_path / "new") == 0 and cli("init", tmp_path / "new") == 2
    monkeypatch.chdir(tmp_path / "new")
    sweep = tmp_path / "new/sweep.yaml"
    sweep.write_text(
        sweep.read_text().replace("steps: 2000, score_every: 500", "steps: 4, engine: plain")
    )
    assert cli("run", "sweep.yaml", "--no-report") == 0
    full = (tmp_path / "new/results/sweep_runs.csv").read_bytes()
    trial = ["--seeds", "1", "--only", "my-method", "--set", "methods.my_method.noise=0.1"]
    capsys.readouterr()
    assert cli("run", "sweep.yaml", "--no-report", *trial) == 0
    assert "1 run: 1 stored" in capsys.readouterr().err
    assert len(pd.read_csv("results/sweep-trial_runs.csv")) == 1
    assert cli("store", "--clean", "--yes") == 0 and "Removed 0 runs" in capsys.readouterr().out
    assert (tmp_path / "new/results/sweep_runs.csv").read_bytes() == full


def test_a_set_length_reaches_every_entry(tmp_path):
    content = SMALL | {"datasets": {"box": {"steps": 50}, "sector": None}, "seeds": [7, 8]}
    content["methods"] = {"ae": {"train": {"steps": 70}, "datasets": "box"}, "pca": None}
    trial = Trial(1, ("ae",), ("train.steps=1e1",))
    (setting,) = plan_file(SweepFile(content, tmp_path, trial=trial)).manifest.settings
    assert (setting.train["steps"], setting.seeds) == (10, [7])
    with pytest.raises(InputError, match="Did you mean 'steps'"):
        plan_file(SweepFile(content, tmp_path, trial=Trial(settings=("train.step=1",))))


def test_a_shipped_study_is_found_by_its_name():
    assert (ROOT / "sweep.yaml").read_text() == (ROOT / "sweeps/quickstart.yaml").read_text()
    assert plan("quickstart").manifest.name == "quickstart"
    with pytest.raises(InputError, match="Did you mean 'paper'"):
        plan("papre")


def test_debugging_stops_at_a_breakpoint_and_gives_the_traceback(tmp_path):
    write_method(tmp_path, body="if step.index == 2:\n    breakpoint()\n    1 / 0")
    write(tmp_path / "s.yaml", "{datasets: sector, methods: [pca, mine], metrics: mcc}")
    result = subprocess.run(
        [*COMMAND, "run", "s.yaml", "--debug"],
        cwd=tmp_path,
        env=environment(),
        input="p x.shape\ncontinue\n",
        capture_output=True,
        text=True,
    )
    assert "torch.Size([128, 2])" in result.stdout and result.returncode == 1
    assert "in loss" in result.stderr and "ZeroDivisionError" in result.stderr
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    "extra, message",
    [
        (
            "def encode(self, x):\n    z = self.encoder(x)\n    return z, z",
            r"line 11: encode.*not tuple",
        ),
        ("def decode(self, z):\n    return z.numpy()", r"line 10: decode\(\) must return"),
        (
            "def optimizers(self, lr):\n    return torch.optim.SGD(self.parameters())",
            "line 10: optim",
        ),
        ("def lr_factor(self, progress, schedule):\n    pass", "line 10: lr_factor.*not NoneType"),
    ],
)
def test_a_wrong_return_type_names_its_line(tmp_path, extra, message):
    write_method(tmp_path, extra=extra)
    content = SMALL | {"seeds": 1, "methods": "mine", "train": {"steps": 1}}
    assert run(SweepFile(content, tmp_path), tmp_path).runs["error"].str.contains(message).all()


@pytest.fixture
def project(tmp_path):
    write_method(tmp_path, body=COUNTING_LOSS, extra=COUNTING)

    def run_it(out, methods=("mine", "beta_vae"), time_limit=None, **train):
        content = SMALL | {"methods": list(methods), "train": train, "time_limit": time_limit}
        return run(SweepFile(content, tmp_path), tmp_path / out)

    return run_it


def test_scoring_along_the_way_changes_no_result(project, tmp_path):
    usual, watched = project("a", steps=20), project("b", steps=20, score_every=8)
    short = project("a", steps=8, schedule="constant")
    for method in ("mine", "beta_vae"):
        assert torch.equal(weights(usual, method), weights(watched, method))
    assert usual.runs["run"].tolist() == watched.runs["run"].tolist()
    curves = pd.read_csv(tmp_path / "b/sweep_curves.csv")
    assert list(curves) == [
        *["dataset", "method", "params", "seed", "step"],
        "loss_error",
        "loss_kl",
        "loss_reconstruction",
        "mcc",
    ]
    scored = curves.dropna(subset="mcc")
    assert scored["step"].tolist() == [8, 16, 20] * 4 and len(curves) == 80
    # `mine` has its own schedule, so after 8 steps it is the model that was trained for 8.
    assert scored["mcc"].iloc[0] == pytest.approx(short.runs["mcc"].iloc[0], abs=1e-9)
    assert watched.figures["sector-steps"].axes[0].get_xlabel() == "Step"
    other = project("b", ["beta_vae"], steps=20, score_every=15).curves
    assert other.dropna(subset="mcc")["step"].tolist() == [15, 20] * 2
    assert project("b", steps=20, score_every=8).runs.equals(watched.runs)
    assert pd.read_csv(tmp_path / "b/sweep_curves.csv").equals(curves)


@pytest.mark.parametrize("restarts", [1, 2])
def test_more_steps_go_on_from_a_finished_run(project, restarts, monkeypatch):
    train = {"schedule": "constant", "restarts": restarts, "score_every": 16}
    afresh = project("a", steps=26, **train)
    project("b", steps=20, **train)
    steps, take_step = [], disbench.bench.train.trainer.Trainer._take_step
    monkeypatch.setattr(
        "disbench.bench.train.trainer.Trainer._take_step",
        lambda t: (steps.append(t.step), take_step(t)),
    )
    longer = project("b", steps=26, **train)
    assert min(steps) == 20 and len(longer.curves.dropna(subset="mcc")) == 8
    for method in ("mine", "beta_vae"):
        assert torch.equal(weights(afresh, method, 1), weights(longer, method, 1))
    assert longer.curves["loss_error"].mean() == pytest.approx(
        afresh.curves["loss_error"].mean(), rel=0.05
    )


def test_a_run_that_depends_on_its_length_starts_afresh():
    sweep = SMALL | {
        "methods": {"ae": {"schedule": ["cosine", "constant"]}, "gdrae": {"schedule": "constant"}}
    }
    assert [bool(s.lineage) for s in plan(sweep).manifest.settings] == [False, True, False]


def test_a_run_out_of_time_is_scored_loaded_and_later_finished(project):
    stopped = project("a", ["mine"], time_limit=1e-6, steps=30)
    assert stopped.runs[["status", "step"]].to_numpy().tolist() == [["stopped", 1]] * 2
    assert stopped.runs["mcc"].gt(0).all() and stopped.load("sector", "mine").run.stopped_at == 1
    assert "mine ‡" in repr(stopped) and "2 stopped" in repr(stopped)
    assert project("a", ["mine"], time_limit=1e-6, steps=30).runs.equals(stopped.runs)
    finished, afresh = (project(out, ["mine"], steps=30) for out in "ab")
    assert set(finished.runs["status"]) == {"ok"}
    assert torch.equal(weights(finished, "mine"), weights(afresh, "mine"))


def test_a_sweep_can_be_watched_while_it_runs(tmp_path, monkeypatch, capsys):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    monkeypatch.setattr(Worker, "segment_seconds", 0)
    monkeypatch.setattr("disbench.bench.runner.segments.MOST_UNSAVED_SECONDS", 0)
    monkeypatch.setattr("disbench.bench.runner.progress.LOG_EVERY", 0)
    monkeypatch.setattr("disbench.bench.runner.watching.WRITING_SHARE", 1e9)
    sweep = SMALL | {"methods": "ae", "train": {"steps": 12, "score_every": 4, "engine": "plain"}}
    update = Watcher.update

    def interrupt(*given):
        update(*given)
        if pd.read_csv(tmp_path / "sweep_curves.csv")["step"].max() == 6:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Watcher, "update", interrupt)
        run(sweep, tmp_path, quiet=False)
    assert "ae on sector, step 5/12 | reconstruction" in capsys.readouterr().err
    assert cli("report", tmp_path) == 0 and "6 of 12" in capsys.readouterr().out
    assert "Scores against steps" in (tmp_path / "sweep/report.html").read_text()
    assert run(sweep, tmp_path, tensorboard=True).unfinished.empty
    events = EventAccumulator(str(tmp_path / "sweep/tensorboard/sector/ae/seed0")).Reload()
    assert [event.step for event in events.Scalars("score/mcc")] == [4, 8, 12]
    assert len(events.Scalars("loss/reconstruction")) == 12


@pytest.mark.parametrize(("precision", "dtype"), [("bf16", "bfloat16"), ("fp32", "float32")])
def test_debugging_trains_in_the_sweeps_precision(precision, dtype, tmp_path, capsys):
    body = (
        "        first = next(m for m in self.encoder.modules() if hasattr(m, 'kernel_size'))\n"
        "        first.register_forward_hook(lambda m, x, maps: print('saw', maps.dtype))"
    )
    write(tmp_path / "methods/mine.py", AUTOENCODER.format(extra="", body=body))
    sweep = {"datasets": {"sprites": {"size": 8, "vary": ["x", "y"]}}, "methods": "mine"}
    sweep |= {"metrics": "mcc", "train": {"steps": 1, "precision": precision}}
    assert cli("run", write(tmp_path / "s.yaml", json.dumps(sweep)), "--debug") == 0
    assert re.search(r"saw torch.(\w+)", capsys.readouterr().out)[1] == dtype
