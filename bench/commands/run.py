from argparse import Namespace
from datetime import timedelta
from importlib.util import resolve_name

from ..core.errors import InputError
from ..core.imports import import_for_good
from ..sweep.reading import SweepFile, Trial, find_sweep


def main(options: Namespace) -> int:
    # Read before anything heavy is imported, so that a syntax error is reported at once.
    file = find_sweep(options.sweep)
    only = tuple(name.strip() for names in options.only for name in names.split(","))
    if options.seeds or only or options.set:
        file.trial = Trial(options.seeds, only, tuple(options.set))
    import joblib

    from ..runner.processes import forked_ahead

    has_local_workers = not (options.debug or options.scheduler)
    with forked_ahead((options.jobs or joblib.cpu_count()) if has_local_workers else 0):
        import_for_good(resolve_name("..api.running", __package__))
        if options.debug:
            return _debug(file, options)
        return _dry_run(file, options) if options.dry_run else _run(file, options)


def _run(file: SweepFile, options: Namespace) -> int:
    from rich.console import Console

    from ..api.running import run
    from ..report.terminal import print_leaderboard

    report = not options.no_report
    results = run(
        file,
        options.out,
        options.jobs,
        shard=options.shard,
        scheduler=options.scheduler,
        device=options.device,
        report=report,
        store=options.store,
        tensorboard=options.tensorboard,
    )
    print_leaderboard(Console(), results.manifest, results.tables)
    written = options.out / results.manifest.name
    has_page = report and options.shard[1] == 1
    page = f" and {written / 'report.html'}" if has_page else ""
    print(f"\nWrote {written}_*.csv{page}")
    return int(((results.runs["error"] != "") & ~results.runs["shipped"]).any())


def _debug(file: SweepFile, options: Namespace) -> int:
    from bdb import BdbQuit

    from ..api.running import plan_file
    from ..runner.debugging import debug

    try:
        debug(plan_file(file), options.device)
    except BdbQuit:
        return 1
    except InputError as error:
        if error.__cause__:  # a plug-in raised it, and its author wants the traceback
            raise error.__cause__ from None
        raise
    return 0


def _dry_run(file: SweepFile, options: Namespace) -> int:
    import joblib
    from rich.console import Console
    from rich.filesize import decimal

    from ..api.running import plan_for_folder, with_known_winners
    from ..report.terminal import print_table
    from ..runner.dry_run import estimate
    from ..runner.execution import Execution

    def duration(seconds: float) -> str:
        return str(timedelta(seconds=round(seconds)))

    jobs = options.jobs or joblib.cpu_count()
    planned, store = plan_for_folder(file, options.out, options.store)
    planned = with_known_winners(planned, store)
    execution = Execution(planned, store, jobs, options.shard, None, options.device)
    backlog = execution.backlog()
    print(*execution.summary(backlog), sep="\n", flush=True)
    found = estimate(execution, backlog)
    rows = [
        [
            *cell,
            str(e.runs),
            str(e.stored),
            e.error or duration(e.core_seconds),
            decimal(e.disk_bytes),
        ]
        for cell, e in found.items()
    ]
    print_table(Console(), ["data set", "method", "runs", "stored", "core time", "disk"], rows)
    seconds, size = (
        sum(e.core_seconds for e in found.values()),
        sum(e.disk_bytes for e in found.values()),
    )
    time = duration(seconds / execution.jobs)
    print(f"About {time} with --jobs {jobs}, and {decimal(size)} of disk.")
    return 0
