"""Seeing each piece of work through: handing it to a worker, surviving faults, storing results."""

import logging
from collections.abc import Callable
from functools import partial
from typing import ParamSpec, TypeVar

from ..core import files
from ..core.errors import describe
from ..store.records import DatasetInfo, Run, Setting, Stack, Yardsticks
from ..store.store import Store
from ..sweep.plan import MetricSpec, Plan
from ..train.trainer import Member
from . import jobs
from .progress import Tracker
from .stacks import Scheduler
from .workers import OutOfTime, Worker, WorkerLost

P = ParamSpec("P")
T = TypeVar("T")
log = logging.getLogger("disbench")

GRACE_SECONDS = 5.0  # after the time limit, before a worker is taken to hang


class JobFailed(Exception):
    pass


class Tasks:
    def __init__(self, plan: Plan, store: Store, scheduler: Scheduler) -> None:
        self.plan, self.store, self.scheduler = plan, store, scheduler
        self.needs = {metric.name: metric.needs for metric in plan.manifest.metrics}
        self.datasets = {info.label: info for info in plan.manifest.datasets}
        self.tracker: Tracker

    def unscored(self, dataset: str, run: Run) -> dict[str, MetricSpec]:
        """The metrics of one run at a time that the run still lacks."""
        keys = self.datasets[dataset].score_keys
        return {
            name: spec
            for name, spec in self.plan.metrics.items()
            if self.needs[name] != "seeds" and keys[name] not in run.scores
        }

    def train(self, stack: Stack, worker: Worker) -> None:
        # A second command on the same folder waits here, and then finds the runs done.
        with self.store.lock(stack.key):
            if all(self.store.intact_run(key) for key in stack.runs):
                self.tracker.advance(self.scheduler.cost(stack.runs))
            else:
                self._train_or_split(stack, worker)
            for key in stack.runs:
                self.score(self.scheduler.runs[key].setting, key, worker)

    def score(self, setting: Setting, key: str, worker: Worker) -> None:
        run = self.store.run(key)
        if run and run.status == "ok" and (metrics := self.unscored(setting.dataset, run)):
            try:
                scored = self._call(
                    worker, jobs.score_run, *self._model(setting, key, run), metrics
                )
            except JobFailed as error:
                scored = jobs.Scored({}, dict.fromkeys(metrics, f"scoring: {error}"))
            self._keep(setting, key, run, scored)
        self.tracker.advance(runs=1)

    def score_seeds(self, setting: Setting, worker: Worker) -> None:
        """Metrics that compare a setting's seeds, once all of them have been tried."""
        metrics = {n: spec for n, spec in self.plan.metrics.items() if self.needs[n] == "seeds"}
        tried = {key: self.store.run(key) for key in map(setting.run_key, setting.seeds)}
        runs = {key: run for key, run in tried.items() if run and run.status == "ok"}
        peers = files.digest(sorted(run.arrays_sha256 for run in runs.values()))
        keys = [self.datasets[setting.dataset].score_keys[name] for name in metrics]
        current = all(
            k in r.scores and r.peers.get(k) == peers for r in runs.values() for k in keys
        )
        if current or None in tried.values():
            return
        try:
            codes = [
                self._call(worker, jobs.peer_codes, *self._model(setting, k, r))
                for k, r in runs.items()
            ]
            found = self._call(
                worker, jobs.score_seeds, self.plan.datasets[setting.dataset], codes, metrics
            )
        except JobFailed as error:
            found = [jobs.Scored({}, dict.fromkeys(metrics, f"scoring: {error}"))] * len(runs)
        for (key, run), scored in zip(runs.items(), found, strict=True):
            self._keep(setting, key, run, scored, dict.fromkeys(keys, peers))

    def yardsticks(self, info: DatasetInfo) -> Callable[[Worker], None] | None:
        """The task that finds a data set's ceiling and chance level, unless they are stored."""
        path = self.store.path("datasets", info.yardstick_key)
        stored = self.store.read(path, Yardsticks)
        metrics = {
            name: spec
            for name, spec in self.plan.metrics.items()
            if self.needs[name] == "factors"
            and not (stored and info.score_keys[name] in stored.ceiling)
        }
        return partial(self._yardsticks, info, metrics) if metrics or not stored else None

    def job(self, stack: Stack) -> jobs.TrainingJob:
        runs = [self.scheduler.runs[key] for key in stack.runs]
        first = runs[0].setting
        return jobs.TrainingJob(
            stack,
            self.plan.datasets[first.dataset],
            self.plan.methods[first.method],
            first.train,
            [Member(run.setting.options, run.seed) for run in runs],
        )

    def _yardsticks(
        self, info: DatasetInfo, metrics: dict[str, MetricSpec], worker: Worker
    ) -> None:
        spec, latents = self.plan.datasets[info.label], info.train["latents"][0]
        try:
            ceiling, chance, sheet = self._call(
                worker, jobs.score_yardsticks, spec, latents, metrics
            )
        except JobFailed as error:
            log.warning("%s has no ceiling or chance level: %s", info.label, error)
            return
        path = self.store.path("datasets", info.yardstick_key)
        files.write(path.with_suffix(".safetensors"), sheet)
        with self.store.editing(path, Yardsticks()) as stored:
            for scored, kept in ((ceiling, stored.ceiling), (chance, stored.chance)):
                kept |= {info.score_keys[name]: s for name, s in scored.scores.items()}

    def _train_or_split(self, stack: Stack, worker: Worker) -> None:
        """A stack that crashes, hangs or runs out of memory is halved until one run is to blame."""
        job = self.job(stack)
        try:
            finished = self._segments(job, worker)
        except JobFailed as error:
            if len(stack.runs) > 1:
                middle = len(stack.runs) // 2
                for half in (stack.runs[:middle], stack.runs[middle:]):
                    self._train_or_split(stack.model_copy(update={"runs": half}), worker)
                finished = []
            else:
                finished = self._failures(job, str(error))
        for key, (run, arrays) in zip(stack.runs, finished, strict=False):
            if not self.store.intact_run(key):
                self.store.save_run(key, run, arrays)
        self.store.save_checkpoint(stack.key, None)

    def _segments(self, job: jobs.TrainingJob, worker: Worker) -> list[tuple[Run, bytes | None]]:
        limit, cost = self.plan.time_limit, self.scheduler.cost(job.stack.runs)
        left = limit * len(job.runs) if limit else float("inf")
        budget, state, done = left, self.store.checkpoint(job.stack.key), 0.0
        try:
            while left > 0:
                patience = left + GRACE_SECONDS if limit else None
                call = partial(jobs.train_segment, job, state, min(worker.segment_seconds, left))
                segment = self._retrying(worker, call, patience, partial(jobs.prepare, job.data))
                self.store.save_checkpoint(job.stack.key, state := segment.state)
                self.tracker.advance(cost * (segment.progress - done))
                done, left = segment.progress, budget - segment.seconds
                if segment.finished is not None:
                    return segment.finished
        except JobFailed:
            if len(job.runs) > 1:
                done += 1  # its halves will count
            raise
        finally:
            self.tracker.advance(cost * (1 - done))
        return self._failures(job, self._overtime())

    def _failures(self, job: jobs.TrainingJob, error: str) -> list[tuple[Run, bytes | None]]:
        shape = self.datasets[self.scheduler.runs[job.stack.runs[0]].setting.dataset].shape
        return [(jobs.record(job, member, shape, error), None) for member in job.runs]

    def _overtime(self) -> str:
        return f"it outlasted the time limit of {self.plan.time_limit:g} s"

    def _call(self, worker: Worker, job: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return self._retrying(worker, partial(job, *args, **kwargs))

    def _retrying(
        self,
        worker: Worker,
        job: Callable[[], T],
        seconds: float | None = None,
        before: Callable[[], None] | None = None,
    ) -> T:
        """A worker may be killed through no fault of its job, so the job gets a second one."""
        for _ in range(2):
            try:
                if before:
                    worker.call(None, before)
                return worker.call(seconds, job)
            except WorkerLost as lost:
                how = f" ({lost})" if str(lost) else ""
                log.warning("a worker died%s", how)
            except OutOfTime:
                raise JobFailed(self._overtime()) from None
            except (Exception, SystemExit) as error:
                raise JobFailed(describe(error)) from None
        raise JobFailed(f"its worker died twice{how}: a crash, or too little memory")

    def _model(
        self, setting: Setting, key: str, run: Run
    ) -> tuple[jobs.DataSpec, jobs.Plugin, Run, bytes]:
        spec, method = self.plan.datasets[setting.dataset], self.plan.methods[setting.method]
        return spec, method, run, self.store.arrays_path(key).read_bytes()

    def _keep(
        self,
        setting: Setting,
        key: str,
        run: Run,
        scored: jobs.Scored,
        peers: dict[str, str] | None = None,
    ) -> None:
        keys = self.datasets[setting.dataset].score_keys
        with self.store.editing(self.store.path("runs", key), run) as stored:
            for name, scores in scored.scores.items():
                stored.scores[keys[name]] = scores
                stored.score_errors.pop(keys[name], None)
            for name, error in scored.errors.items():
                stored.score_errors[keys[name]] = error
                stored.scores.pop(keys[name], None)
            stored.peers |= peers or {}
