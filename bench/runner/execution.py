"""Finding what a plan still needs, and getting it done."""

from dataclasses import dataclass
from functools import partial
from itertools import chain

from rich.console import Console

from ..store.records import Schedule, Setting, Stack
from ..store.store import Store
from ..sweep.plan import Plan
from .devices import WORKERS_PER_GPU, gpus
from .dispatch import Tasks
from .progress import tracking
from .stacks import Scheduler
from .workers import supervise, workers

Shard = tuple[int, int]  # I of N, counting from 1


@dataclass(frozen=True)
class Backlog:
    keys: list[str]
    stacks: list[Stack]
    untrained: set[str]
    unscored: list[tuple[Setting, str]]


class Execution:
    def __init__(
        self,
        plan: Plan,
        store: Store,
        jobs: int,
        shard: Shard = (1, 1),
        scheduler: str | None = None,
        device: str = "auto",
    ) -> None:
        self.plan, self.store, self.jobs, self.cluster = plan, store, jobs, scheduler
        self.shard = shard
        # A cluster's hardware is not known here, so its GPUs must be asked for.
        self.gpus = [] if scheduler else gpus(device)
        if self.gpus:
            self.jobs = min(jobs, WORKERS_PER_GPU * len(self.gpus))
        self.scheduler = Scheduler(
            plan.manifest, "cuda" if self.gpus or device == "cuda" else "cpu"
        )
        self.tasks = Tasks(plan, store, self.scheduler)
        self.schedule_path = store.path("schedules", "{}.{}-{}".format(plan.manifest.name, *shard))

    def backlog(self) -> Backlog:
        keys = list(self.scheduler.runs)
        if self.shard[1] > 1:
            # Dealt by position alone, so that unlike machines agree on who does what.
            keys = keys[self.shard[0] - 1 :: self.shard[1]]
        own, untrained, unscored = set(keys), set(), []
        for setting in self.plan.manifest.settings:
            for key in own.intersection(map(setting.run_key, setting.seeds)):
                run = None if key in untrained else self.store.intact_run(key)
                if run is None:
                    untrained.add(key)
                    if setting is self.scheduler.runs[key].setting:
                        continue
                if run is None or self.tasks.unscored(setting.dataset, run):
                    unscored.append((setting, key))
        # An interrupted command's stacks are kept, since their make-up affects rounding.
        earlier = self.store.read(self.schedule_path, Schedule) or Schedule()
        kept = [
            s for s in earlier.stacks if own.issuperset(s.runs) and untrained.intersection(s.runs)
        ]
        kept = [stack for stack in kept if stack.device in ("cpu", self.scheduler.device)]
        rest = untrained.difference(*(stack.runs for stack in kept))
        stacks = kept + self.scheduler.stacks([key for key in keys if key in rest], self.jobs)
        if self.cluster:
            stacks = [stack.model_copy(update={"threads": 1}) for stack in stacks]
        return Backlog(keys, stacks, untrained, unscored)

    def carry_out(self, console: Console) -> None:
        backlog, manifest, tasks = self.backlog(), self.plan.manifest, self.tasks
        stored = len(backlog.keys) - len(backlog.untrained)
        console.print(
            f"{len(backlog.keys)} runs: {stored} stored, {len(backlog.untrained)} to train"
        )
        self.store.write(self.schedule_path, Schedule(stacks=backlog.stacks))
        runs = sum(len(stack.runs) for stack in backlog.stacks) + len(backlog.unscored)
        work = sum(self.scheduler.cost(stack.runs) for stack in backlog.stacks)
        yardsticks = filter(None, map(tasks.yardsticks, manifest.datasets))
        wide = [stack for stack in backlog.stacks if stack.threads > 1]
        narrow = [stack for stack in backlog.stacks if stack.threads == 1]
        with (
            workers(self.jobs, self.cluster, self.gpus) as pool,
            tracking(console, runs, work) as tasks.tracker,
        ):
            for threads in sorted({stack.threads for stack in wide}, reverse=True):
                alike = (partial(tasks.train, s) for s in wide if s.threads == threads)
                supervise(pool[: max(self.jobs // threads, 1)], alike)
            supervise(pool, chain((partial(tasks.train, s) for s in narrow), yardsticks))
            supervise(pool, (partial(tasks.score, *pair) for pair in backlog.unscored))
            if any(metric.needs == "seeds" for metric in manifest.metrics):
                supervise(pool, (partial(tasks.score_seeds, s) for s in manifest.settings))
        self.schedule_path.unlink(missing_ok=True)
