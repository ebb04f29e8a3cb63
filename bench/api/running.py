"""Running a sweep from Python. The command line calls the same code."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
from rich.console import Console

from ..core.errors import InputError
from ..leaderboard.runs import SQUARED_ERROR
from ..report.outputs import Outputs
from ..report.publishing import publish
from ..runner.execution import Execution, Shard
from ..runner.workers import cluster_size
from ..store.records import Manifest
from ..store.store import Store
from ..sweep.entries import parse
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
    out: Path
    manifest: Manifest = field(repr=False)
    _chosen: pd.DataFrame = field(repr=False)
    _plugins: Path = field(repr=False)

    def load(self, dataset: str, method: str, seed: int) -> Model:
        """The model behind the leaderboard for this seed."""
        rows = self._chosen.set_index(["dataset", "method", "seed"])["run"]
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
    planned = plan_file(file)
    manifest, store = planned.manifest, Store(Path(out).expanduser().absolute())
    cores = joblib.cpu_count()
    workers = jobs or (cluster_size(scheduler) if scheduler else cores)
    execution = Execution(planned, store, workers, shard, scheduler, device)
    store.create()
    Outputs(store, manifest.name).require_free()
    store.write(store.path("sweeps", manifest.name), manifest)
    execution.carry_out(Console(stderr=True, quiet=quiet))
    # Each of many shards would draw the same figures, from a sweep that is not finished.
    tables = publish(manifest, store, min(workers, cores), report and shard[1] == 1)
    frames = (tables.settings, tables.leaderboard, tables.pairs, tables.overall)
    runs = tables.runs.drop(columns=SQUARED_ERROR)
    return Results(runs, *frames, store.out, manifest, tables.chosen, file.folder)


def sweep_file(sweep: str | Path | Mapping[str, Any] | SweepFile) -> SweepFile:
    if isinstance(sweep, Mapping):
        return SweepFile(dict(sweep), Path.cwd())
    return sweep if isinstance(sweep, SweepFile) else read_sweep(Path(sweep).expanduser())


def plan_file(file: SweepFile) -> Plan:
    try:
        return plan(parse(file))
    except InputError as error:
        raise file.located(error) from None
