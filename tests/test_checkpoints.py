"""How often checkpoints are made and sent, and how large a stack may be."""

import pytest
from helpers import call_here, run, without_processes
from hypothesis import given, strategies as st

import disbench
from disbench.bench.runner import segments, workers
from disbench.bench.runner.in_worker import process, sizing, training
from disbench.bench.runner.in_worker.jobs import Segment
from disbench.bench.store.store import Store
from disbench.bench.train.arrays import to_file

SWEEP = {"seeds": 4, "datasets": "box", "methods": "ae", "metrics": "mcc", "train": {"steps": 8}}


@given(st.floats(1e3, 5e8), st.floats(1e8, 1e9), st.floats(0, 0.5))
def test_checkpoints_cost_little_and_come_in_time(size, rate, latency):
    pace, cost, length, saves = segments.Pace(), latency + size / rate, 10, [0]
    for now in range(length, 3600, length):
        is_due = size <= pace.affordable_bytes(length)
        segment = Segment(has_checkpointed=is_due, weight_bytes=size, busy_seconds=length)
        pace.note(segment, length + cost * is_due)
        saves += [now] * is_due
    assert max(later - earlier for earlier, later in zip(saves, saves[1:], strict=False)) <= 300
    assert cost * (len(saves) - 1) < 0.02 * 3600


def run_in_short_segments(out, monkeypatch, before_call):
    monkeypatch.setattr(workers.Worker, "segment_seconds", 0)

    def call(worker, job, seconds=None):
        before_call(job)
        return call_here(worker, job)

    with without_processes(call):
        return disbench.run(SWEEP, out, jobs=1, report=False, quiet=True).runs


def test_a_checkpoint_goes_back_only_to_a_worker_that_has_lost_its_models(tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "MOST_UNSAVED_SECONDS", 0)
    calls = []

    def before_call(job):
        calls.append((job.func.__name__, any(isinstance(given, bytes) for given in job.args)))
        if len(calls) == 5:
            process.held.training = None

    runs = run_in_short_segments(tmp_path / "a", monkeypatch, before_call)
    going_on = [("next_segment", False)]
    assert [call for call in calls if "segment" in call[0]] == [
        ("first_segment", False),
        *going_on * 3,
        ("first_segment", True),
        *going_on * 4,
    ]
    assert runs["mcc"].equals(run(SWEEP, tmp_path / "b").runs["mcc"])


def test_a_crash_at_one_step_is_not_tried_for_ever(tmp_path, monkeypatch):
    def before_call(job):
        held = job.func.__name__ == "next_segment" and process.held.training[1]
        if held and held.progress > 0.3 and 2 in [run.seed for run in held.job.runs]:
            raise workers.WorkerLost("SIGSEGV")

    runs = run_in_short_segments(tmp_path, monkeypatch, before_call)
    assert runs["status"].tolist() == ["ok", "ok", "failed", "ok"]


@pytest.mark.parametrize("method, size", [("ae", 4), ("factor_vae", 1)])
def test_a_methods_own_networks_count_against_a_stacks_memory(tmp_path, monkeypatch, method, size):
    monkeypatch.setattr(sizing, "stack_room", lambda device: 5e6)
    runs = run(SWEEP | {"methods": method}, tmp_path).runs
    assert {(r.stack, r.engine) for r in map(Store(tmp_path).run, runs["run"])} == {
        (size, "recorded")
    }


def test_a_checkpoint_that_cannot_be_written_fails_no_run(tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "MOST_UNSAVED_SECONDS", 0)
    monkeypatch.setattr(training, "to_file", lambda tensors, path: to_file(tensors, path / "no/x"))
    with pytest.raises(OSError, match="No such file"):
        run_in_short_segments(tmp_path, monkeypatch, lambda job: None)
    assert not [*tmp_path.glob("store/runs/*/*"), *tmp_path.glob("store/checkpoints/*")]


@pytest.mark.parametrize("kept", [0, 10, -1])
def test_a_damaged_checkpoint_is_ignored(tmp_path, kept):
    store = Store(tmp_path)
    store.save_checkpoint("key", b"state" * 9)
    assert store.checkpoint("key") == b"state" * 9
    path = store.path("checkpoints", "key", ".bin")
    path.write_bytes(path.read_bytes()[:kept])
    assert store.checkpoint("key") is None
