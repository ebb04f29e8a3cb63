"""From a stored sweep to all of its output files."""

import json
from pathlib import Path

from joblib import Parallel, delayed

from ..core import files
from ..leaderboard.runs import INTERNAL, runs_table, yardsticks
from ..leaderboard.tables import Tables, build_tables
from ..store.records import Manifest
from ..store.store import Store
from . import exports
from .boards import boards
from .outputs import Outputs
from .paper_table import PaperTable

HARNESS = Path(__file__).parent.parent
WORKER_IDLE_SECONDS = 2  # so that none outlives a command that was killed
FIGURES_PER_WORKER = 6  # fewer would not repay its start


def publish(manifest: Manifest, store: Store, jobs: int, report: bool = True) -> Tables:
    own, manifest = manifest, manifest.with_baselines()
    levels = yardsticks(manifest, store)
    tables = build_tables(manifest, runs_table(manifest, store), levels)
    name, outputs = manifest.name, Outputs(store, manifest.name)
    contents = {
        f"{name}_runs.csv": exports.to_csv(tables.runs.drop(columns=INTERNAL)),
        f"{name}_settings.csv": exports.to_csv(tables.settings),
        f"{name}_leaderboard.csv": exports.to_csv(tables.leaderboard),
    }
    code = sorted(
        path for stage in ("report", "leaderboard") for path in (HARNESS / stage).glob("*.*")
    )
    made_from = files.digest(
        manifest.model_dump_json(), contents, levels, [files.file_digest(path) for path in code]
    )
    if not outputs.are_current(made_from):
        # The tables first: they must not wait for, or depend on, the figures.
        outputs.replace(contents, only=not report)
        if report:
            folder = {f"{name}/{file}": c for file, c in _report(own, tables, store, jobs).items()}
            outputs.replace(contents | folder, made_from)
    return tables


def _report(own: Manifest, tables: Tables, store: Store, jobs: int) -> dict[str, bytes]:
    # Plotting libraries take a second to import, which an up-to-date sweep is spared.
    from .figures import figures
    from .latex import to_latex
    from .page import render_page
    from .resolved import resolved_sweep
    from .style import render

    manifest = own.with_baselines()
    shown, resolved = boards(manifest, tables.leaderboard), resolved_sweep(own)
    wanted = [figure for board in shown for figure in figures(board, tables, store)]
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
        "sweep.resolved.yaml": resolved.encode(),
        "versions.json": json.dumps(manifest.versions, indent=1).encode(),
    }
    for figure, (pdf, png) in zip(wanted, drawn, strict=True):
        contents |= {f"figures/{figure.stem}.pdf": pdf, f"figures/{figure.stem}.png": png}
    return contents
