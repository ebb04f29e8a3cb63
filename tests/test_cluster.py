"""A real Dask scheduler and two workers on loopback, which lose first a worker and then it."""

import signal
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
import warm
from helpers import command_here, environment, wait_until, write, write_method
from paced import PACED, RUN, alive, logged, paced_sweep, scores

import disbench
from disbench.bench.runner import cluster as on_cluster

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals")

ONLY_HERE = """
from pathlib import Path
import numpy as np
from disbench import Contents, Stored
class Here(Stored):
    def files(self):
        return [Path("only_here.npy")]
    def read(self):
        return Contents([], np.zeros((99, 0)), [np.load("only_here.npy")])
    def location(self):
        return self.files()[0]
"""
# Dask's own threads draw from this generator twice a second.
DRAWING = """
import random
state = random.getstate()
time.sleep(0.3)
assert random.getstate() == state, "something else drew random numbers"
"""


@pytest.fixture
def cluster(tmp_path):
    """In a folder that holds no plug-ins or data."""
    from distributed import Client

    (remote := tmp_path / "remote").mkdir()
    address = remote / "scheduler.json"
    settings = environment() | {
        "DISBENCH_HOME": str(remote / "home"),
        "DASK_TEMPORARY_DIRECTORY": str(remote),
    }
    shared = ["--host", "127.0.0.1", "--scheduler-file", str(address), "--no-dashboard"]
    shared += ["--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", "--nthreads", "1"]
    # A nanny makes its worker a daemon, which may not have children without more ado.
    roles = [["scheduler", "--port", "0"], [*worker, "--no-nanny"], worker]
    processes = [
        psutil.Popen(
            [sys.executable, "-m", "dask", *role, *shared],
            cwd=remote,
            env=settings,
            stderr=subprocess.DEVNULL,
        )
        for role in roles
    ]
    try:
        with Client(scheduler_file=str(address), timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address
        yield SimpleNamespace(
            address=address, folder=remote, scheduler=processes[0], bare_worker=processes[1]
        )
    finally:
        for process in filter(alive, processes):
            for member in [process, *process.children(recursive=True)]:
                member.kill()
            process.wait()


def test_a_cluster_loses_a_worker_and_then_its_scheduler(tmp_path, undisturbed, cluster):
    """In one test, since a cluster takes long to start."""
    remote, on_it = cluster.folder, ("--no-report", "--scheduler", cluster.address)
    every_seed_logs = PACED.replace("self.setup.seed == 0 and ", "")

    (remote / "slowly").touch()
    first = paced_sweep(tmp_path / "first", method=every_seed_logs, slowly=False)
    process = warm.Command("run", "s.yaml", *on_it, cwd=first)
    wait_until(lambda: len({pid for pid, _ in logged(remote)}) == 2)
    (first / "methods/mine.py").unlink()  # the plug-in travels with the job
    children = cluster.bare_worker.children()
    cluster.bare_worker.kill()
    (remote / "slowly").unlink()
    assert process.wait(120) == 0 and not logged(first)
    pd.testing.assert_frame_equal(scores(first), undisturbed, atol=1e-4)
    wait_until(lambda: not any(map(alive, children)), 15)

    write_method(tmp_path, body=DRAWING)
    write(tmp_path / "datasets/here.py", ONLY_HERE)
    np.save(tmp_path / "only_here.npy", np.arange(99)[:, None])
    sweep = "{seeds: 1, datasets: [box, here], methods: mine, metrics: reconstruction, train: {steps: 4}}"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        options = {"scheduler": cluster.address, "report": False, "quiet": True}
        errors = disbench.run(write(tmp_path / "s.yaml", sweep), **options).runs["error"]
        with pytest.raises(disbench.InputError, match="workers cannot use a GPU.*no CUDA device"):
            disbench.run("s.yaml", "other", device="cuda", **options)
    assert errors[0] == "" and "only_here.npy does not exist" in errors[1]

    (remote / "slowly").touch()
    (remote / "steps.log").unlink()
    last = paced_sweep(tmp_path / "last", method=every_seed_logs, slowly=False)
    process = warm.Command("run", "s.yaml", *on_it, cwd=last)
    wait_until(lambda: logged(remote))
    process.kill()  # after which its job must not train on
    abandoned = psutil.Process(logged(remote)[0][0])
    wait_until(lambda: not alive(abandoned), 10)
    (remote / "steps.log").unlink()
    process = warm.Command("run", "s.yaml", *on_it, cwd=last)
    wait_until(lambda: logged(remote))
    cluster.scheduler.send_signal(signal.SIGKILL)
    assert process.wait(60) == 1
    assert not list(last.glob("results/store/runs/*/*"))
    assert command_here(*RUN, cwd=last).returncode == 0
    pd.testing.assert_frame_equal(scores(last), undisturbed, atol=1e-4)


def test_the_dask_workers_of_one_machine_take_different_gpus(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(on_cluster, "_claims", [])
    # Some launchers show each worker all the GPUs, in an order of its own.
    shown = (["0", "1", "2"], ["0", "1", "2"], ["1", "2", "0"], ["0", "1", "2"])
    assert [on_cluster.claim_gpu(gpus) for gpus in shown] == ["0", "1", "2", "0"]
    on_cluster._claims[1].release()  # as when its worker dies
    assert on_cluster.claim_gpu(shown[0]) == "1"
