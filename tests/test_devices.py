"""What can be shown without a GPU, and what runs when there is one.

Tensors on torch's `meta` device hold no values. Like CUDA's they refuse to mix with the CPU's, and
reading one raises, so a step that runs on it has no stray tensor and never waits for the host.
"""

import pytest
import torch
from helpers import fed, first_gradients, method_class, open_data, plain, plan, recipe, run

from disbench import InputError
from disbench.bench.core.noise import Noise
from disbench.bench.data.feed import Feed
from disbench.bench.plugins.finding import available
from disbench.bench.runner.execution import Execution
from disbench.bench.runner.workers import workers
from disbench.bench.store.store import Store
from disbench.bench.train.fast.stacked import Stacked
from disbench.bench.train.instance import Instance, Member
from disbench.bench.train.method import seen_by, takes_steps
from disbench.bench.train.trainer import Trainer

TRAINED = [name for name in available("methods", None) if takes_steps(method_class(name))]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.fixture(scope="module")
def datasets():
    return (
        open_data("segments", dim=2, correlate=["s1", "s2"]),
        open_data("hues", noise=0.1),
        open_data("sprites", size=16, labels="shape"),
    )


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("room", [0, 2**30])
def test_a_device_draws_the_same_batches(datasets, device, room):
    for data in datasets:
        found = Feed(data, device=device, room=room).batches(Noise([4, 5], device), 3, 8).x
        torch.testing.assert_close(
            found.cpu(),
            Feed(data).batches(Noise([4, 5]), 3, 8).x,
            atol=0.07 * (device != "cpu"),
            rtol=0,
        )


@pytest.mark.parametrize("name", TRAINED)
def test_a_step_stays_on_its_device(name, datasets, monkeypatch):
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
        assert all(found.is_meta for found in first_gradients(Trainer(stack, on_meta), 1, 1))


def test_gpus_share_the_stacks(tmp_path, monkeypatch):
    planned = plan(
        {"seeds": 40, "datasets": "sprites", "methods": ["beta_vae", "pca"], "metrics": "mig"}
    )
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    execution = Execution(planned, Store(tmp_path), 16)
    stacks = [stack for stack in execution.backlog().stacks if stack.device == "cuda"]
    assert [(len(stack.runs), stack.bf16) for stack in stacks] == [(10, False)] * 4
    with workers(execution.jobs, None, execution.gpus) as pool:
        assert [worker.environment["CUDA_VISIBLE_DEVICES"] for worker in pool] == [
            "3",
            "5",
            "3",
            "5",
        ]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="no CUDA device"):
        Execution(planned, Store(tmp_path), 16, device="cuda")


@needs_gpu
def test_a_gpu_gives_the_cpus_scores(tmp_path):
    datasets = {"sector": None, "sprites": {"size": 16}}
    sweep = {
        "seeds": 2,
        "datasets": datasets,
        "methods": [name for name in TRAINED if name != "ivae"],
        "metrics": "reconstruction",
        "train": {"steps": 5, "precision": "fp32"},
    }
    cpu, gpu = (run(sweep, tmp_path / device, device=device).runs for device in ("cpu", "cuda"))
    assert set(gpu["status"]) == {"ok"}
    assert gpu["reconstruction"].tolist() == pytest.approx(cpu["reconstruction"].tolist(), rel=0.05)
