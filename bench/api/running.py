"""Running a sweep from Python. The command line calls the same code."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
from rich.console import Console
from rich.text import Text

from ..core.errors import InputError
from ..leaderboard.contenders import with_winners
from ..leaderboard.runs import INTERNAL, runs_table
from ..report.outputs import Outputs
from ..report.publishing import publish
from ..runner.execution import Execution, Shard
from ..runner.workers import cluster_size
from ..store.names import require_own_name, save_manifest, source_of
from ..store.records import Manifest
from ..store.store import Store
from ..sweep.benchmarks import sweep_of
from ..sweep.plan import Plan, plan
from ..sweep.reading import SweepFile, read_sweep
from .models import Model, load


@dataclass(frozen=True)
class Results:
    runs: pd.DataFrame
    settings: pd.DataFrame
    leaderboard: pd.DataFrame
    pairs: pd.DataFrame
    overall: pd.DataFrame
    factors: pd.DataFrame
    out: Path
    manifest: Manifest = field(repr=False)
    _plugins: Path = field(repr=False)

    def load(self, dataset: str, method: str, seed: int) -> Model:
        """The model behind the leaderboard for this seed."""
        own = self.runs[self.runs["chosen"] & ~self.runs["shipped"]]
        if method not in set(own["method"]) and method in set(self.runs["method"]):
            raise InputError(f"{method} has no model here; `retrain: [{method}]` trains one")
        rows = own.set_index(["dataset", "method", "seed"])["run"]
        if (dataset, method, seed) not in rows:
            raise InputError(f"the sweep has no run of {method!r} on {dataset!r} with seed {seed}")
        return load(rows[dataset, method, seed], self.out, self._plugins)


def run(
    sweep: str | Path | Mapping[str, Any] | SweepFile,
    out: str | Path = "results",
    jobs: int | None = None,
    *,
    shard: Shard = (1, 1),
    scheduler: str | None = None,
    device: str = "auto",
    report: bool = True,
    quiet: bool = False,
) -> Results:
    """Run a sweep file, or a mapping with the same keys, and return its tables.

    `jobs` is the total budget of cores, all of them by default. `report=False` writes only the
    CSV files. Bad input raises InputError before any training; failed runs are rows in `runs`.
    """
    file = sweep_file(sweep)
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1, not {jobs}")
    if not 1 <= shard[0] <= shard[1]:
        raise InputError("a shard is I/N, with I from 1 to N")
    cores = joblib.cpu_count()
    workers = jobs or (cluster_size(scheduler) if scheduler else cores)
    planned, store = plan_for_folder(file, out)
    console = Console(stderr=True, quiet=quiet)

    def next_execution() -> Execution:
        return Execution(
            with_known_winners(planned, store), store, workers, shard, scheduler, device
        )

    execution = next_execution()
    store.create()
    Outputs(store, planned.manifest.name).require_free()
    backlog = execution.backlog()
    summary = execution.summary(backlog)
    save_manifest(store, execution.plan.manifest)
    console.print(Text("\n".join(summary)), soft_wrap=True)
    execution.carry_out(backlog, console)
    if planned.manifest.searches():
        execution = next_execution()
        save_manifest(store, execution.plan.manifest)
        execution.carry_out(execution.backlog(done=set(backlog.keys)), console)
    manifest = execution.plan.manifest
    # Each of many shards would draw the same figures, from a sweep that is not finished.
    tables = publish(manifest, store, min(workers, cores), report and shard[1] == 1)
    frames = (tables.settings, tables.leaderboard, tables.pairs, tables.overall, tables.factors)
    runs = tables.runs.drop(columns=INTERNAL)
    return Results(runs, *frames, store.out, manifest.with_baselines(), file.folder)


def plan_for_folder(file: SweepFile, out: str | Path) -> tuple[Plan, Store]:
    """Plan a sweep for an output folder, without writing to it."""
    planned, store = plan_file(file), Store(Path(out).expanduser().absolute())
    # A mapping belongs to the script that made it, or in a notebook to the current folder.
    script = getattr(sys.modules["__main__"], "__file__", None)
    planned.manifest.source = source_of(file.path or Path(script or file.folder), store)
    require_own_name(store, with_known_winners(planned, store).manifest)
    return planned, store


def with_known_winners(planned: Plan, store: Store) -> Plan:
    """The plan, with the reported seeds of each setting that has won its search."""
    manifest = planned.manifest
    if not manifest.searches():
        return planned
    return replace(planned, manifest=with_winners(manifest, runs_table(manifest, store)))


def sweep_file(sweep: str | Path | Mapping[str, Any] | SweepFile) -> SweepFile:
    if isinstance(sweep, Mapping):
        return SweepFile(dict(sweep), Path.cwd())
    return sweep if isinstance(sweep, SweepFile) else read_sweep(Path(sweep).expanduser())


def plan_file(file: SweepFile) -> Plan:
    try:
        return plan(sweep_of(file))
    except InputError as error:
        raise file.located(error) from None
