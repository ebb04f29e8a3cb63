"""Finding what a plan still needs, and getting it done."""

from collections.abc import Collection
from contextlib import AbstractContextManager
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
from .crews import Crews, cluster_crews, local_crews, together
from .devices import gpus_for_workers, require_gpu_on, visible_gpus
from .dispatch import Dispatcher
from .progress import tracking
from .scorer import Scorer
from .stacks import Stacker
from .watching import Watcher

Shard = tuple[int, int]  # I of N, counting from 1
STACKS_PER_GPU_WORKER = 4  # that may be training or waiting for their scores at one time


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
        has_gpus = device == "cuda" if scheduler else bool(visible_gpus(device))
        self.stacker = Stacker(plan.manifest, device if has_gpus else "cpu")
        self.gpus: list[str] = []  # one for each worker that has one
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
        self._check_gpus(untrained)
        kept = [stack for stack in kept if self.stacker.can_train(stack)]
        rest = untrained.difference(*(stack.runs for stack in kept))
        kept += continuations(self.store, self.stacker, sorted(rest))
        rest = untrained.difference(*(stack.runs for stack in kept))
        new = [key for key in keys if key in rest]
        stacks = kept + self.stacker.stacks(new, self.jobs, len(self.gpus))
        if self.cluster:
            stacks = [stack.model_copy(update={"threads": 1}) for stack in stacks]
        return Backlog(keys, stacks, untrained, unscored)

    def _check_gpus(self, untrained: Collection[str]) -> None:
        """Only for a sweep that will use them, since it takes some seconds."""
        if not self.cluster and any(map(self.stacker.wants_gpu, untrained)):
            admitted = gpus_for_workers(self.stacker.device)
            # Half of the cores are kept for scoring, unless that would leave a GPU idle.
            self.gpus = admitted[: max(self.jobs // 2, min(self.jobs, len(set(admitted))))]
            self.stacker.use_gpus(self.gpus)

    def crews(self) -> AbstractContextManager[Crews]:
        if self.cluster:
            return cluster_crews(self.jobs, self.cluster, self.stacker.device == "cuda")
        return local_crews(self.jobs, self.gpus)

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
        stacked = {key for stack in backlog.stacks for key in stack.runs}
        runs = len(stacked | {key for _, key in backlog.unscored})
        work = sum(self.stacker.cost(stack.runs) for stack in backlog.stacks)
        seed_groups = (
            (s, seeds) for s in manifest.settings for seeds in (s.search_seeds, s.reported_seeds)
        )
        with self.crews() as crews, tracking(console, runs, work) as tracker:
            if self.cluster and any(stack.device != "cpu" for stack in backlog.stacks):
                crews.gpu.do_one(require_gpu_on)
            watcher = Watcher(manifest, self.store, self.stacker, tracker, tensorboard)
            dispatcher = Dispatcher(self.plan, self.store, self.stacker, tracker, watcher)
            self._train(backlog.stacks, dispatcher, crews)
            crews.cpu.do(partial(dispatcher.score, *pair) for pair in backlog.unscored)
            if any(metric.needs == "seeds" for metric in manifest.metrics):
                crews.cpu.do(partial(scorer.score_seeds, *group) for group in seed_groups)
        self.store.remove(self.stacks_path)

    def needs_gpu_worker(self, stack: Stack) -> bool:
        is_external = self.stacker.runs[stack.runs[0]].setting.method in self.stacker.external
        return bool(self.gpus) and (stack.device != "cpu" or is_external)

    def _train(self, stacks: list[Stack], dispatcher: Dispatcher, crews: Crews) -> None:
        on_gpus = [stack for stack in stacks if self.needs_gpu_worker(stack)]
        on_cpus = [stack for stack in stacks if not self.needs_gpu_worker(stack)]

        def keep_gpus_busy() -> None:
            calls = (partial(dispatcher.train_on_gpu, stack, crews) for stack in on_gpus)
            together(calls, STACKS_PER_GPU_WORKER * len(crews.gpu.workers))

        def keep_cores_busy() -> None:
            for threads in sorted({stack.threads for stack in on_cpus} - {1}, reverse=True):
                alike = (partial(dispatcher.train, s) for s in on_cpus if s.threads == threads)
                crews.cpu.do(alike, at_once=max(len(crews.cpu.workers) // threads, 1))
            narrow = (partial(dispatcher.train, s) for s in on_cpus if s.threads == 1)
            yardsticks = filter(None, map(self.scorer.yardsticks, self.plan.manifest.datasets))
            crews.cpu.do(chain(narrow, yardsticks))

        lanes = [keep_gpus_busy, keep_cores_busy] if on_gpus else [keep_cores_busy]
        together(lanes, len(lanes))
