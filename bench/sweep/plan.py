"""From a sweep to the runs that it asks for. Everything that can be refused is refused here."""

from dataclasses import dataclass, replace
from pathlib import Path

from ..core.errors import InputError
from ..data.opened import DataSpec, OpenDataset
from ..plugins.sources import Plugin
from ..store.records import (
    DatasetInfo,
    Manifest,
    Setting,
    library_versions,
)
from .axes import train_axes
from .datasets import default_train, require_trainable, variants_of
from .entries import MOST_RUNS, Sweep, at
from .methods import Grid, grid_of, method_entries
from .metrics import MetricSpec, plan_metrics
from .networks import Networks


@dataclass(frozen=True)
class Plan:
    """The manifest, which is all that a report needs, and the code that workers need."""

    manifest: Manifest
    datasets: dict[str, DataSpec]
    methods: dict[str, Plugin]
    networks: dict[str, Plugin]
    metrics: dict[str, MetricSpec]
    time_limit: float | None
    folder: Path  # the sweep file's

    def trained_by(self, setting: Setting) -> Plugin:
        return self.methods[setting.method].on(self.networks[setting.train["network"]])


def plan(sweep: Sweep) -> Plan:
    train = train_axes(sweep.train, ("train",), sweep.folder)
    metrics = plan_metrics(sweep)
    methods = [m for entry in sweep.entries["methods"] for m in method_entries(entry, sweep)]
    variants = [v for entry in sweep.entries["datasets"] for v in variants_of(entry, sweep, train)]

    specs, infos, networks = {}, [], Networks(sweep.folder)
    grids: list[tuple[DatasetInfo, Grid]] = []
    for variant in variants:
        with at(*variant.entry.place):
            data = OpenDataset(variant.spec)
            given = variant.train
            shared = default_train(data, sweep) | given
            users = [m for m in methods if m.datasets is None or variant.entry.label in m.datasets]
            if not users:
                raise InputError("no method trains on it")
            own_grids = [grid_of(method, data.images, shared, given, sweep) for method in users]
            for grid in own_grids:
                require_trainable(data, grid.train, networks)
            latents = max(max(grid.train["latents"]) for grid in own_grids)
            info = variant.info(data, shared, metrics.infos)
            info.inapplicable = metrics.inapplicable(data, latents)
        specs[variant.label] = replace(variant.spec, identity=data.identity)
        infos.append(info)
        grids += [(info, grid) for grid in own_grids]

    runs = sum(grid.runs(sweep) for _, grid in grids)
    if runs > MOST_RUNS:
        raise InputError(f"the sweep asks for {runs:,} runs, past the limit of {MOST_RUNS:,}")
    manifest = Manifest(
        name=sweep.name,
        seeds=sweep.seeds,
        rank_by=metrics.ranking_score(infos),
        select=metrics.select,
        versions=library_versions(),
        datasets=infos,
        methods=[method.info for method in methods],
        networks=networks.infos,
        metrics=metrics.infos,
        settings=[
            setting
            for info, grid in grids
            for setting in grid.settings(info, sweep, networks.infos)
        ],
    )
    _require_searchable(manifest, sweep)
    plugins = {method.info.label: method.entry.plugin for method in methods}
    return Plan(
        manifest, specs, plugins, networks.plugins, metrics.specs, sweep.time_limit, sweep.folder
    )


def _require_searchable(manifest: Manifest, sweep: Sweep) -> None:
    metric = manifest.scores[manifest.selection_score]
    for dataset, method in manifest.searches():
        if set(sweep.seeds) & set(sweep.search_seeds):
            raise InputError("a search must not use the reported seeds", ("search_seeds",))
        if metric.needs == "seeds" and len(sweep.search_seeds) < 2:
            raise InputError(f"{metric.name} compares seeds, so it needs 2", ("search_seeds",))
        if reason := manifest.dataset(dataset).inapplicable.get(metric.name):
            raise InputError(f"{method} cannot be tuned on {dataset} by {metric.name}: {reason}")
