"""A sweep's tables, figures and models."""

import io
from collections.abc import Mapping
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console

from ..core.errors import InputError, unknown
from ..leaderboard.curves import curves_table
from ..leaderboard.runs import INTERNAL
from ..leaderboard.tables import Tables, stored_tables
from ..plugins.sources import Plugin
from ..report.boards import boards
from ..report.settings import distinguishing_keys, setting_text
from ..report.terminal import print_leaderboard
from ..store.records import Manifest
from ..store.store import Store
from ..sweep.trials import SUFFIX
from .models import Model, load_from


class Results:
    """The tables are data frames. It prints, and shows in a notebook, as its leaderboards."""

    def __init__(
        self,
        manifest: Manifest,
        tables: Tables,
        store: Store,
        folder: Path,
        plugins: Mapping[str, Plugin] | None = None,
    ) -> None:
        self.manifest, self.tables, self.out = manifest.with_baselines(), tables, store.out
        self.runs, self.settings = tables.runs.drop(columns=INTERNAL), tables.settings
        self.leaderboard, self.pairs, self.overall = (
            tables.leaderboard,
            tables.pairs,
            tables.overall,
        )
        self.factors, self.unfinished = tables.factors, tables.unfinished
        self._own, self._store, self._folder, self._plugins = manifest, store, folder, plugins or {}

    @cached_property
    def curves(self) -> pd.DataFrame:
        return curves_table(self._own, self._store)

    @cached_property
    def figures(self) -> Mapping[str, Any]:
        """The report's Matplotlib figures, by their files' names, each drawn on demand."""
        from ..report.figures import DrawnOnDemand, all_figures

        shown = boards(self.manifest, self.leaderboard)
        return DrawnOnDemand(
            all_figures(self.manifest, shown, self.tables, self.curves, self._store)
        )

    def load(
        self, dataset: str, method: str | type, seed: int | None = None, **settings: Any
    ) -> Model:
        """The model with these hyperparameters, or without any the one behind the leaderboard.

        The default seed is the first.
        """
        runs, method = self.runs, method.__name__ if isinstance(method, type) else method
        for column, name in (("dataset", dataset), ("method", method)):
            if name not in set(runs[column]):
                raise InputError(unknown(column, name, set(runs[column])))
            runs = runs[runs[column] == name]
        if runs["shipped"].any():
            raise InputError(f"{method} has no model here; `retrain: [{method}]` trains one")
        runs = self._with_settings(runs, settings) if settings else runs[runs["chosen"]]
        matching = runs if seed is None else runs[runs["seed"] == seed]
        if matching.empty:
            seeds = sorted(set(runs["seed"]))
            raise InputError(
                f"the sweep has no such run of {method!r} with seed {seed}, only {seeds}"
            )
        key = matching.sort_values("search", kind="stable")["run"].iloc[0]
        plugin = self._plugins.get(method)
        return load_from(self._store, key, plugin if plugin and plugin.attribute else self._folder)

    def _with_settings(self, runs: pd.DataFrame, wanted: dict[str, Any]) -> pd.DataFrame:
        cell = tuple(runs[["dataset", "method"]].iloc[0])
        own = [s for s in self.manifest.settings if (s.dataset, s.method) == cell]
        values = {setting.params: setting.train | setting.options for setting in own}
        if strangers := sorted(wanted.keys() - values[own[0].params].keys()):
            raise InputError(unknown("setting", strangers[0], values[own[0].params]))
        matches = [p for p, has in values.items() if all(has[n] == v for n, v in wanted.items())]
        if len(matches) != 1:
            keys = distinguishing_keys(self.manifest)[cell[0]][cell[1]] or list(wanted)
            choices = "; ".join(setting_text(values[params], keys) for params in matches or values)
            raise InputError(f"{len(matches)} settings of {cell[1]!r} match; choose from {choices}")
        return runs[runs["params"] == matches[0]]

    def __repr__(self) -> str:
        console = Console(file=(text := io.StringIO()), force_jupyter=False, width=100)
        print_leaderboard(console, self.manifest, self.tables)
        return text.getvalue().strip()

    def _repr_html_(self) -> str:
        parts, notes = [], []
        for board in boards(self.manifest, self.leaderboard):
            table = board.table()
            rows = [
                [f"<b>{escape(cell.text)}</b>" if cell.bold else escape(cell.text) for cell in row]
                for row in table.rows + table.footer
            ]
            frame = pd.DataFrame(rows, columns=list(map(escape, table.header)))
            parts += [f"<h4>{escape(board.dataset)}</h4>", frame.to_html(index=False, escape=False)]
            parts.append(f"<p>{escape(board.verdict())}</p>")
            notes += table.notes
        if failed := int((self.runs["error"] != "").sum()):
            notes.append(f"{failed} runs have an error, which `.runs` gives.")
        return "".join(parts) + f"<p><small>{escape(' '.join(dict.fromkeys(notes)))}</small></p>"


def open_results(out: str | Path, name: str | None = None) -> Results:
    """What `run` returns, from an output folder. `name` chooses among several sweeps there."""
    store = Store(Path(out).expanduser().absolute())
    manifests = {manifest.name: manifest for manifest in store.manifests()}
    if not manifests:
        raise InputError(f"{store.out} holds no stored sweep")
    full_sweeps = [known for known in manifests if not known.endswith(SUFFIX)]
    name = full_sweeps[0] if name is None and len(full_sweeps) == 1 else name
    if name is None and len(manifests) > 1:
        raise InputError(
            f"{store.out} holds several sweeps; give the `name` of one: {', '.join(manifests)}"
        )
    if name is not None and name not in manifests:
        raise InputError(f"{store.out}: {unknown('sweep', name, manifests)}")
    manifest = manifests[name or next(iter(manifests))]
    # The project may have moved together with its results.
    folders = [store.out / path for path in reversed(manifest.folder)]
    has_plugins = (folder for folder in folders if (folder / "methods").is_dir())
    tables = stored_tables(manifest.with_baselines(), store)
    return Results(manifest, tables, store, next(has_plugins, Path.cwd()))
