"""A sweep file that asks for exactly the runs of a manifest, from the folder of its report."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

import pandas as pd
import yaml

from ..store.records import Manifest, MethodInfo, Setting, keyed

OWN_CODE = "the code of "


def resolved_sweep(manifest: Manifest, runs: pd.DataFrame | None = None) -> str:
    """`runs` say which precision was really used."""
    by_method = defaultdict(list)
    for setting in manifest.settings:
        by_method[setting.method].append(setting)
    comments: list[str] = []
    methods = {
        method.label: _method(manifest, method, by_method[method.label], runs, comments)
        for method in manifest.methods
    }
    sweep = _of_benchmark(manifest, methods) if manifest.benchmark else _in_full(manifest, methods)
    if manifest.folder:
        portable = _with_paths_from(manifest.folder[0], sweep)
        if portable != sweep or _needs_its_folder(manifest):
            # The file lies one level below the output folder.
            folder = PurePath("..", manifest.folder[-1]).as_posix()
            sweep = {"name": manifest.name, "folder": folder} | portable
    text = yaml.safe_dump(sweep, sort_keys=False, default_flow_style=None, allow_unicode=True)
    if "folder" in sweep:
        comments.append("# If you move this file, point `folder` at the project's own folder.\n")
    return text + "".join(comments)


def _in_full(manifest: Manifest, methods: dict[str, Any]) -> dict[str, Any]:
    reported = {seed for setting in manifest.settings for seed in setting.reported_seeds}
    sweep = {
        "name": manifest.name,
        "seeds": [*manifest.seeds, *sorted(reported.difference(manifest.seeds))],
        "datasets": {
            d.label: _entry(d.label, d.plugin, d.options | {"train": _protocol(d.train)})
            for d in manifest.datasets
        },
        "methods": methods,
        "metrics": {metric.name: metric.options for metric in manifest.metrics},
        "rank_by": manifest.rank_by,
        "select": manifest.select,
    }
    searched = sorted({seed for setting in manifest.settings for seed in setting.search_seeds})
    optional = {"search_seeds": searched, "time_limit": manifest.time_limit}
    return sweep | {key: value for key, value in optional.items() if value}


def _of_benchmark(manifest: Manifest, methods: dict[str, Any]) -> dict[str, Any]:
    assert manifest.benchmark
    retrained = [label for label in manifest.benchmark.retrained if label in methods]
    return {
        "name": manifest.name,
        "benchmark": manifest.benchmark.name,
        "datasets": [dataset.label for dataset in manifest.datasets],
        "retrain": retrained,
        "methods": {label: entry for label, entry in methods.items() if label not in retrained},
    }


def _method(
    manifest: Manifest,
    method: MethodInfo,
    settings: list[Setting],
    runs: pd.DataFrame | None,
    comments: list[str],
) -> dict[str, Any]:
    """What it takes on every data set is written out, with the rest as comments: defaults and
    grids may depend on the data, which a sweep file says by leaving them out."""
    if method.external is not None:
        return method.external
    per_dataset = _axes_by_dataset(settings)
    first, *others = per_dataset.values()
    common = {k: v for k, v in first.items() if all(other.get(k) == v for other in others)}
    if len(common) < len(first) and method.given is not None:
        # Giving one hyperparameter may change the default of another.
        defaults = settings[0].options.keys() - method.given
        common = {key: values for key, values in common.items() if key not in defaults}
    for dataset, taken in per_dataset.items():
        if own := {key: value for key, value in taken.items() if key not in common}:
            comments.append(f"# {method.label!r} on {dataset!r}: {_unwrapped(own)}\n")
    entry = {
        "tune": method.tuned or any(setting.search_seeds for setting in settings),
        "datasets": len(per_dataset) < len(manifest.datasets) and list(per_dataset),
        "title": method.title,
        "score_every": settings[0].train.get("score_every"),
        "precision": _precision_used(manifest, settings, runs),
    }
    given = {key: value for key, value in entry.items() if value} | _unwrapped(common)
    return _entry(method.label, method.plugin, given)


def _axes_by_dataset(settings: list[Setting]) -> dict[str, dict[str, list[Any]]]:
    axes: dict[str, dict[str, dict[str, Any]]] = defaultdict(lambda: defaultdict(dict))
    for setting in settings:
        for key, value in (setting.options | {k: setting.train[k] for k in setting.shown}).items():
            axes[setting.dataset][key][repr(value)] = value
    datasets = dict.fromkeys(setting.dataset for setting in settings)
    return {d: {key: list(values.values()) for key, values in axes[d].items()} for d in datasets}


def _precision_used(manifest: Manifest, settings: list[Setting], runs: pd.DataFrame | None) -> str:
    """What `auto` turned out to be, where it could have been otherwise."""
    if runs is None or not manifest.method(settings[0].method).takes_steps:
        return ""
    keys = [
        setting.run_key(seed)
        for setting in settings
        if (network := manifest.networks.get(setting.train["network"])) and network.convolutional
        for seed in setting.seeds
        if setting.train["precision"] == "auto"
    ]
    used = runs.loc[runs["run"].isin(keys), "precision"].mode()
    return used.iloc[0] if len(used) else ""


def _needs_its_folder(manifest: Manifest) -> bool:
    parts = [*manifest.datasets, *manifest.methods, *manifest.metrics, *manifest.networks.values()]
    origins = [name for part in parts for name in part.origin]  # type: ignore[attr-defined]
    has_own_code = any(
        n.startswith(OWN_CODE) and not n.startswith(f"{OWN_CODE}disbench.") for n in origins
    )
    return has_own_code or any(setting.files for setting in manifest.settings)


def _with_paths_from(folder: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_paths_from(folder, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_paths_from(folder, item) for item in value]
    if isinstance(value, str) and Path(value).is_absolute():
        with suppress(ValueError):  # on Windows, there is no path from one drive to another
            return PurePath(os.path.relpath(value, folder)).as_posix()
    return value


def _entry(label: str, plugin: str, options: dict[str, Any]) -> dict[str, Any]:
    return options if label == plugin else {"use": plugin} | options


def _protocol(train: dict[str, list[Any]]) -> dict[str, Any]:
    # Left out at 1, where it would override the restarts that a method asks for.
    return _unwrapped({k: v for k, v in keyed(train).items() if (k, v) != ("restarts", [1])})


def _unwrapped(axes: dict[str, list[Any]]) -> dict[str, Any]:
    return {key: values if values[1:] else values[0] for key, values in axes.items()}
