"""What a sweep would do, and an estimate of its time and disk from a short trial."""

import time
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial

from ..core.errors import describe
from ..store.records import Stack
from ..sweep.plan import MetricSpec
from . import jobs
from .execution import Backlog, Execution
from .workers import Worker, WorkerLost, supervise, workers

PROBE_SECONDS = 0.5


@dataclass
class Estimate:
    """For one data set and method."""

    runs: int = 0
    stored: int = 0
    core_seconds: float = 0.0
    disk_bytes: int = 0
    error: str = ""


def estimate(execution: Execution, backlog: Backlog) -> dict[tuple[str, str], Estimate]:
    scheduler, tasks = execution.scheduler, execution.tasks
    estimates: dict[tuple[str, str], Estimate] = defaultdict(Estimate)
    stacks: dict[tuple[str, str], list[Stack]] = defaultdict(list)
    for key in backlog.keys:
        setting = scheduler.runs[key].setting
        estimates[setting.dataset, setting.method].runs += 1
        estimates[setting.dataset, setting.method].stored += key not in backlog.untrained
    for stack in backlog.stacks:
        setting = scheduler.runs[stack.runs[0]].setting
        stacks[setting.dataset, setting.method].append(stack)
    metrics = {n: spec for n, spec in execution.plan.metrics.items() if tasks.needs[n] != "seeds"}

    def try_out(cell: tuple[str, str], worker: Worker) -> None:
        first, found = stacks[cell][0], estimates[cell]
        try:
            training, scoring, size = worker.call(None, probe, tasks.job(first), metrics)
        except Exception as error:
            found.error = "its worker died" if isinstance(error, WorkerLost) else describe(error)
            return
        work = sum(scheduler.cost(stack.runs) for stack in stacks[cell])
        runs = found.runs - found.stored
        found.core_seconds = training * work / scheduler.cost(first.runs) + scoring * runs
        found.disk_bytes = size * runs

    with workers(execution.jobs, None, execution.gpus) as pool:
        supervise(pool, [partial(try_out, cell) for cell in stacks])
    return estimates


def probe(job: jobs.TrainingJob, metrics: dict[str, MetricSpec]) -> tuple[float, float, int]:
    """The stack's seconds of training, and one run's seconds of scoring and bytes."""
    job = replace(job, stack=job.stack.model_copy(update={"threads": 1}))
    jobs.prepare(job.data)
    first = jobs.train_segment(job, None, 0)
    seconds = first.seconds
    if first.finished is None:
        second = jobs.train_segment(job, first.state, PROBE_SECONDS)
        seconds += (
            (second.seconds - seconds) * (1 - first.progress) / (second.progress - first.progress)
        )
    brief = replace(job, train=job.train | {"steps": 1}, runs=job.runs[:1])
    started = time.monotonic()
    segment = jobs.train_segment(brief, None, PROBE_SECONDS)
    assert segment.finished
    run, arrays = segment.finished[0]
    if arrays is None:
        raise RuntimeError(run.error)
    jobs.score_run(job.data, job.method, run, arrays, metrics)
    return seconds, time.monotonic() - started - segment.seconds, len(arrays)
