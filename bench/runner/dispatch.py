"""Seeing each stack through: handing it to a worker, surviving faults, storing runs."""

import logging
import math
from collections import defaultdict
from functools import partial

from ..core.supervision import from_record
from ..store.records import Setting, Stack
from ..store.store import Store
from ..sweep.plan import Plan
from ..train.instance import Member, Recipe
from .in_worker.jobs import Finished, TrainingJob
from .in_worker.process import prepare
from .in_worker.training import train_segment
from .progress import Tracker
from .scorer import Scorer
from .stacks import Stacker
from .workers import JobFailed, OutOfTime, Worker

log = logging.getLogger("disbench")

GRACE_SECONDS = 5.0  # after the time limit, before a worker is taken to hang


class Declined(Exception):
    """The recorder does not take this stack."""


def job_of(stack: Stack, plan: Plan, stacker: Stacker) -> TrainingJob:
    runs = [stacker.runs[key] for key in stack.runs]
    first = runs[0].setting
    plugin, shape = plan.trained_by(first), stacker.shapes[first.dataset]
    return TrainingJob(
        stack,
        plan.datasets[first.dataset],
        Recipe(plugin, first.train, shape, stack.bf16, stack.device, first.labels),
        [Member(run.setting.options, run.seed) for run in runs],
        [run.setting.files for run in runs],
        plan.folder,
        from_record(first.sees),
    )


def smaller_stacks(declined: Stack, stacker: Stacker) -> list[Stack]:
    """What to try once the recorder has declined: each setting alone, and then plain runs."""
    by_setting = defaultdict(list)
    for key in declined.runs:
        by_setting[stacker.runs[key].setting.key].append(key)
    if len(by_setting) > 1:
        return [declined.model_copy(update={"runs": keys}) for keys in by_setting.values()]
    return [declined.model_copy(update={"runs": [key], "recorded": False}) for key in declined.runs]


class Dispatcher:
    def __init__(self, plan: Plan, store: Store, stacker: Stacker, tracker: Tracker) -> None:
        self.plan, self.store, self.stacker, self.tracker = plan, store, stacker, tracker
        self.scorer = Scorer(plan, store)
        self._said: dict[tuple[str, str], object] = {}

    def train(self, stack: Stack, worker: Worker) -> None:
        """Train and score the runs of a stack that are not stored."""
        # A second command on the same folder waits here, and then finds the runs done.
        with self.store.lock(stack.key):
            if all(self.store.reusable_run(key) for key in stack.runs):
                self.tracker.advance(self.stacker.cost(stack.runs))
                parts = []
            else:
                parts = self._train_or_split(stack, worker)
            if not parts:
                for key in stack.runs:
                    self.score(self.stacker.runs[key].setting, key, worker)
        for part in parts:
            self.train(part, worker)

    def score(self, setting: Setting, key: str, worker: Worker) -> None:
        self.scorer.score(setting, key, worker)
        self.tracker.advance(runs=1)

    def _train_or_split(self, stack: Stack, worker: Worker) -> list[Stack]:
        """Store the stack's runs, or return the stacks to train in its place."""
        job, label = job_of(stack, self.plan, self.stacker), self._label(stack)
        parts: list[Stack] = []
        finished: list[Finished] = []
        try:
            finished = self._segments(job, worker)
        except Declined as reason:
            parts = smaller_stacks(stack, self.stacker)
            if not parts[0].recorded:
                self._say_once(label, "plain", f"it trains as plain PyTorch, because {reason}")
        except JobFailed as error:
            # A stack that crashes, hangs or runs out of memory is halved until one run is to blame.
            middle = len(stack.runs) // 2
            if middle:
                halves = (stack.runs[:middle], stack.runs[middle:])
                parts = [stack.model_copy(update={"runs": half}) for half in halves]
            else:
                finished = self._failures(job, str(error))
        for key, one in zip(stack.runs, finished, strict=False):
            if not self.store.reusable_run(key):
                self.store.save_run(key, one.run, one.arrays)
            if one.warning:
                self._say_once(label, "reloading", one.warning)
        self.store.save_checkpoint(stack.key, None)
        if not parts:
            self.tracker.advance(self.stacker.cost(stack.runs))
        return parts

    def _segments(self, job: TrainingJob, worker: Worker) -> list[Finished]:
        limit, cost = self.plan.time_limit, self.stacker.cost(job.stack.runs)
        budget = limit * len(job.runs) if limit else math.inf
        checkpoint, length = self.store.checkpoint(job.stack.key), worker.segment_seconds
        left, shown = budget, 0.0
        try:
            while left > 0:
                segment = worker.persist(
                    partial(train_segment, job, checkpoint, min(length, left)),
                    left + GRACE_SECONDS if limit else None,
                    before=partial(prepare, job.data),
                )
                if segment.not_stackable:
                    raise Declined(segment.not_stackable)
                if segment.started_again:
                    self._note_new_start(job, segment.started_again)
                    # On a cluster each segment may land elsewhere, so it would never finish.
                    length = length if worker.keeps_its_process else math.inf
                if segment.finished is not None:
                    return segment.finished
                self.store.save_checkpoint(job.stack.key, checkpoint := segment.checkpoint)
                self.tracker.advance(cost * (segment.progress - shown))
                shown, left = segment.progress, budget - segment.seconds
        except OutOfTime:
            raise JobFailed(self._overtime()) from None
        finally:
            self.tracker.advance(-cost * shown)  # it counts once it is stored, or its parts do
        return self._failures(job, self._overtime())

    def _note_new_start(self, job: TrainingJob, reason: str) -> None:
        seeds = ", ".join(str(seed) for seed in dict.fromkeys(run.seed for run in job.runs))
        message = "%s: seed %s starts again, since it cannot resume exactly: %s"
        log.warning(message, self._label(job.stack), seeds, reason)

    def _say_once(self, method: str, topic: str, message: str) -> None:
        this_time = object()  # setdefault is atomic, and several threads dispatch
        if self._said.setdefault((method, topic), this_time) is this_time:
            log.warning("%s: %s", method, message)

    def _label(self, stack: Stack) -> str:
        return self.stacker.runs[stack.runs[0]].setting.method

    def _failures(self, job: TrainingJob, error: str) -> list[Finished]:
        return [Finished(job.record(member, error)) for member in job.runs]

    def _overtime(self) -> str:
        return f"it outlasted the time limit of {self.plan.time_limit:g} s"
