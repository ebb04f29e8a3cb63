"""The results that ship with a benchmark, and whether they still hold."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ..core.errors import InputError
from ..core.files import digest
from ..store.records import BenchmarkInfo, Manifest, MethodInfo, Run, Setting
from . import reading
from .entries import Benchmark

Cell = tuple[str, str]  # a data set and a method
BY_METRIC = ("scores", "factor_scores", "score_errors")


class Baseline(BaseModel):
    """One method's runs on one data set: a line of a benchmark's results file."""

    dataset: str
    method: str
    made_from: str
    # A digest of its settings and what a few steps give, by which an edit is seen to be harmless.
    protocol: str
    probe: list[float]
    versions: dict[str, str]
    # Each has its setting's position, and the fields of a stored run with its scores by metric.
    runs: list[dict[str, Any]]


def results_file(benchmark: str) -> Path:
    return reading.BENCHMARKS / f"{benchmark}.jsonl"


def read_baselines(path: Path) -> dict[Cell, Baseline]:
    lines = path.read_bytes().splitlines() if path.exists() else []
    return {(b.dataset, b.method): b for b in map(Baseline.model_validate_json, lines)}


def by_cell(settings: list[Setting]) -> dict[Cell, list[Setting]]:
    cells = defaultdict(list)
    for setting in settings:
        cells[setting.dataset, setting.method].append(setting)
    return dict(cells)


def made_from(manifest: Manifest, version: int, settings: list[Setting]) -> str:
    """A digest of the protocol, the settings and all the code behind one baseline's scores."""
    score_keys = manifest.dataset(settings[0].dataset).score_keys
    searched = [[setting.key, setting.search_seeds] for setting in settings]
    return digest(version, searched, score_keys, manifest.seeds, manifest.rank_by, manifest.select)


def shipped_results(
    benchmark: Benchmark, manifest: Manifest, methods: list[MethodInfo], settings: list[Setting]
) -> tuple[BenchmarkInfo, list[str]]:
    """Those of these planned baselines that have current results, and notes on the others."""
    shipped = read_baselines(results_file(benchmark.name))
    info = BenchmarkInfo(
        name=benchmark.name,
        version=benchmark.version,
        methods=[],
        settings=[],
        runs={},
        retrained=benchmark.retrained,
    )
    unmeasured: list[Cell] = []
    stale: list[Cell] = []
    for cell, own in by_cell(settings).items():
        if cell not in shipped:
            unmeasured.append(cell)
        elif shipped[cell].made_from != made_from(manifest, benchmark.version, own):
            stale.append(cell)
        else:
            plugin = next(method.plugin for method in methods if method.label == cell[1])
            _add(info, shipped[cell], own, plugin, manifest)
    if stale and not info.runs:
        raise InputError(
            "no shipped result holds, because a data set, network or metric is not the one that "
            "they were measured with. Restore it, or train the baselines with `retrain: true`.",
            ("benchmark",),
        )
    labels = {setting.method for setting in info.settings}
    info.methods = [method for method in methods if method.label in labels]
    reasons = {"their code has changed": stale, "they have not been measured": unmeasured}
    notes = [
        f"Left out because {reason} (`retrain` trains them): {_listed(cells)}."
        for reason, cells in reasons.items()
        if cells
    ]
    return info, notes


def _add(
    info: BenchmarkInfo, shipped: Baseline, settings: list[Setting], plugin: str, manifest: Manifest
) -> None:
    dataset = manifest.dataset(shipped.dataset)
    for position, planned in enumerate(settings):
        runs = [run for run in shipped.runs if run["setting"] == position]
        # A key of its own, since the user may train the very same setting.
        setting = replace(planned, key=f"shipped-{planned.key}", seeds=[r["seed"] for r in runs])
        info.settings.append(setting)
        for run in runs:
            keyed = {
                field: {dataset.score_keys[metric]: v for metric, v in run.get(field, {}).items()}
                for field in BY_METRIC
            }
            train = {"steps": setting.train["steps"]}
            about = {"method": plugin, "options": {}, "train": train, "shape": dataset.shape}
            info.runs[setting.run_key(run["seed"])] = Run.model_validate(run | keyed | about)


def _listed(cells: list[Cell]) -> str:
    methods = defaultdict(list)
    for dataset, method in cells:
        methods[dataset].append(method)
    return "; ".join(f"{', '.join(own)} on {dataset}" for dataset, own in methods.items())
