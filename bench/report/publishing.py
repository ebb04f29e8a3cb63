"""From a stored sweep to all of its output files."""

import json
import logging
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed

from ..core import files
from ..leaderboard.curves import curves_table, underway
from ..leaderboard.runs import INTERNAL
from ..leaderboard.tables import Tables, stored_tables
from ..store.records import Manifest
from ..store.store import Store
from . import exports
from .boards import boards
from .outputs import Outputs
from .paper_table import PaperTable
from .resolved import resolved_sweep

log = logging.getLogger("disbench")
HARNESS = Path(__file__).parent.parent
RESOLVED = "sweep.resolved.yaml"
WORKER_IDLE_SECONDS = 2  # so that none outlives a command that was killed
FIGURES_PER_WORKER = 6  # fewer would not repay its start


def publish(manifest: Manifest, store: Store, jobs: int, report: bool = True) -> Tables:
    own, manifest = manifest, manifest.with_baselines()
    tables = stored_tables(manifest, store)
    name, outputs = manifest.name, Outputs(store, manifest.name)
    contents = {
        f"{name}_runs.csv": exports.to_csv(tables.runs.drop(columns=INTERNAL)),
        f"{name}_settings.csv": exports.to_csv(tables.settings),
        f"{name}_leaderboard.csv": exports.to_csv(tables.leaderboard),
    }
    if not report and outputs.has_report_of(contents):
        return tables
    code = sorted(
        path for stage in ("report", "leaderboard") for path in (HARNESS / stage).glob("*.*")
    )
    made_from = files.digest(
        manifest.model_dump_json(),
        contents,
        underway(store),
        [files.file_digest(path) for path in code],
    )
    if not outputs.are_current(made_from):
        curves = curves_table(own, store)
        contents[f"{name}_curves.csv"] = exports.to_csv(curves)
        resolved = f"{name}/{RESOLVED}"
        if (store.out / resolved).exists():  # it may be the very file that is being run
            contents[resolved] = resolved_sweep(own, tables.runs).encode()
        if not report and f"{name}/report.html" in outputs.written.files:
            log.warning("the earlier report is removed as out of date; `disbench report` renews it")
        # The tables first: they must not wait for, or depend on, the figures.
        outputs.replace(contents, only=not report)
        if report:
            folder = {
                f"{name}/{file}": c for file, c in _report(own, tables, curves, store, jobs).items()
            }
            outputs.replace(contents | folder, made_from)
    return tables


def publish_curves(manifest: Manifest, store: Store) -> None:
    """While the sweep runs."""
    curves = exports.to_csv(curves_table(manifest, store))
    Outputs(store, manifest.name).replace({f"{manifest.name}_curves.csv": curves}, only=False)


def _report(
    own: Manifest, tables: Tables, curves: pd.DataFrame, store: Store, jobs: int
) -> dict[str, bytes]:
    # Plotting libraries take a second to import, which an up-to-date sweep is spared.
    from .figures import all_figures
    from .latex import to_latex
    from .page import render_page
    from .style import render

    manifest = own.with_baselines()
    shown, resolved = boards(manifest, tables.leaderboard), resolved_sweep(own, tables.runs)
    wanted = all_figures(manifest, shown, tables, curves, store)
    workers = max(min(jobs, len(wanted) // FIGURES_PER_WORKER), 1)
    parallel = Parallel(workers, idle_worker_timeout=WORKER_IDLE_SECONDS)
    drawn = parallel(delayed(render)(figure.draw) for figure in wanted)
    embedded = [(figure, png) for figure, (_, png) in zip(wanted, drawn, strict=True)]
    paper_table = PaperTable(manifest, shown)
    contents = {
        "report.html": render_page(manifest, tables, shown, embedded, resolved),
        "leaderboard.tex": to_latex(paper_table),
        "leaderboard.md": exports.to_markdown(paper_table),
        "factors.csv": exports.to_csv(tables.factors),
        "pairs.csv": exports.to_csv(tables.pairs),
        "overall.csv": exports.to_csv(tables.overall),
        RESOLVED: resolved.encode(),
        "versions.json": json.dumps(manifest.versions, indent=1).encode(),
    }
    for figure, (pdf, png) in zip(wanted, drawn, strict=True):
        contents |= {f"figures/{figure.stem}.pdf": pdf, f"figures/{figure.stem}.png": png}
    return contents
