"""Running a sweep from Python. The command line calls the same code."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import joblib
from rich.console import Console
from rich.text import Text

from ..core.errors import InputError
from ..core.threads import one_thread
from ..leaderboard.contenders import with_winners
from ..leaderboard.runs import runs_table
from ..report.boards import counted
from ..report.outputs import Outputs
from ..report.publishing import publish
from ..runner.cluster import cluster_size
from ..runner.execution import Execution, Shard
from ..runner.watching import require_tensorboard
from ..store.names import require_own_name, save_manifest
from ..store.records import Manifest, Setting
from ..store.store import Store, paths_to
from ..sweep.benchmarks import sweep_of
from ..sweep.plan import Plan, plan
from ..sweep.reading import SweepFile, find_sweep
from ..train.torch_settings import TorchSettings
from .in_memory import with_arrays_saved
from .results import Results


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
    store: str | Path | None = None,
    tensorboard: bool = False,
) -> Results:
    """Run a sweep file, a shipped study or a mapping with the same keys, and return its tables.

    `jobs` is the total budget of cores, all of them by default. `report=False` writes only the
    CSV files. `store` is another output folder, whose stored runs this one shares.
    Bad input raises InputError before any training; failed runs are rows in `runs`.
    """
    file = sweep_file(sweep)
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1, not {jobs}")
    if not 1 <= shard[0] <= shard[1]:
        raise InputError("a shard is I/N, with I from 1 to N")
    cores = joblib.cpu_count()
    workers = jobs or (cluster_size(scheduler) if scheduler else cores)
    if tensorboard:
        require_tensorboard()
    planned, stored = plan_for_folder(file, out, store)
    console = Console(stderr=True, quiet=quiet)

    def next_execution() -> Execution:
        return Execution(
            with_known_winners(planned, stored), stored, workers, shard, scheduler, device
        )

    execution = next_execution()
    stored.create()
    Outputs(stored, planned.manifest.name).require_free()
    backlog = execution.backlog()
    summary = execution.summary(backlog)
    save_manifest(stored, execution.plan.manifest)
    console.print(Text("\n".join(summary)), soft_wrap=True)
    execution.carry_out(backlog, console, tensorboard)
    if planned.manifest.searches():
        execution = next_execution()
        save_manifest(stored, execution.plan.manifest)
        execution.carry_out(execution.backlog(done=set(backlog.keys)), console, tensorboard)
    manifest = execution.plan.manifest
    # Each of many shards would draw the same figures, from a sweep that is not finished.
    tables = publish(manifest, stored, min(workers, cores), report and shard[1] == 1)
    results = Results(manifest, tables, stored, file.folder, planned.methods)
    own = results.runs[~results.runs["shipped"]]
    if failures := int((own["status"] == "failed").sum()):
        console.print(f"{counted(failures, 'run')} failed. The runs table has each error.")
    return results


def plan_for_folder(
    file: SweepFile, out: str | Path, shared: str | Path | None = None
) -> tuple[Plan, Store]:
    """Plan a sweep for an output folder, without writing to it."""
    planned = plan_file(file)
    store = Store(*(Path(folder).expanduser().absolute() for folder in (out, shared) if folder))
    manifest = planned.manifest
    # A mapping belongs to the script that made it, or in a notebook to the current folder.
    script = getattr(sys.modules["__main__"], "__file__", None)
    manifest.source = paths_to(file.path or Path(script or file.folder), store.out)
    manifest.folder = paths_to(file.folder, store.out)
    for setting in manifest.settings:
        _reuse_automatic_precision(setting, manifest, store)
    require_own_name(store, with_known_winners(planned, store).manifest)
    return planned, store


def _reuse_automatic_precision(setting: Setting, manifest: Manifest, store: Store) -> None:
    """Runs that came to use some precision under `auto` serve a sweep that names it."""
    if not setting.auto_key or store.run(setting.run_key(setting.seeds[0])):
        return
    automatic = replace(setting, key=setting.auto_key)
    used = {run.precision for seed in setting.seeds if (run := store.run(automatic.run_key(seed)))}
    network = manifest.networks[setting.train["network"]]
    if used == {setting.train["precision"] if network.convolutional else "fp32"}:
        setting.key = automatic.key


def with_known_winners(planned: Plan, store: Store) -> Plan:
    """The plan, with the reported seeds of each setting that has won its search."""
    manifest = planned.manifest
    if not manifest.searches():
        return planned
    return replace(planned, manifest=with_winners(manifest, runs_table(manifest, store)))


def sweep_file(sweep: str | Path | Mapping[str, Any] | SweepFile) -> SweepFile:
    if isinstance(sweep, Mapping):
        return SweepFile(with_arrays_saved(dict(sweep)), Path.cwd())
    return sweep if isinstance(sweep, SweepFile) else find_sweep(Path(sweep).expanduser())


def plan_file(file: SweepFile) -> Plan:
    callers_settings = TorchSettings.current()  # which importing a plug-in may change
    try:
        with one_thread():
            return plan(sweep_of(file))
    except InputError as error:
        raise file.located(error) from error.__cause__
    finally:
        callers_settings.apply()
