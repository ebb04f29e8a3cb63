"""Seeing each stack through: handing it to a worker, surviving faults, storing runs."""

import logging
import math
from collections import defaultdict
from functools import partial

from ..core.supervision import EXAMPLES, from_record
from ..store.records import Setting, Stack
from ..store.store import Store
from ..sweep.plan import Plan
from ..train.instance import Member, Recipe
from .continuing import keep_ending
from .in_worker.jobs import Finished, Segment, TrainingJob
from .in_worker.process import prepare
from .in_worker.training import train_segment
from .progress import Tracker
from .scorer import OF_ONE_RUN, Scorer
from .stacks import Stacker
from .watching import Watcher
from .workers import JobFailed, OutOfTime, Worker

log = logging.getLogger("disbench")

GRACE_SECONDS = 5.0  # after the time limit, before a worker is taken to hang
SCORING_SECONDS = 3600.0  # more, for a call that also encodes or scores


class Declined(Exception):
    """The recorder does not take this stack."""


def job_of(stack: Stack, plan: Plan, stacker: Stacker) -> TrainingJob:
    runs = [stacker.runs[key] for key in stack.runs]
    first = runs[0].setting
    plugin, shape = plan.trained_by(first), stacker.shapes[first.dataset]
    is_external = plan.manifest.method(first.method).external is not None
    return TrainingJob(
        stack,
        plan.datasets[first.dataset],
        Recipe(plugin, first.train, shape, stack.bf16, stack.device, first.labels),
        [Member(run.setting.options, run.seed) for run in runs],
        [run.setting.files for run in runs],
        plan.folder,
        EXAMPLES if is_external else from_record(first.sees),
        metrics=plan.applicable(first.dataset, *OF_ONE_RUN) if first.train["score_every"] else {},
        may_go_on=bool(first.lineage),
        external=is_external,
    )


def smaller_stacks(declined: Stack, stacker: Stacker) -> list[Stack]:
    """What to try once the recorder has declined: each setting alone, and then plain runs."""
    by_setting = defaultdict(list)
    for key in declined.runs:
        by_setting[stacker.runs[key].setting.key].append(key)
    if len(by_setting) > 1:
        return [
            declined.model_copy(update={"runs": keys, "continues": ""})
            for keys in by_setting.values()
        ]
    plain = {"recorded": False, "continues": ""}
    return [declined.model_copy(update=plain | {"runs": [key]}) for key in declined.runs]


class Dispatcher:
    def __init__(
        self, plan: Plan, store: Store, stacker: Stacker, tracker: Tracker, watcher: Watcher
    ) -> None:
        self.plan, self.store, self.stacker, self.tracker = plan, store, stacker, tracker
        self.scorer, self.watcher = Scorer(plan, store), watcher
        self._said: dict[tuple[str, str], object] = {}

    def train(self, stack: Stack, worker: Worker) -> None:
        """Train and score the runs of a stack that are not stored."""
        # A second command on the same folder waits here, and then finds the runs done.
        with self.store.lock(stack.key):
            if all(map(self._is_stored, stack.runs)):
                self.tracker.advance(self.stacker.cost(stack.runs))
                parts = []
            else:
                parts = self._train_or_split(stack, worker)
            if not parts:
                for key in stack.runs:
                    self.score(self.stacker.runs[key].setting, key, worker)
                self.watcher.scored(stack)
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
        last_checkpoint = b""
        try:
            last = self._segments(job, worker)
            finished, last_checkpoint = last.finished or [], last.checkpoint
        except Declined as reason:
            parts = smaller_stacks(stack, self.stacker)
            if not parts[0].recorded:
                self._say_once(label, "plain", f"it trains as plain PyTorch, because {reason}")
        except JobFailed as error:
            # A stack that crashes, hangs or runs out of memory is halved until one run is to blame.
            middle = len(stack.runs) // 2
            if middle:
                halves = (stack.runs[:middle], stack.runs[middle:])
                parts = [
                    stack.model_copy(update={"runs": half, "continues": ""}) for half in halves
                ]
            else:
                finished = self._failures(job, str(error))
        for key, one in zip(stack.runs, finished, strict=False):
            if not self._is_stored(key):
                self.store.save_run(key, one.run, one.arrays)
            if one.warning:
                self._say_once(label, "reloading", one.warning)
        runs = [one.run for one in finished]
        keep_ending(self.store, self.stacker, stack, runs, last_checkpoint)
        self.watcher.ended(stack)
        if not parts:
            self.tracker.advance(self.stacker.cost(stack.runs))
        return parts

    def _segments(self, job: TrainingJob, worker: Worker) -> Segment:
        """Returns the last one, which holds the finished runs."""
        stack, limit = job.stack, self.plan.manifest.time_limit
        cost = self.stacker.cost(stack.runs)
        budget = limit * len(job.runs) if limit and not job.external else math.inf
        checkpoint, length = self._first_checkpoint(stack), worker.segment_seconds
        left, shown = budget, 0.0
        try:
            while True:
                stop = left <= 0
                grace = SCORING_SECONDS if stop or job.metrics else GRACE_SECONDS
                segment = worker.persist(
                    partial(train_segment, job, checkpoint, min(length, left), stop),
                    max(left, 0) + grace if budget < math.inf else None,
                    before=partial(prepare, job.data),
                )
                if segment.not_stackable:
                    raise Declined(segment.not_stackable)
                if segment.started_again:
                    self._note_new_start(job, segment.started_again)
                    # On a cluster each segment may land elsewhere, so it would never finish.
                    length = length if worker.keeps_its_process else math.inf
                if segment.warning:
                    self._say_once(self._label(stack), "scoring", segment.warning)
                self.watcher.update(stack, segment)
                if segment.finished is not None:
                    for one in segment.finished:
                        one.run.time_limit = None if one.run.stopped_at is None else limit
                    return segment
                self.store.save_checkpoint(stack.key, checkpoint := segment.checkpoint)
                self.tracker.advance(cost * (segment.progress - shown))
                shown, left = segment.progress, budget - segment.seconds
        except OutOfTime:
            raise JobFailed(f"it hung past the time limit of {limit:g} s") from None
        finally:
            self.tracker.advance(-cost * shown)  # it counts once it is stored, or its parts do

    def _first_checkpoint(self, stack: Stack) -> bytes | None:
        # A kept last checkpoint serves only a stack that says that it continues it.
        if not stack.continues and self.store.path("endings", stack.key).exists():
            self.store.path("endings", stack.key).unlink()
            self.store.save_checkpoint(stack.key, None)
        earlier = self.store.checkpoint(stack.continues) if stack.continues else None
        return self.store.checkpoint(stack.key) or earlier

    def _is_stored(self, key: str) -> bool:
        return bool(self.plan.stored_run(self.store, self.stacker.runs[key].setting, key))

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
