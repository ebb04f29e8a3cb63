"""The sweep's own keys, and its lists of data sets, methods and metrics."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PositiveFloat

from ..core.errors import InputError, unknown
from ..plugins.finding import find, snapshot_of_class
from ..plugins.options import Configurable, options_of
from ..plugins.sources import LISTED_KINDS, Kind, Plugin
from . import external
from .reading import Place, SweepFile

MOST_RUNS = 1_000_000
MOST_SEEDS = 100_000
FIRST_SEARCH_SEED = 1_000_000  # past any count of reported seeds
Seed = Annotated[int, Field(ge=0, lt=2**31)]
# Names become file names on every system.
UNSAFE_NAME = re.compile(r'[/\\:*?"<>|\x00-\x1f]|^[. ]|[. ]$|^$|^store$', re.IGNORECASE)


class _Keys(Configurable):
    name: Annotated[str, Field(max_length=60)] = "sweep"
    seeds: list[Seed] = []
    rank_by: str | None = None
    select: str = "other_seeds"
    tune: bool = False
    search_seeds: list[Seed] = []
    time_limit: PositiveFloat | None = None


@dataclass(frozen=True)
class Entry:
    label: str
    plugin: Plugin
    options: dict[str, Any]
    place: Place


@dataclass(frozen=True)
class Benchmark:
    name: str
    version: int  # 0 once the sweep has changed its protocol
    most_settings: int  # of each method's search
    baselines: list[Entry]  # those that the sweep does not train itself
    retrained: list[str]


@dataclass(frozen=True)
class Sweep:
    name: str
    seeds: list[int]
    rank_by: str | None
    select: str
    tune: bool
    search_seeds: list[int]
    time_limit: float | None
    train: dict[str, Any]
    entries: dict[Kind, list[Entry]]
    folder: Path
    benchmark: Benchmark | None = None
    is_trial: bool = False


@contextmanager
def at(*place: object) -> Iterator[None]:
    """Give an error that has no place yet this one."""
    try:
        yield
    except InputError as error:
        error.at = error.at or place
        raise


def mapping(value: Any, *place: object) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise InputError(f"expected `key: value` pairs, not {value!r}", place)
    return dict(value or {})


def require_known_keys(content: dict[str, Any]) -> None:
    valid = [*options_of(_Keys), *LISTED_KINDS, "train", "benchmark", "retrain", "folder"]
    for key in content:
        if key not in valid:
            raise InputError(unknown("key", key, valid), (key,))


def parse(file: SweepFile, known: dict[Kind, list[Entry]] | None = None) -> Sweep:
    """`known` are entries that take the place of the file's."""
    content, options = mapping(file.content), options_of(_Keys)
    given = {key: value for key, value in content.items() if value is not None}
    given.setdefault("name", file.path.stem if file.path else "sweep")
    with at("seeds"):
        given["seeds"] = _seeds(given.get("seeds", 5))
    with at("search_seeds"):
        given["search_seeds"] = _seeds(given.get("search_seeds", 3), FIRST_SEARCH_SEED)
    keys = {}
    for key, option in options.items():
        with at(key):
            keys[key] = option.validate(given.get(key, option.default))
    if UNSAFE_NAME.search(keys["name"]):
        problem = 'cannot be "store", start or end with a dot, or hold any of / \\ : * ? " < > |'
        raise InputError(
            f"the name {keys['name']!r} becomes a file name, so it {problem}", ("name",)
        )
    for key in ("seeds", "search_seeds"):
        if len(set(keys[key])) < len(keys[key]):
            raise InputError("a seed is listed twice", (key,))
    entries = dict(known or {})
    for kind in LISTED_KINDS:
        if kind not in entries:
            entries[kind] = entries_of(kind, given.get(kind), file.folder)
    train = mapping(given.get("train"), "train")
    return Sweep(
        **keys, train=train, entries=entries, folder=file.folder, is_trial=bool(file.trial)
    )


def _seeds(given: Any, first: int = 0) -> list[Any]:
    given = int(given) if isinstance(given, str) and re.fullmatch(r"\d{1,30}", given) else given
    count = len(given) if isinstance(given, list | tuple | range) else given
    if isinstance(count, bool) or not isinstance(count, int | float) or count % 1 or count < 1:
        raise InputError(f"expected a count of at least 1 or a list of seeds, not {given!r}")
    if count > MOST_SEEDS:
        raise InputError(f"{count:,.0f} seeds is past the limit of {MOST_SEEDS:,}")
    is_list = isinstance(given, list | tuple | range)
    return list(given if is_list else range(first, first + int(count)))


def entries_of(kind: Kind, given: Any, folder: Path) -> list[Entry]:
    if not given:
        raise InputError(f"the sweep lists no {kind}; add a `{kind}:` key", (kind,))
    entries: dict[str, Entry] = {}
    for name, value, place in listed_entries(kind, given):
        entry = _entry(kind, name, value, place, folder)
        if entry.label in entries:
            advice = f"rename one and add `use: {entry.plugin.name}`"
            raise InputError(f"{entry.label!r} is listed twice; {advice}", place)
        entries[entry.label] = entry
    return list(entries.values())


def listed_entries(kind: Kind, given: Any) -> list[tuple[Any, Any, Place]]:
    """Each name with its options, from a name, a list or a mapping."""
    if isinstance(given, str):
        given = [name.strip() for name in given.split(",")]
    if isinstance(given, type):
        given = [given]
    if not isinstance(given, list | tuple):
        return [(name, value, (kind, _label(name))) for name, value in mapping(given, kind).items()]
    listed: list[tuple[Any, Any, Place]] = []
    for number, item in enumerate(given):
        pairs = (
            item
            if isinstance(item, dict)
            else {item if isinstance(item, type) else str(item): None}
        )
        listed += [(name, value, (kind, number, _label(name))) for name, value in pairs.items()]
    return listed


def _entry(kind: Kind, name: Any, value: Any, place: Place, folder: Path) -> Entry:
    options = {"use": value} if isinstance(value, type) else mapping(value, *place)
    # `use` lets a data set or method appear more than once, under labels of the user's own.
    used = options.pop("use", None) if kind != "metrics" or isinstance(value, type) else None
    source, label = used or name, _label(name)
    with at(*place):
        if isinstance(source, type):
            plugin = snapshot_of_class(kind, source, folder)
        elif kind == "methods" and not used and external.is_meant(label, options, folder):
            return Entry(label, external.plugin_for(options, folder), options, place)
        else:
            plugin = find(kind, str(source), folder)
    return Entry(label if used else plugin.name, plugin, options, place)


def _label(name: Any) -> str:
    return name.__name__ if isinstance(name, type) else str(name)
