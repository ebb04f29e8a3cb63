"""`benchmark: NAME`, which gives a sweep a fixed protocol and its baselines."""

from dataclasses import replace
from typing import Any

from ..core.errors import InputError
from ..plugins.finding import available, name_meant, plain_name
from ..plugins.sources import SHIPPED, Kind
from . import external, reading
from .entries import Benchmark, Entry, Sweep, at, entries_of, mapping, parse, require_known_keys
from .reading import SweepFile, benchmark_names, read_sweep
from .trials import narrowed, with_settings

PROTOCOL_KEYS = ("seeds", "search_seeds", "datasets", "metrics", "rank_by", "select", "train")
# The `train` keys that are a method's own design. The leaderboard shows what they cost.
OWN_TRAIN_KEYS = ("lr", "schedule", "likelihood", "precision", "engine", "restarts", "score_every")
# Those that change how a run is computed or watched, and not what it is.
PRACTICAL_KEYS = ("precision", "engine", "score_every")
REMEDY = "With `retrain: true`, every baseline is trained under your protocol."


def sweep_of(file: SweepFile) -> Sweep:
    file = with_settings(file, file.trial) if file.trial else file
    content = mapping(file.content)
    require_known_keys(content)
    given = {key: value for key, value in content.items() if value is not None}
    if "retrain" in given and "benchmark" not in given:
        raise InputError("it retrains a benchmark's baselines, so it needs one", ("retrain",))
    sweep = _under_benchmark(file, given) if "benchmark" in given else parse(file)
    return narrowed(sweep, file.trial) if file.trial else sweep


def notes_on_namesakes(sweep: Sweep) -> list[str]:
    """On the user's files that would replace a shipped plug-in in any other sweep."""
    notes = []
    for kind, entries in sweep.entries.items():
        used = {entry.plugin.name for entry in entries if entry.plugin.shipped}
        for name, file in available(kind, sweep.folder).items():
            if name in used and file.resolve().parent != SHIPPED / kind:
                notes.append(f"The benchmark uses the shipped {name}, and not {file}.")
    return notes


def _under_benchmark(file: SweepFile, given: dict[str, Any]) -> Sweep:
    with at("benchmark"):
        name = name_meant("benchmark", given["benchmark"], benchmark_names())
    protocol = read_sweep(reading.BENCHMARKS / f"{name}.yaml").content
    # From the shipped plug-ins, whatever files of the same names the user has.
    kinds: tuple[Kind, ...] = ("datasets", "metrics")
    entries = {kind: entries_of(kind, protocol[kind], reading.BENCHMARKS) for kind in kinds}
    baselines = entries_of("methods", protocol["baselines"], reading.BENCHMARKS)
    if chosen := _chosen_datasets(given.get("datasets"), entries["datasets"]):
        entries["datasets"] = chosen
        del given["datasets"]
    own_train = mapping(given.pop("train", None), "train")
    practical = {key: own_train.pop(key) for key in PRACTICAL_KEYS if key in own_train}
    # Repeating one of the protocol's own values changes nothing.
    own_train = _unlike(own_train, protocol["train"])
    given |= {"train": own_train} if own_train else {}
    differing = _unlike(given, protocol)
    changed = [key for key in PROTOCOL_KEYS if key in differing]
    if changed and given.get("retrain") is not True and not file.trial:
        raise _refusal(changed[0], list(own_train), protocol)
    entries = {kind: found for kind, found in entries.items() if kind not in changed}
    if "datasets" in entries:
        labels = [entry.label for entry in entries["datasets"]]
        baselines = [b for entry in baselines if (b := _on_datasets(entry, labels))]
    else:
        baselines = [entry for entry in baselines if "datasets" not in entry.options]
    with at("retrain"):
        retrained = _retrained(given.get("retrain", False), baselines)
    own = entries_of("methods", given["methods"], file.folder) if given.get("methods") else []
    _require_own_labels(own, baselines)
    untuned = [replace(entry, options=entry.options | {"tune": False}) for entry in retrained]
    entries["methods"] = [_with_train(entry, practical) for entry in [*own, *untuned]]
    shipped = [] if changed else [entry for entry in baselines if entry not in retrained]
    train = protocol["train"] | own_train
    if "metrics" in changed:
        del protocol["rank_by"]
    sweep = parse(replace(file, content=protocol | given | {"train": train}), entries)
    version = 0 if changed else protocol["version"]
    labels = [entry.label for entry in retrained]
    benchmark = Benchmark(name, version, protocol["most_settings"], shipped, labels)
    return replace(sweep, benchmark=benchmark)


def _unlike(given: dict[str, Any], fixed: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in given.items() if key not in fixed or value != fixed[key]}


def _refusal(key: str, train_keys: list[str], protocol: dict[str, Any]) -> InputError:
    place, value, allowed = [key], protocol.get(key), ""
    if key == "datasets":
        value, allowed = None, f" You may list some of its own by name: {', '.join(protocol[key])}."
    elif key == "train":
        name = train_keys[0]
        place, value = [key, name], protocol[key].get(name)
        if name in OWN_TRAIN_KEYS:
            allowed = f" Your method may have its own `{name}`, among its options under `methods`."
    fixed = "fixes it" if value is None else f"fixes it at {value}"
    problem = f"the benchmark {fixed}, so that your method gets the same terms as its baselines."
    return InputError(f"{problem}{allowed} {REMEDY}", tuple(place))


def _with_train(entry: Entry, train: dict[str, Any]) -> Entry:
    own = mapping(entry.options.get("train"), *entry.place, "train")
    added = {key: value for key, value in train.items() if key not in entry.options}
    if not added or entry.plugin.name == external.NAME:
        return entry
    return replace(entry, options=entry.options | {"train": added | own})


def _chosen_datasets(given: Any, fixed: list[Entry]) -> list[Entry]:
    """The benchmark's data sets that the sweep names, if it only names some."""
    names = [name.strip() for name in given.split(",")] if isinstance(given, str) else given
    if not isinstance(names, list):
        return []
    wanted = {plain_name(str(name)) for name in names}
    chosen = [entry for entry in fixed if plain_name(entry.label) in wanted]
    return chosen if len(chosen) == len(wanted) else []


def _on_datasets(baseline: Entry, labels: list[str]) -> Entry | None:
    if "datasets" not in baseline.options:
        return baseline
    own = [label for label in baseline.options["datasets"] if label in labels]
    return replace(baseline, options=baseline.options | {"datasets": own}) if own else None


def _retrained(given: Any, baselines: list[Entry]) -> list[Entry]:
    if isinstance(given, bool):
        return baselines if given else []
    names, labels = given if isinstance(given, list) else [given], [b.label for b in baselines]
    try:
        meant = [name_meant("baseline", name, labels) for name in names]
    except InputError as error:
        raise InputError(f"use true, or a list of baselines: {error}") from None
    return [entry for entry in baselines if entry.label in meant]


def _require_own_labels(own: list[Entry], baselines: list[Entry]) -> None:
    taken = {plain_name(baseline.label): baseline.label for baseline in baselines}
    for entry in own:
        if baseline := taken.get(plain_name(entry.label)):
            raise InputError(
                f"the benchmark already has a baseline of this name. Give yours its own, as in "
                f"`my_{entry.label}: {{use: {entry.plugin.name}}}`, or train the baseline here "
                f"with `retrain: [{baseline}]`.",
                entry.place,
            )
