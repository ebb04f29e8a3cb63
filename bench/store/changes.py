"""Saying why runs that are stored are not reused."""

from collections import defaultdict
from typing import Any

from ..core.files import edited_files
from ..plugins.origins import Origin
from .records import FORMAT, Manifest, Setting
from .store import Store

MOST_COMPARED = 200  # earlier settings, for each data set and method
Cell = tuple[str, str]  # the labels of a data set and a method


def changes(store: Store, manifest: Manifest, untrained: set[str]) -> list[str]:
    """A sentence for each reason, naming the methods that it applies to."""
    if not untrained:
        return []
    # The sweep's own last run is the likeliest to be what the user has in mind.
    earlier = sorted(store.manifests(), key=lambda other: other.name != manifest.name)
    dropped = [(other, _dropped_settings(other, manifest)) for other in earlier]
    methods: dict[str, dict[str, None]] = defaultdict(dict)
    seen: set[Cell] = set()
    for setting in manifest.settings:
        cell = (setting.dataset, setting.method)
        keys = untrained.intersection(map(setting.run_key, setting.seeds))
        if cell in seen or not keys:
            continue
        seen.add(cell)
        stored = store.run(min(keys))
        reasons = [f"{path} changed" for path in edited_files(stored.other_code)] if stored else []
        for other, settings in dropped:
            reasons = reasons or _nearest(store, other, settings[cell], manifest, setting)
        if reasons:
            methods["; ".join(reasons)][setting.method] = None
    return [
        f"Stored runs of {', '.join(names)} are not reused: {r}." for r, names in methods.items()
    ]


def metric_changes(store: Store, manifest: Manifest) -> list[str]:
    earlier = store.read(store.path("sweeps", manifest.name), Manifest)
    before = {metric.name: metric.origin for metric in earlier.metrics} if earlier else {}
    return [
        f"Stored scores of {metric.name} are not reused: {'; '.join(reasons)}."
        for metric in manifest.metrics
        if before.get(metric.name) and (reasons := _changed(before[metric.name], metric.origin))
    ]


def _dropped_settings(earlier: Manifest, manifest: Manifest) -> dict[Cell, list[Setting]]:
    kept = {setting.key for setting in manifest.settings}
    dropped = defaultdict(list)
    for setting in earlier.settings:
        if setting.key not in kept:
            dropped[setting.dataset, setting.method].append(setting)
    return dropped


def _nearest(
    store: Store, earlier: Manifest, candidates: list[Setting], manifest: Manifest, new: Setting
) -> list[str]:
    """What sets `new` apart from the most similar of the earlier settings that has a stored run."""
    if earlier.name != manifest.name:  # another sweep's other settings are no news
        candidates = [old for old in candidates if old.params == new.params]
    stored = [old for old in candidates[:MOST_COMPARED] if store.run(old.run_key(old.seeds[0]))]
    if stored and earlier.format < FORMAT:
        return [f"they were made by disbench {earlier.versions['disbench']}"]
    found = [_differences(earlier, old, manifest, new) for old in stored]
    return min(found, key=len, default=[])


def _differences(earlier: Manifest, old: Setting, manifest: Manifest, new: Setting) -> list[str]:
    data = _changed(earlier.dataset(old.dataset).origin, manifest.dataset(new.dataset).origin)
    named_files = old.files.keys() | new.files.keys()
    values = [
        {name: value for name, value in setting.options.items() if name not in named_files}
        | {f"train.{key}": value for key, value in setting.train.items()}
        for setting in (old, new)
    ]
    network = new.train["network"]
    before, after = (sweep.networks.get(network) for sweep in (earlier, manifest))
    return [
        *(f"in the data set {new.dataset}, {reason}" for reason in data),
        *_changed(earlier.method(old.method).origin, manifest.method(new.method).origin),
        *(_changed(before.origin, after.origin) if before and after else []),
        *(f"the file behind {name} changed" for name in _differing(old.files, new.files)),
        *(
            f"{name} changed from {values[0].get(name)} to {values[1].get(name)}"
            for name in _differing(*values)
        ),
    ]


def _changed(before: Origin, after: Origin) -> list[str]:
    return [f"{part} changed" for part in _differing(before, after)]


def _differing(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    return [name for name in before | after if before.get(name) != after.get(name)]
