"""From a sweep to the runs that it asks for. Everything that can be refused is refused here."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

from ..core.errors import InputError
from ..core.supervision import Sees
from ..data.opened import DataSpec, OpenDataset
from ..plugins.sources import Plugin
from ..scoring.doubts import doubts_about
from ..scoring.yardsticks import noise_sample
from ..store.records import (
    DatasetInfo,
    Manifest,
    Run,
    Setting,
    library_versions,
)
from ..store.store import Store
from ..train.method import suits
from .axes import train_axes
from .baselines import shipped_results
from .benchmarks import notes_on_namesakes
from .datasets import Variant, default_train, require_trainable, variants_of
from .entries import MOST_RUNS, Sweep, at
from .fairness import require_equal_terms, require_supplied
from .methods import Grid, MethodEntry, grid_of, method_entries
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
    folder: Path  # the sweep file's
    notes: list[str]  # for the user, on what is left out

    def applicable(self, dataset: str, *needs: str) -> dict[str, MetricSpec]:
        """The metrics that have one of these needs, and that apply to the data set."""
        info, infos = self.manifest.dataset(dataset), self.manifest.metrics
        return {
            m.name: self.metrics[m.name] for m in infos if m.needs in needs and info.applies(m.name)
        }

    def stored_run(self, store: Store, setting: Setting, key: str) -> Run | None:
        """The stored run, if it has all that this plan asks of it."""
        run, score_every = store.reusable_run(key), setting.train["score_every"]
        if run is None or (score_every and not run.was_scored_every(score_every)):
            return None
        has_more_time = (self.manifest.time_limit or math.inf) > (run.time_limit or math.inf)
        return None if has_more_time else run

    def trained_by(self, setting: Setting) -> Plugin:
        return self.methods[setting.method].on(self.networks[setting.train["network"]])


def plan(sweep: Sweep) -> Plan:
    train = train_axes(sweep.train, ("train",), sweep.folder)
    metrics, benchmark = plan_metrics(sweep), sweep.benchmark
    methods = [m for entry in sweep.entries["methods"] for m in method_entries(entry, sweep)]
    variants = [v for entry in sweep.entries["datasets"] for v in variants_of(entry, sweep, train)]
    untuned, shipped_entries = replace(sweep, tune=False), benchmark.baselines if benchmark else []
    baselines = [m for entry in shipped_entries for m in method_entries(entry, untuned)]

    specs, infos, networks = {}, [], Networks(sweep.folder)
    notes = notes_on_namesakes(sweep) if benchmark else []
    grids: list[tuple[DatasetInfo, Grid]] = []
    shipped_grids: list[tuple[DatasetInfo, Grid]] = []
    for variant in variants:
        with at(*variant.entry.place):
            data = OpenDataset(variant.spec, only_to_plan=True)
            shared = default_train(data, sweep) | variant.train
            info = variant.info(data, shared, metrics.infos)
            own, shipped = (
                [grid_of(m, info, variant.train, sweep) for m in users]
                for users in (_users(group, variant, data, notes) for group in (methods, baselines))
            )
            if not own and not shipped:
                if sweep.is_trial:
                    continue
                raise InputError("no method trains on it")
            supplied: set[Sees] = set()
            for grid in own + shipped:
                require_trainable(data, grid.train, networks)
            for grid in own:
                require_supplied(grid, data, variant.label, supplied)
                if benchmark and benchmark.version:
                    require_equal_terms(grid, shared, benchmark)
            latents = max(max(grid.train["latents"]) for grid in own + shipped)
            info.inapplicable = metrics.inapplicable(data, latents)
            factors_alone = noise_sample(data.scored_values, data.factors, 1)
            doubts = doubts_about(factors_alone, data.scored_rows)
            doubts += [
                f"{name!r} is constant, so it is not scored." for name in data.constant_factors
            ]
            notes += [f"On {variant.label}, {doubt}" for doubt in doubts]
        specs[variant.label] = replace(variant.spec, identity=data.identity)
        infos.append(info)
        grids += [(info, grid) for grid in own]
        shipped_grids += [(info, grid) for grid in shipped]

    _require_runnable(methods, [grid for _, grid in grids], sweep)
    manifest = Manifest(
        name=sweep.name,
        seeds=sweep.seeds,
        rank_by=metrics.ranking_score(infos),
        select=metrics.select,
        versions=library_versions(),
        datasets=infos,
        methods=[method.info for method in methods],
        networks=networks.infos,
        time_limit=sweep.time_limit,
        metrics=metrics.infos,
        settings=[s for info, grid in grids for s in grid.settings(info, sweep, networks.infos)],
    )
    _require_searchable(manifest, sweep)
    if benchmark and benchmark.version:
        if shipped_grids:
            networks.require_shipped()
        planned = [s for i, grid in shipped_grids for s in grid.settings(i, sweep, networks.infos)]
        method_infos = [method.info for method in baselines]
        manifest.benchmark, left_out = shipped_results(benchmark, manifest, method_infos, planned)
        notes += left_out
    elif benchmark:
        notes.append(
            f"This is not the protocol of {benchmark.name}, so no shipped result is shown."
        )
    plugins = {method.info.label: method.entry.plugin for method in methods}
    return Plan(manifest, specs, plugins, networks.plugins, metrics.specs, sweep.folder, notes)


def _users(
    methods: list[MethodEntry], variant: Variant, data: OpenDataset, notes: list[str]
) -> list[MethodEntry]:
    """The methods that train on a data set. One that is for other data gets a note."""
    users = []
    for method in methods:
        if method.datasets is not None and variant.entry.label not in method.datasets:
            continue
        with at(*method.entry.place):
            if suits(method.cls, data.shape):
                users.append(method)
                continue
            only = f"{method.info.label} is only for {method.cls.only_for}"
            if method.datasets is not None:
                raise InputError(f"{only}, which {variant.label} does not hold")
        notes.append(f"{only}, so it is left out on {variant.label}.")
    return users


def _require_runnable(methods: list[MethodEntry], grids: list[Grid], sweep: Sweep) -> None:
    used = {grid.method.info.label for grid in grids}
    for method in methods:
        if method.info.label not in used:
            problem = f"it is only for {method.cls.only_for}, and no data set holds them"
            raise InputError(problem, method.entry.place)
    for method in methods:
        codes = (method.info.external or {}).get("codes")
        uses = sum(grid.method is method for grid in grids)
        if codes and uses > 1 and "{dataset}" not in str(codes):
            problem = (
                "codes are those of one data set; name it under `datasets`, or write {dataset}"
            )
            raise InputError(f"{problem} in their path", method.entry.place)
    runs = sum(grid.runs(sweep) for grid in grids)
    if runs > MOST_RUNS:
        raise InputError(f"the sweep asks for {runs:,} runs, past the limit of {MOST_RUNS:,}")


def _require_searchable(manifest: Manifest, sweep: Sweep) -> None:
    metric = manifest.scores[manifest.selection_score]
    for dataset, method in manifest.searches():
        if set(sweep.seeds) & set(sweep.search_seeds):
            raise InputError("a search must not use the reported seeds", ("search_seeds",))
        if metric.needs == "seeds" and len(sweep.search_seeds) < 2:
            raise InputError(f"{metric.name} compares seeds, so it needs 2", ("search_seeds",))
        if reason := manifest.dataset(dataset).inapplicable.get(metric.name):
            raise InputError(f"{method} cannot be tuned on {dataset} by {metric.name}: {reason}")
