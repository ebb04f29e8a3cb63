"""What can be shown without a GPU, and what runs when there is one.

Tensors on torch's `meta` device hold no values. Like CUDA's they refuse to mix with the CPU's, and
reading one raises, so a step that runs on it has no stray tensor and never waits for the host.
Elsewhere, workers that are told of a GPU train on the CPU in its place.
"""

import json
import os
import shutil
import subprocess
import threading
from dataclasses import replace

import pandas as pd
import pytest
import torch
from helpers import (
    AUTOENCODER,
    COMMAND,
    call_here,
    cli,
    environment,
    fed,
    first_gradients,
    method_class,
    open_data,
    plain,
    plan,
    recipe,
    run,
    without_processes,
    write,
)
from torch.utils._python_dispatch import TorchDispatchMode

from disbench import InputError
from disbench.bench.api import gpu_report
from disbench.bench.core.noise import Noise
from disbench.bench.data import feed
from disbench.bench.data.feed import Feed
from disbench.bench.plugins.finding import available
from disbench.bench.runner import debugging, devices, dispatch, workers
from disbench.bench.runner.execution import Execution
from disbench.bench.runner.in_worker import gpu, process, sizing
from disbench.bench.runner.scorer import Scorer
from disbench.bench.store.store import Store
from disbench.bench.train.fast.stacked import Stacked
from disbench.bench.train.instance import Instance, Member
from disbench.bench.train.method import seen_by, takes_steps
from disbench.bench.train.trainer import Trainer

TRAINED = [name for name in available("methods", None) if takes_steps(method_class(name))]
# On CUDA these add in any order, or else take a much slower way: torch.use_deterministic_algorithms.
UNREPEATABLE = ("scatter_add", "scatter_reduce", "index_add", "put_", "upsample", "adaptive")
PICTURES = {"rooms": {"size": 8, "vary": ["floor_hue", "wall_hue"]}}
SMALL = {"seeds": 4, "metrics": "reconstruction", "train": {"steps": 3, "batch_size": 4}}


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names, self.blocking_copies = set(), 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        self.names.add(func.__name__)
        if func is torch.ops.aten._to_copy.default and args[0].is_cpu and result.is_meta:
            self.blocking_copies += not kwargs.get("non_blocking")
        return result


@pytest.fixture(scope="module")
def datasets():
    return (
        open_data("segments", dim=2, correlate=["s1", "s2"]),
        open_data("hues", noise=0.1),
        open_data("sprites", size=16, labels="shape"),
    )


@pytest.fixture
def rendering_on_meta(monkeypatch):
    """Its pictures cannot be compared with the CPU's."""
    monkeypatch.setattr(feed, "renders_alike", lambda data, device: True)


@pytest.fixture
def simulated(monkeypatch):
    """Two GPUs. `faults[gpu]` are the errors of its checks in turn, and None for one that passes."""
    faults = {"3": [], "5": []}
    monkeypatch.setenv("DISBENCH_GPU_WORKERS", "4")
    monkeypatch.setattr(
        devices, "visible_gpus", listed := lambda device: [] if device == "cpu" else list(faults)
    )
    monkeypatch.setattr("disbench.bench.runner.execution.visible_gpus", listed)

    class Checked(workers.Worker):
        def call(self, job, seconds=None):
            own = faults[self.gpu]
            if job is gpu.prepare_gpu and own and (fault := own.pop(0)):
                raise fault
            return self.gpu == "3"  # whether it has bfloat16

    monkeypatch.setattr(devices, "Worker", Checked)
    monkeypatch.setattr(process, "prepare_gpu", lambda: None)
    usual_job = dispatch.job_of

    def job_on_the_cpu(stack, *others):
        job = usual_job(stack, *others)
        return replace(job, recipe=replace(job.recipe, device="cpu"))

    monkeypatch.setattr(dispatch, "job_of", job_on_the_cpu)
    monkeypatch.setattr(
        "disbench.bench.runner.in_worker.training.training_data",
        lambda data, sees, device: Feed(data, sees),
    )
    devices.checked.cache_clear()
    yield faults
    devices.checked.cache_clear()


@pytest.mark.parametrize("room", [0, 2**30])
def test_examples_that_are_kept_on_the_device_give_the_same_batches(datasets, room):
    for data in datasets:
        found, expected = (
            f.batches(Noise([4, 5]), 3, 8).x for f in (Feed(data, room=room), Feed(data))
        )
        assert torch.equal(found, expected)


@pytest.mark.parametrize("name", TRAINED)
def test_a_step_stays_on_its_device_and_is_repeatable(
    name, datasets, monkeypatch, rendering_on_meta
):
    sees_pairs = seen_by(method_class(name), {}, (2,)).supervision == "pairs"
    for data in (open_data("box") if sees_pairs else datasets[0], datasets[2]):
        made = recipe(name, data, device="meta", latents=4, batch_size=16)
        on_meta = fed(made, data)
        alone = plain(made, on_meta)
        assert all(found.is_meta for found in first_gradients(alone))
        x = on_meta.batches(Noise([0, 1], "meta"), 0, 16)
        with monkeypatch.context() as recording:
            # Recording looks, once, for constants that are zero.
            recording.setattr(torch.Tensor, "any", lambda tensor: True)
            stack = Stacked([Instance(made, Member({}, seed)) for seed in (0, 1)], x, alone.engine)
        with Operations() as ran:
            assert all(found.is_meta for found in first_gradients(Trainer(stack, on_meta), 1, 1))
        assert not [name for name in ran.names if name.startswith(UNREPEATABLE)]
        assert not ran.blocking_copies


@pytest.mark.parametrize(
    "name, vary", [("sprites", ["x"]), ("rooms", ["scale", "shape"]), ("hues", None)]
)
def test_shipped_renderers_copy_nothing_at_a_step(name, vary, monkeypatch):
    data = open_data(name, size=8, vary=vary)
    values = torch.ones(2, len(data.all_factors), device="meta")
    assert data.render(values).is_meta
    for making in ((torch, "tensor"), (torch.Tensor, "new_tensor")):
        monkeypatch.setattr(*making, None)
    with Operations() as ran:
        assert data.render(values).is_meta and not ran.blocking_copies


RENDERER = """
import numpy as np, torch
from disbench import Factor, Generated
GRID = torch.linspace(0, 1, 8)

class Mine(Generated):
    def factors(self):
        return [Factor("a", "ordered", 40), Factor("b", "ordered", 40)]

    def render(self, values):
        return (values[:, :1] / 40 * {grid}).expand(8, 1, -1, 8).transpose(0, 2)
"""


@pytest.mark.parametrize(
    "grid, runs_there",
    [
        ("torch.linspace(0, 1, 8)", True),
        ("GRID", False),
        ("torch.tensor(np.sin(values[:, :1].numpy()) ** 2)", False),
    ],
)
def test_a_users_renderer_runs_on_the_device_or_else_on_the_cpu(
    tmp_path, grid, runs_there, monkeypatch
):
    write(tmp_path / "datasets/mine.py", RENDERER.format(grid=grid))
    monkeypatch.setattr("disbench.bench.data.opened.KEPT_IN_MEMORY", 0)
    data = open_data("mine", tmp_path)
    # What the device would have rendered.
    expected = data.rendered(
        feed.as_values(data.values[data.sampled_rows(0, feed.TRIED_ROWS)]), 0, 0
    )
    monkeypatch.setattr(torch.Tensor, "cpu", lambda tensor: expected)
    on_meta = Feed(data, device="meta")
    assert on_meta.renders_on_device is runs_there
    assert on_meta.batches(Noise([0], "meta"), 0, 4).x.is_meta
    expected = expected + 0.01
    assert not Feed(data, device="meta").renders_on_device


def test_the_check_notices_a_device_that_computes_otherwise(monkeypatch):
    gpu.require_like_the_cpu("cpu")
    usual, errors = gpu._losses, iter([1, 1.01])
    monkeypatch.setattr(gpu, "_losses", lambda *given: usual(*given) * next(errors))
    with pytest.raises(gpu.Disagrees):
        gpu.require_like_the_cpu("cpu")


def test_gpus_take_the_large_networks_and_cores_the_rest(tmp_path, simulated):
    simulated["5"] += [None] + [
        workers.JobFailed("busy or unavailable")
    ] * 3  # it admits one process
    sweep = {"seeds": 30, "datasets": PICTURES | {"sector": None}, "methods": ["beta_vae", "pca"]}
    planned = plan(sweep | {"metrics": "mig"})
    execution = Execution(planned, Store(tmp_path), 16)
    stacks = execution.backlog().stacks
    assert [(len(s.runs), s.bf16) for s in stacks if s.device == "cuda"] == [
        (8, False),
        (8, False),
        (7, False),
        (7, False),
    ]
    assert sum(len(s.runs) for s in stacks if s.device == "cpu") == 90
    with execution.crews() as crews:
        seen = [[w.gpu for w in c.workers] for c in (crews.gpu, crews.cpu)]
    assert seen == [["3", "5", "3", "3", "3"], [""] * 11]
    stacks = Execution(planned, Store(tmp_path), 16, device="cuda").backlog().stacks
    assert sum(len(s.runs) for s in stacks if s.device == "cuda") == 60


def test_a_gpu_that_fails_its_check_is_left_out(tmp_path, simulated, caplog):
    no_kernel = workers.JobFailed("AcceleratorError: no kernel image is available\nSearch for it")
    simulated["3"] += [no_kernel] * 12
    simulated["5"] += [workers.WorkerLost("SIGSEGV")] * 8
    sweep = SMALL | {"seeds": 1, "datasets": PICTURES, "methods": "ae"}
    with pytest.raises(InputError, match="GPU 3 cannot be used.*no kernel image"):
        run(sweep, tmp_path, device="cuda")
    runs = run(sweep, tmp_path).runs
    assert Store(tmp_path).run(runs["run"][0]).device == "cpu"
    assert "no kernel image is available. Training uses the CPU." in caplog.text
    assert (
        run(sweep, tmp_path).runs.equals(runs) and simulated["3"] == [no_kernel] * 4
    )  # not checked
    assert devices.gpus_for_workers("auto") == ["5"] * 4 and "the other GPUs" in caplog.text


def test_a_gpu_gets_two_workers_unless_the_environment_says_otherwise(simulated, monkeypatch):
    monkeypatch.setenv("DISBENCH_GPU_WORKERS", "0")
    with pytest.raises(InputError, match="DISBENCH_GPU_WORKERS must be a whole number"):
        devices.gpus_for_workers("auto")
    monkeypatch.delenv("DISBENCH_GPU_WORKERS")
    assert devices.gpus_for_workers("auto") == ["3", "5", "3", "5"]


def test_debugging_takes_the_first_usable_gpu_and_its_precision(simulated, monkeypatch):
    monkeypatch.setattr(debugging, "visible_gpus", devices.visible_gpus)
    del simulated["5"]
    planned = plan(SMALL | {"datasets": PICTURES, "methods": "ae"})
    stack = debugging._stack_of(planned.manifest.settings[0], planned, "auto")
    assert (stack.device, stack.bf16) == ("cuda:0", True)


def test_cuda_must_be_there_when_it_is_asked_for(tmp_path):
    with pytest.raises(InputError, match="no CUDA device"):
        run(SMALL | {"datasets": "sector", "methods": "ae"}, tmp_path, device="cuda")


def test_a_gpu_that_fails_later_costs_no_halving(tmp_path, simulated, monkeypatch):
    tries = []

    def fail():
        tries.append(1)
        raise RuntimeError("GPU has fallen off the bus")

    monkeypatch.setattr(process, "prepare_gpu", fail)
    runs = run(SMALL | {"seeds": 32, "datasets": PICTURES, "methods": "ae"}, tmp_path).runs
    assert runs["error"].str.contains("off the bus").all() and len(tries) == 1


@pytest.mark.parametrize("gain, size", [(3.0, 4), (1.1, 1)])
def test_convolutions_are_stacked_only_where_that_is_faster(
    tmp_path, simulated, home, monkeypatch, gain, size
):
    timed, measure = [], sizing.stacking_gain
    monkeypatch.setattr(
        sizing, "stacking_gain", lambda *given: timed.append(measure(*given)) or gain
    )
    for out in (tmp_path / "a", tmp_path / "b"):
        runs = run(SMALL | {"datasets": PICTURES, "methods": "ae"}, out).runs
        assert {(run.device, run.stack) for run in map(Store(out).run, runs["run"])} == {
            ("cuda", size)
        }
    assert len(timed) == 1 and timed[0] > 0


def test_cores_score_while_the_gpu_trains(tmp_path, simulated, monkeypatch):
    del simulated["5"]
    simulated["3"] += [None] + [workers.JobFailed("busy")] * 3
    sweep = SMALL | {
        "seeds": 2,
        "datasets": PICTURES,
        "methods": {"ae": {"train": {"engine": "plain"}}},
    }
    turn, scored_on, second_trained = threading.Lock(), [], threading.Semaphore(0)
    usual_score, usual_save = Scorer.score, Store.save_run

    def call(worker, job, seconds=None):
        with turn:  # the workers share this process
            return call_here(worker, job, seconds)

    def score(scorer, setting, key, worker):
        scored_on.append(worker.gpu)
        if len(scored_on) == 1:  # which only ends if the GPU's worker has gone on without it
            assert all(second_trained.acquire(timeout=60) for _ in range(2))
        usual_score(scorer, setting, key, worker)

    monkeypatch.setattr(Scorer, "score", score)
    monkeypatch.setattr(
        Store, "save_run", lambda *given: usual_save(*given) or second_trained.release()
    )
    with without_processes(call):
        runs = run(sweep, tmp_path, jobs=3).runs
    assert scored_on == ["", ""] and runs["reconstruction"].notna().all()


def test_the_gpu_command_rehearses_on_the_cpu(tmp_path, monkeypatch, capsys):
    small = "{seeds: 2, datasets: box, methods: [ae], metrics: active_latents, train: {steps: 4, schedule: constant}}"
    monkeypatch.setattr(gpu_report, "AGREEMENT", write(tmp_path / "a.yaml", small))
    monkeypatch.setattr(gpu_report, "TIMING", write(tmp_path / "t.yaml", small))
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)
    assert cli("gpu", "--rehearse") == 0
    printed = capsys.readouterr().out
    assert "1 of 1 pairs" in printed and "1 of 1 give" in printed and "GPU, all seeds" in printed
    usual = gpu_report.loss_differences
    monkeypatch.setattr(gpu_report, "loss_differences", lambda *given: usual(*given) + 0.02)
    assert cli("gpu", "--rehearse") == 1 and capsys.readouterr().out.count("FAILED") == 2
    assert cli("gpu") == 2


def test_the_gpu_command_covers_every_method_and_compares_every_step(tmp_path):
    assert {m.plugin for m in plan("gpu_agreement").manifest.methods} == set(TRAINED)
    sweep = SMALL | {"seeds": 1, "datasets": "box", "methods": "ae"}
    usual, faster = (
        run(sweep | {"train": {"steps": 3, "lr": lr}}, tmp_path / str(lr)) for lr in (1e-3, 1e-2)
    )
    assert gpu_report.loss_differences(usual, usual).tolist() == [0]
    assert gpu_report.loss_differences(faster, usual).min() > gpu_report.TOLERANCE


needs_gpu = pytest.mark.skipif(
    not (torch.version.cuda and shutil.which("nvidia-smi")), reason="no GPU"
)


def on_the_gpu(*arguments, cwd):
    shown = environment() | {"CUDA_VISIBLE_DEVICES": os.environ["DISBENCH_TEST_GPUS"]}
    done = subprocess.run(
        [*COMMAND, *arguments], cwd=cwd, env=shown, capture_output=True, text=True
    )
    print(done.stdout, done.stderr)
    assert done.returncode == 0


@needs_gpu
def test_the_gpu_command_on_a_real_gpu(tmp_path):
    on_the_gpu("gpu", cwd=tmp_path)


OWN_LOSSES = {
    "solving": "(torch.linalg.slogdet(z.T @ z + torch.eye(z.shape[1]))[1] - 1).square()",
    "drawing": "torch.nn.functional.dropout(z + torch.randn_like(z)).square().mean()",
    "sorting": "z.sort(0).values.gather(1, z.argsort(1)).cumsum(0).square().mean()",
    "branching": "z.square().mean() if z.mean() > 0 else z.abs().mean()",
}


@needs_gpu
def test_a_users_plug_ins_on_a_real_gpu(tmp_path):
    for name, loss in OWN_LOSSES.items():
        body = f"        z = self.encoder(x)\n        x = x * (1 + 1e-3 * ({loss}).tanh())"
        text = AUTOENCODER.format(extra="    stackable = True", body=body)
        write(tmp_path / f"methods/{name}.py", text)
    renderer = RENDERER.format(grid="torch.linspace(0, 1, 8)").replace("40", "1600")
    write(
        tmp_path / "datasets/mine.py",
        renderer.replace('"b", "ordered", 1600', '"b", "ordered", 1400'),
    )
    train = {"steps": 40, "score_every": 20}
    sweep = {"seeds": 2, "datasets": "mine", "methods": list(OWN_LOSSES), "metrics": "mcc"}
    write(tmp_path / "s.yaml", json.dumps(sweep | {"train": train}))
    on_the_gpu("run", "s.yaml", "--debug", cwd=tmp_path)
    on_the_gpu("run", "s.yaml", "--no-report", "--jobs", "2", cwd=tmp_path)
    runs = pd.read_csv(tmp_path / "results/s_runs.csv")
    assert set(runs["device"]) == {"cuda"} and runs["mcc"].notna().all()
    assert runs["engine"].tolist() == ["recorded"] * 6 + ["plain"] * 2
    assert pd.read_csv(tmp_path / "results/s_curves.csv")["mcc"].count() == 16
