"""Which of a setting's values are worth telling a reader."""

from typing import Any

from ..store.records import Manifest

KeysByMethod = dict[str, list[str]]


def setting_text(params: dict[str, Any], keys: list[str]) -> str:
    return ", ".join(f"{key}={params[key]}" for key in keys if key in params)


def distinguishing_keys(manifest: Manifest) -> dict[str, KeysByMethod]:
    """By data set and method, the keys that its settings differ in."""
    seen: dict[tuple[str, str], dict[str, set[str]]] = {}
    for setting in manifest.settings:
        values = seen.setdefault((setting.dataset, setting.method), {})
        for key, value in (setting.train | setting.options).items():
            values.setdefault(key, set()).add(repr(value))
    found: dict[str, KeysByMethod] = {}
    for (dataset, method), values in seen.items():
        found.setdefault(dataset, {})[method] = [k for k, v in values.items() if len(v) > 1]
    return found


def departures(manifest: Manifest, dataset: str) -> KeysByMethod:
    """By method, the keys in which it leaves its own defaults or the shared training."""
    return {s.method: s.departures for s in manifest.settings if s.dataset == dataset}
