"""What a sweep would do, and an estimate of its time and disk from a short trial."""

import time
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial

from ..core.errors import InputError
from ..store.records import Stack
from ..sweep.metrics import MetricSpec
from .dispatch import job_of, stacks_in_place_of
from .execution import Backlog, Execution
from .in_worker.jobs import Segment, TrainingJob, Turn
from .in_worker.scoring import score_run
from .in_worker.training import first_segment, next_segment
from .workers import JobFailed, Worker

PROBE_SECONDS = 0.5


@dataclass
class Estimate:
    """What the runs of one method on one data set will take."""

    runs: int = 0
    stored: int = 0
    core_seconds: float = 0.0
    disk_bytes: int = 0
    error: str = ""


def estimate(execution: Execution, backlog: Backlog) -> dict[tuple[str, str], Estimate]:
    stacker = execution.stacker
    estimates: dict[tuple[str, str], Estimate] = defaultdict(Estimate)
    stacks: dict[tuple[str, str], list[Stack]] = defaultdict(list)
    for key in backlog.keys:
        setting = stacker.runs[key].setting
        estimates[setting.dataset, setting.method].runs += 1
        estimates[setting.dataset, setting.method].stored += key not in backlog.untrained
    for stack in backlog.stacks:
        setting = stacker.runs[stack.runs[0]].setting
        stacks[setting.dataset, setting.method].append(stack)

    def costs_of(stack: Stack, worker: Worker) -> tuple[float, float, int] | Segment:
        metrics = execution.scorer.unscored(stacker.runs[stack.runs[0]].setting.dataset, None)
        return worker.persist(partial(probe, job_of(stack, execution.plan, stacker), metrics))

    def try_out(cell: tuple[str, str], worker: Worker) -> None:
        first, found = stacks[cell][0].model_copy(update={"threads": 1}), estimates[cell]
        try:
            while isinstance(costs := costs_of(first, worker), Segment):
                first = stacks_in_place_of(first, stacker, costs)[0]
        except JobFailed as error:
            found.error = str(error)
            return
        training, scoring, size = costs
        work = sum(stacker.cost(stack.runs) for stack in stacks[cell])
        runs = found.runs - found.stored
        found.core_seconds = training * work / stacker.cost(first.runs) + scoring * runs
        found.disk_bytes = size * runs

    on_gpus = [cell for cell in stacks if execution.needs_gpu_worker(stacks[cell][0])]
    with execution.crews() as crews:
        crews.gpu.do(partial(try_out, cell) for cell in on_gpus)
        crews.cpu.do(partial(try_out, cell) for cell in stacks if cell not in on_gpus)
    for cell, runs in execution.plan.manifest.awaited_runs().items():
        # The winner of a search is taken to cost what its settings do on average.
        found = estimates[cell]
        growth = 1 + runs / max(found.runs - found.stored, 1)
        found.runs += runs
        found.core_seconds *= growth
        found.disk_bytes = round(found.disk_bytes * growth)
    return estimates


def probe(job: TrainingJob, metrics: dict[str, MetricSpec]) -> tuple[float, float, int] | Segment:
    """The stack's seconds of training, and one run's seconds of scoring and its bytes.

    For a stack that must be replaced by smaller ones, it is the segment that says so.
    """
    first = first_segment(job, None, Turn(0, checkpoint_up_to=0))
    if first.not_stackable or first.most_runs:
        return first
    seconds = first.seconds
    if first.finished is None:
        second = next_segment(first.ticket, Turn(PROBE_SECONDS, checkpoint_up_to=0))
        assert second
        pace = (second.seconds - first.seconds) / (second.progress - first.progress)
        seconds += pace * (1 - first.progress)
    recipe = replace(
        job.recipe, train=job.recipe.train | {"steps": 1, "restarts": 1, "score_every": None}
    )
    plain = job.stack.model_copy(update={"recorded": False})
    started = time.monotonic()
    one_step = replace(job, stack=plain, recipe=recipe, runs=job.runs[:1])
    segment = first_segment(one_step, None, Turn(0))
    assert segment.finished
    run, arrays = segment.finished[0].run, segment.finished[0].arrays
    if arrays is None:
        raise InputError(run.error)
    score_run(job.data, recipe, job.runs[0], run, arrays, metrics)
    return seconds, time.monotonic() - started - segment.seconds, len(arrays)
