"""Changing a sweep from the command line, for a quick trial."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ..core.errors import InputError, folded, unknown
from ..data.dataset import Dataset
from ..plugins.finding import plain_name
from ..plugins.loading import load_class
from ..plugins.options import options_of
from ..plugins.sources import LISTED_KINDS, Kind
from ..store.records import BEST, OTHER_SEEDS
from ..train.method import Method
from ..train.settings import TrainSettings
from .entries import Entry, Sweep, listed_entries, mapping
from .reading import SweepFile, Trial, parse_yaml

SUFFIX = "-trial"


def with_settings(file: SweepFile, trial: Trial) -> SweepFile:
    """The file as if each `--set` had been typed into it."""
    content = mapping(file.content)
    for setting in trial.settings:
        keys, value = _parsed(setting)
        if keys[0] in options_of(TrainSettings):
            raise InputError(f"--set {setting}: that key lies under `train`, as in train.{setting}")
        if keys[0] in LISTED_KINDS and keys[1:]:
            listed = listed_entries(keys[0], content.get(keys[0]))
            content[keys[0]] = {name: options for name, options, _ in listed}
            keys[1] = next((n for n in content[keys[0]] if _same(n, keys[1])), keys[1])
        content = _with_value(content, keys, value)
    return replace(file, content=content)


def narrowed(sweep: Sweep, trial: Trial) -> Sweep:
    entries = sweep.entries.copy()
    labels = [entry.label for entry in entries["methods"]]
    for name in trial.only:
        if not any(_same(label, name) for label in labels):
            raise InputError(f"--only: {unknown('method of the sweep', name, labels)}")
    if trial.only:
        only = [e for e in entries["methods"] if any(_same(e.label, name) for name in trial.only)]
        entries["methods"] = only
    # `train.steps=100` must shorten every run, even that of an entry with steps of its own.
    set_keys = [_parsed(setting)[0] for setting in trial.settings]
    forced = [keys[1] for keys in set_keys if keys[0] == "train" and keys[1:]]
    if sweep.benchmark:  # which has handed these to each entry itself
        forced = [key for key in forced if key in sweep.train]
    kinds: dict[Kind, type] = {"methods": Method, "datasets": Dataset}
    for kind, base in kinds.items():
        entries[kind] = [_without(entry, forced, base) for entry in entries[kind]]
    sweep = replace(sweep, name=sweep.name + SUFFIX, entries=entries)
    return sweep if trial.seeds is None else _with_seeds(sweep, trial.seeds)


def _with_seeds(sweep: Sweep, count: int) -> Sweep:
    """The sweep's own first seeds, so that the full sweep can reuse the runs."""
    after = max(sweep.seeds) + 1
    seeds = [*sweep.seeds, *range(after, after + count - len(sweep.seeds))][:count]
    may_compare_seeds = sweep.select not in (OTHER_SEEDS, BEST)
    search_seeds = sweep.search_seeds[: max(count, 2) if may_compare_seeds else count]
    benchmark = sweep.benchmark
    if benchmark and seeds != sweep.seeds:
        benchmark = replace(benchmark, version=0, baselines=[])
    return replace(sweep, seeds=seeds, search_seeds=search_seeds, benchmark=benchmark)


def _without(entry: Entry, train_keys: list[str], base: type) -> Entry:
    own = options_of(load_class(entry.plugin, base))
    options = {k: v for k, v in entry.options.items() if k in own or k not in train_keys}
    if isinstance(nested := options.get("train"), dict):
        options["train"] = {k: v for k, v in nested.items() if k not in train_keys}
    return replace(entry, options=options)


def _parsed(setting: str) -> tuple[list[Any], Any]:
    key, has_value, text = setting.partition("=")
    keys = [part.strip() for part in key.split(".")]
    if not has_value or not all(keys):
        raise InputError(f"--set takes KEY=VALUE, as in train.steps=100, not {setting!r}")
    value = parse_yaml(text.encode(), Path(f"--set {key}")).content
    # A path that is typed in a shell starts from where the shell is.
    is_path = isinstance(value, str) and not {"/", "."}.isdisjoint(value) and Path(value).exists()
    return keys, str(Path(value).absolute()) if is_path else value


def _with_value(content: dict[str, Any], keys: list[str], value: Any) -> dict[str, Any]:
    first, *rest = keys
    if rest:
        value = _with_value(mapping(content.get(first), first), rest, value)
    return content | {first: value}


def _same(name: object, typed: str) -> bool:
    return plain_name(folded(name)) == plain_name(folded(typed))
