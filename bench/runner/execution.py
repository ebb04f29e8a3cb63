"""Finding what a plan still needs, and getting it done."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from itertools import chain

from rich.console import Console

from ..leaderboard.statistics import FEWEST_SEEDS
from ..report.boards import counted
from ..store.changes import changes, metric_changes
from ..store.records import Setting, Stack, Stacks
from ..store.store import Store
from ..sweep.plan import Plan
from .continuing import continuations
from .devices import WORKERS_PER_GPU, gpus
from .dispatch import Dispatcher
from .progress import tracking
from .scorer import Scorer
from .stacks import Stacker
from .watching import Watcher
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
        self.stacker = Stacker(plan.manifest, "cuda" if self.gpus or device == "cuda" else "cpu")
        self.scorer = Scorer(plan, store)
        self.stacks_path = store.path("stacks", f"{plan.manifest.name}.{shard[0]}-{shard[1]}")

    def own_keys(self) -> list[str]:
        """This shard's runs. Dealt by position, so that unlike machines agree on who does what."""
        index, shards = self.shard[0] - 1, self.shard[1]
        # Shards may start before or after a search ends, so its winner's runs take no positions.
        winners = {k: run for k, run in self.stacker.runs.items() if run.follows_search}
        others = [key for key in self.stacker.runs if key not in winners]
        return others[index::shards] + [
            k for k, run in winners.items() if run.seed % shards == index
        ]

    def backlog(self, done: Collection[str] = ()) -> Backlog:
        """`done` are runs that this command has already tried."""
        keys = [key for key in self.own_keys() if key not in done]
        own, untrained, unscored = set(keys), set(), []
        for setting in self.plan.manifest.settings:
            for key in own.intersection(map(setting.run_key, setting.seeds)):
                run = None if key in untrained else self.plan.stored_run(self.store, setting, key)
                if run is None:
                    untrained.add(key)
                    if setting is self.stacker.runs[key].setting:
                        continue
                if run is None or self.scorer.unscored(setting.dataset, run):
                    unscored.append((setting, key))
        # An interrupted command's stacks are kept, since their make-up affects rounding.
        earlier = self.store.read(self.stacks_path, Stacks) or Stacks()
        kept = [
            s for s in earlier.stacks if own.issuperset(s.runs) and untrained.intersection(s.runs)
        ]
        kept = [stack for stack in kept if stack.device in ("cpu", self.stacker.device)]
        rest = untrained.difference(*(stack.runs for stack in kept))
        kept += continuations(self.store, self.stacker, sorted(rest))
        rest = untrained.difference(*(stack.runs for stack in kept))
        stacks = kept + self.stacker.stacks([key for key in keys if key in rest], self.jobs)
        if self.cluster:
            stacks = [stack.model_copy(update={"threads": 1}) for stack in stacks]
        return Backlog(keys, stacks, untrained, unscored)

    def summary(self, backlog: Backlog) -> list[str]:
        """What is left to do, and why. It compares with the stored sweep, so ask before saving."""
        manifest, runs, left = self.plan.manifest, len(backlog.keys), len(backlog.untrained)
        lines = [f"{counted(runs, 'run')}: {runs - left} stored, {left} to train"]
        if awaited := sum(manifest.awaited_runs().values()):
            lines[0] += f", and then {awaited} for the settings that win their searches"
        if benchmark := manifest.benchmark:
            lines.append(
                f"Benchmark {benchmark.name}, version {benchmark.version}: "
                f"{len(benchmark.methods)} baselines have shipped results."
            )
        lines += self.plan.notes
        going_on = {key for stack in backlog.stacks if stack.continues for key in stack.runs}
        if going_on:
            lines.append(f"{len(going_on)} of them go on from where stored runs ended.")
        lines += changes(self.store, manifest, backlog.untrained - going_on)
        lines += metric_changes(self.store, manifest)
        to_train = {self.stacker.runs[key].setting.method for key in backlog.untrained}
        plain = [m for m in manifest.methods if m.takes_steps and not m.stackable]
        labels = [method.label for method in plain if method.label in to_train]
        labels += [
            f"the network {name}" for name, n in manifest.networks.items() if not n.stackable
        ]
        if labels and to_train:
            lines.append(
                "Training as plain PyTorch, for want of `stackable = True` in the plug-in's own "
                f"class: {', '.join(labels)}. `disbench check` shows what saying so would gain."
            )
        for info in manifest.datasets:
            lines += [
                f"{m} does not apply to {info.label}: {why}."
                for m, why in info.inapplicable.items()
            ]
        if len(manifest.seeds) < FEWEST_SEEDS and len(manifest.methods) > 1:
            lines.append(f"Fewer than {FEWEST_SEEDS} seeds cannot separate any methods.")
        return lines

    def carry_out(self, backlog: Backlog, console: Console, tensorboard: bool = False) -> None:
        manifest, scorer = self.plan.manifest, self.scorer
        self.store.write(self.stacks_path, Stacks(stacks=backlog.stacks))
        runs = sum(len(stack.runs) for stack in backlog.stacks) + len(backlog.unscored)
        work = sum(self.stacker.cost(stack.runs) for stack in backlog.stacks)
        yardsticks = filter(None, map(scorer.yardsticks, manifest.datasets))
        seed_groups = (
            (s, seeds) for s in manifest.settings for seeds in (s.search_seeds, s.reported_seeds)
        )
        wide = [stack for stack in backlog.stacks if stack.threads > 1]
        narrow = [stack for stack in backlog.stacks if stack.threads == 1]
        with (
            workers(self.jobs, self.cluster, self.gpus) as pool,
            tracking(console, runs, work) as tracker,
        ):
            watcher = Watcher(manifest, self.store, self.stacker, tracker, tensorboard)
            dispatcher = Dispatcher(self.plan, self.store, self.stacker, tracker, watcher)
            for threads in sorted({stack.threads for stack in wide}, reverse=True):
                alike = (partial(dispatcher.train, s) for s in wide if s.threads == threads)
                supervise(pool[: max(self.jobs // threads, 1)], alike)
            supervise(pool, chain((partial(dispatcher.train, s) for s in narrow), yardsticks))
            supervise(pool, (partial(dispatcher.score, *pair) for pair in backlog.unscored))
            if any(metric.needs == "seeds" for metric in manifest.metrics):
                supervise(pool, (partial(scorer.score_seeds, *group) for group in seed_groups))
        self.store.remove(self.stacks_path)
