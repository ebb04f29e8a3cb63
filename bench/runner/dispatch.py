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
from .crews import Crews
from .in_worker.jobs import Finished, Segment, TrainingJob
from .progress import Tracker
from .scorer import OF_ONE_RUN, Scorer
from .segments import CannotStart, Segments
from .stacks import Stacker, split
from .watching import Watcher
from .workers import JobFailed, Worker

log = logging.getLogger("disbench")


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
        convolutional=stacker.is_convolutional(first),
    )


def stacks_in_place_of(stack: Stack, stacker: Stacker, refusal: Segment) -> list[Stack]:
    """What to try after a segment that trained nothing. It is empty after any other."""
    if refusal.most_runs:
        return _parts(stack, split(stack.runs, math.ceil(len(stack.runs) / refusal.most_runs)))
    if not refusal.not_stackable:
        return []
    # Each setting alone, and then plain runs.
    by_setting = defaultdict(list)
    for key in stack.runs:
        by_setting[stacker.runs[key].setting.key].append(key)
    if len(by_setting) > 1:
        return _parts(stack, list(by_setting.values()))
    return _parts(stack.model_copy(update={"recorded": False}), [[key] for key in stack.runs])


def _parts(stack: Stack, groups: list[list[str]]) -> list[Stack]:
    return [stack.model_copy(update={"runs": keys, "continues": ""}) for keys in groups]


class Dispatcher:
    def __init__(
        self, plan: Plan, store: Store, stacker: Stacker, tracker: Tracker, watcher: Watcher
    ) -> None:
        self.plan, self.store, self.stacker, self.tracker = plan, store, stacker, tracker
        self.scorer, self.watcher = Scorer(plan, store), watcher
        self._said: dict[tuple[str, str], object] = {}
        self._not_reloadable: set[str] = set()

    def train(self, stack: Stack, worker: Worker, later: list[str] | None = None) -> None:
        """Train and score the runs of a stack that are not stored.

        With `later`, the runs that any worker could score are added to it instead.
        """
        # A second command on the same folder waits here, and then finds the runs done.
        with self.store.lock(stack.key):
            if all(map(self._is_stored, stack.runs)):
                self.tracker.advance(self.stacker.cost(stack.runs))
                parts = []
            else:
                parts = self._train_or_split(stack, worker)
            for key in [] if parts else stack.runs:
                if later is None or key in self._not_reloadable:
                    self._score_trained(key, worker)
                else:
                    later.append(key)
        for part in parts:
            self.train(part, worker, later)

    def train_on_gpu(self, stack: Stack, crews: Crews) -> None:
        """The other workers score its runs, while the GPU goes on to the next stack."""
        unscored: list[str] = []
        crews.gpu.do_one(partial(self.train, stack, later=unscored))
        crews.cpu.do(partial(self._score_trained, key) for key in unscored)

    def score(self, setting: Setting, key: str, worker: Worker) -> None:
        self.scorer.score(setting, key, worker)
        self.tracker.finish(key)

    def _score_trained(self, key: str, worker: Worker) -> None:
        self.score(self.stacker.runs[key].setting, key, worker)
        self.watcher.scored(key)

    def _train_or_split(self, stack: Stack, worker: Worker) -> list[Stack]:
        """Store the stack's runs, or return the stacks to train in its place."""
        job, label = job_of(stack, self.plan, self.stacker), self._label(stack)
        parts: list[Stack] = []
        try:
            last = self._last_segment(job, worker)
        except JobFailed as error:
            # A stack that crashes, hangs or runs out of memory is halved until one run is to blame.
            if len(stack.runs) > 1 and not isinstance(error, CannotStart):
                last, parts = Segment(), _parts(stack, split(stack.runs, 2))
            else:
                last = Segment(finished=self._failures(job, str(error)))
        else:
            parts = stacks_in_place_of(stack, self.stacker, last)
        if last.not_stackable and not parts[0].recorded:
            message = f"it trains as plain PyTorch, because {last.not_stackable}"
            self._say_once(label, "plain", message)
        finished = last.finished or []
        for key, one in zip(stack.runs, finished, strict=False):
            one.run.time_limit = (
                None if one.run.stopped_at is None else self.plan.manifest.time_limit
            )
            if not self._is_stored(key):
                self._keep(key, one)
            if one.warning:
                self._not_reloadable.add(key)
                self._say_once(label, "reloading", one.warning)
        runs = [one.run for one in finished]
        keep_ending(self.store, self.stacker, stack, runs, last.checkpoint)
        self.watcher.ended(stack)
        if not parts:
            self.tracker.advance(self.stacker.cost(stack.runs))
        return parts

    def _keep(self, key: str, one: Finished) -> None:
        """A whole run is never replaced, since another sweep's tables may rest on it."""
        earlier = self.store.reusable_run(key)
        if earlier and earlier.status == "ok" and earlier.stopped_at is None:
            with self.store.editing(self.store.path("runs", key), earlier) as stored:
                stored.take_points_of(one.run)
        else:
            self.store.save_run(key, one.run, one.arrays)

    def _last_segment(self, job: TrainingJob, worker: Worker) -> Segment:
        """It holds the finished runs, or says why the stack was not trained."""
        stack, shown = job.stack, 0.0
        cost = self.stacker.cost(stack.runs)
        try:
            for segment in Segments(job, worker, self.store, self.plan.manifest.time_limit):
                if segment.not_stackable or segment.most_runs:
                    break
                if segment.started_again:
                    self._note_new_start(job, segment.started_again)
                if segment.warning:
                    self._say_once(self._label(stack), "scoring", segment.warning)
                self.watcher.update(stack, segment)
                self.tracker.advance(cost * (segment.progress - shown))
                shown = segment.progress
        finally:
            self.tracker.advance(-cost * shown)  # it counts once it is stored, or its parts do
        return segment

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
