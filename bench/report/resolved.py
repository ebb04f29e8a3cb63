"""A sweep file that asks for exactly the runs of a manifest."""

from typing import Any

import yaml

from ..store.records import Manifest


def resolved_sweep(manifest: Manifest) -> str:
    """What a method takes on every data set is written out, with the rest as comments: defaults
    and grids may depend on the data, which a sweep file says by leaving them out."""
    axes: dict[str, dict[str, dict[str, dict[str, Any]]]] = {m.label: {} for m in manifest.methods}
    for setting in manifest.settings:
        values = axes[setting.method].setdefault(setting.dataset, {})
        for key, value in (setting.options | {k: setting.train[k] for k in setting.shown}).items():
            values.setdefault(key, {})[repr(value)] = value
    option_names = {setting.method: set(setting.options) for setting in manifest.settings}
    methods, comments = {}, []
    for method in manifest.methods:
        per_dataset = {
            d: {k: list(v.values()) for k, v in a.items()} for d, a in axes[method.label].items()
        }
        first, *others = per_dataset.values()
        common = {k: v for k, v in first.items() if all(other.get(k) == v for other in others)}
        if len(common) < len(first) and method.given is not None:
            # Giving one hyperparameter may change the default of another.
            defaults = option_names[method.label].difference(method.given)
            common = {key: values for key, values in common.items() if key not in defaults}
        tune: dict[str, Any] = {"tune": True} if method.tuned else {}
        if len(axes[method.label]) < len(manifest.datasets):
            tune["datasets"] = list(axes[method.label])
        if method.title:
            tune["title"] = method.title
        methods[method.label] = _entry(method.label, method.plugin, tune | _unwrapped(common))
        for dataset, taken in per_dataset.items():
            if own := {key: value for key, value in taken.items() if key not in common}:
                comments.append(f"# {method.label!r} on {dataset!r}: {_unwrapped(own)}\n")
    sweep: dict[str, Any] = {
        "name": manifest.name,
        "seeds": sorted(
            {seed for s in manifest.settings for seed in s.reported_seeds} | {*manifest.seeds}
        ),
        "datasets": {
            d.label: _entry(d.label, d.plugin, d.options | {"train": _protocol(d.train)})
            for d in manifest.datasets
        },
        "methods": methods,
        "metrics": {metric.name: metric.options for metric in manifest.metrics},
        "rank_by": manifest.rank_by,
        "select": manifest.select,
    }
    if searched := sorted({seed for s in manifest.settings for seed in s.search_seeds}):
        sweep["search_seeds"] = searched
        for setting in filter(lambda setting: setting.search_seeds, manifest.settings):
            methods[setting.method]["tune"] = True
    if manifest.benchmark:
        retrained = [label for label in manifest.benchmark.retrained if label in methods]
        sweep = {
            "name": manifest.name,
            "benchmark": manifest.benchmark.name,
            "datasets": list(sweep["datasets"]),
            "retrain": retrained,
            "methods": {label: entry for label, entry in methods.items() if label not in retrained},
        }
    text = yaml.safe_dump(sweep, sort_keys=False, default_flow_style=None, allow_unicode=True)
    return text + "".join(comments)


def _entry(label: str, plugin: str, options: dict[str, Any]) -> dict[str, Any]:
    return options if label == plugin else {"use": plugin} | options


def _protocol(train: dict[str, list[Any]]) -> dict[str, Any]:
    # Left out at 1, where it would override the restarts that a method asks for.
    return _unwrapped({k: v for k, v in train.items() if (k, v) != ("restarts", [1])})


def _unwrapped(axes: dict[str, list[Any]]) -> dict[str, Any]:
    return {key: values if values[1:] else values[0] for key, values in axes.items()}
