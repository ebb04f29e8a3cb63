"""Each fault is caused for real, in processes that the test starts."""

import os
import signal
import sys

import psutil
import pytest
import warm
from helpers import (
    command,
    command_here,
    run,
    run_in_warm_processes,
    start,
    wait_until,
    write,
    write_method,
)
from paced import PACED, RUN, SWEEP, alive, has_checkpoint, logged, paced_sweep, scores

from disbench.bench.runner import segments
from disbench.bench.runner.workers import Worker
from disbench.bench.store.store import Store

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")


@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda s: s.name
)
def test_an_interrupted_sweep_resumes_to_the_same_scores(tmp_path, undisturbed, number):
    process = start(*RUN, cwd=paced_sweep(tmp_path))
    wait_until(lambda: has_checkpoint(tmp_path))
    children = psutil.Process(process.pid).children(recursive=True)
    # A terminal sends Ctrl-C to the whole group.
    (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
    assert process.wait(30) == (-9 if number == signal.SIGKILL else 128 + number)
    wait_until(lambda: not any(map(alive, children)), 15)
    (tmp_path / "slowly").unlink()
    (tmp_path / "steps.log").unlink()
    resume = command if number == signal.SIGKILL else command_here
    assert resume("run", "s.yaml", "--jobs", "2", "--no-report", cwd=tmp_path).returncode == 0
    assert scores(tmp_path).equals(undisturbed) and logged(tmp_path)[0][1] > 0.02
    assert not has_checkpoint(tmp_path)


COUNTING = """
def build(self):
    super().build()
    self.calls = {counter}

def after_step(self):
    self.decoder[0].bias.add_(1e-5 * {count})
"""


@pytest.mark.parametrize(
    "counter, count, resumes",
    [
        ("[]", "len(self.calls.append(1) or self.calls)", True),
        ("(n for n in range(999))", "next(self.calls)", False),
    ],
    ids=["resumes", "starts again"],
)
def test_a_plain_run_resumes_exactly_or_says_that_it_starts_again(
    tmp_path, counter, count, resumes, monkeypatch
):
    method = PACED.replace("stackable = True", "") + COUNTING.format(counter=counter, count=count)
    write(paced_sweep(tmp_path, method=method) / "s.yaml", SWEEP.replace("seeds: 2", "seeds: 1"))
    process = warm.Command(*RUN, cwd=tmp_path)
    wait_until(lambda: has_checkpoint(tmp_path))
    process.terminate()
    process.wait(30)
    (tmp_path / "slowly").unlink()
    (tmp_path / "steps.log").unlink()
    result = command_here(*RUN, cwd=tmp_path)
    assert result.returncode == 0 and (logged(tmp_path)[0][1] > 0.02) is resumes
    assert (
        "starts again, since it cannot resume exactly: self.calls" in result.stderr
    ) is not resumes
    # Many short segments in one process must not start again either.
    monkeypatch.setattr(Worker, "segment_seconds", 0.05)
    monkeypatch.chdir(tmp_path)
    whole = run("s.yaml", tmp_path / "whole").runs
    assert whole["mcc"].tolist() == pytest.approx(scores(tmp_path)["mcc"].tolist(), abs=1e-12)


def test_a_killed_worker_is_replaced(tmp_path, undisturbed):
    process = start(*RUN, cwd=paced_sweep(tmp_path))
    wait_until(lambda: logged(tmp_path))
    os.kill(logged(tmp_path)[0][0], signal.SIGKILL)
    (tmp_path / "slowly").unlink()
    assert process.wait(120) == 0 and scores(tmp_path).equals(undisturbed)


def test_two_commands_share_a_folder(tmp_path, undisturbed):
    paced_sweep(tmp_path, slowly=False)
    processes = [warm.Command(*RUN, cwd=tmp_path) for _ in range(2)]
    assert [process.wait(120) for process in processes] == [0, 0]
    assert scores(tmp_path).equals(undisturbed) and len({pid for pid, _ in logged(tmp_path)}) == 1


@pytest.mark.parametrize(
    "fault, message",
    [
        ("import ctypes; ctypes.string_at(0)", "died twice (SIGSEGV)"),
        ("time.sleep(600)", "time limit of 3 s"),
        ("torch.empty(2**50)", "allocate"),
    ],
    ids=["crash", "hang", "memory"],
)
def test_a_faulty_run_fails_alone(tmp_path, fault, message, monkeypatch):
    monkeypatch.setattr(segments, "GRACE_SECONDS", 2)
    write_method(
        tmp_path,
        extra=f"stackable = True\ndef fit(self, x):\n    if self.setup.seed == 1:\n        {fault}",
    )
    limit = "time_limit: 3, " * ("sleep" in fault)
    runs = run_in_warm_processes(
        write(tmp_path / "s.yaml", SWEEP.replace("700", "5").replace("name", limit + "name")),
        tmp_path / "out",
    ).runs
    assert runs["status"].tolist() == ["ok", "failed"] and message in runs["error"][1]


def test_a_stack_too_large_for_memory_is_halved(tmp_path):
    limited = """
        stackable = True
        def build(self):
            import gc, weakref
            super().build()
            gc.collect()
            # In torch, because the plug-in's own module is new for each model.
            alive = vars(torch).setdefault("alive", weakref.WeakSet())
            alive.add(self)
            if len(alive) > 3:
                raise MemoryError
    """
    write_method(tmp_path, extra=limited)
    runs = run_in_warm_processes(
        write(tmp_path / "s.yaml", SWEEP.replace("700", "5").replace("seeds: 2", "seeds: 4")),
        tmp_path / "out",
    ).runs
    assert (
        set(runs["status"]) == {"ok"}
        and set(runs["engine"]) == {"recorded"}
        and max(Store(tmp_path / "out").run(key).stack for key in runs["run"]) < 4
    )


def test_a_full_disk_loses_nothing(tmp_path, undisturbed):
    import resource

    def leave_little_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    paced_sweep(tmp_path, slowly=False)
    result = command(*RUN, cwd=tmp_path, preexec_fn=leave_little_room)
    assert (
        result.returncode == 1
        and "File too large" in result.stderr
        and "Traceback" not in result.stderr
    )
    assert not list(tmp_path.glob("results/store/runs/*/*"))
    assert command_here(*RUN, cwd=tmp_path).returncode == 0 and scores(tmp_path).equals(undisturbed)


def test_raising_steps_does_not_reuse_a_checkpoint(tmp_path):
    process = warm.Command(*RUN, cwd=paced_sweep(tmp_path))
    wait_until(lambda: has_checkpoint(tmp_path))
    process.terminate()
    process.wait(30)
    (tmp_path / "slowly").unlink()
    (tmp_path / "steps.log").unlink()
    write(tmp_path / "s.yaml", SWEEP.replace("700", "800"))
    assert command_here(*RUN, cwd=tmp_path).returncode == 0 and logged(tmp_path)[0][1] == 1 / 800
