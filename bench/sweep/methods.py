"""A sweep's methods, their grids, and the key of each setting."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from pydantic_core import to_jsonable_python

from ..core.errors import InputError
from ..core.files import digest
from ..core.supervision import EXAMPLES, Labels, Sees, as_record
from ..plugins.file_options import named_files
from ..plugins.finding import name_meant
from ..plugins.length import ignores_length
from ..plugins.loading import blamed_on, load_class
from ..plugins.options import for_data, options_of, values_of
from ..plugins.origins import code_origin
from ..store.records import DatasetInfo, MethodInfo, NetworkInfo, Setting, keyed
from ..train.external import External
from ..train.method import Method, says_stackable, seen_by, takes_steps
from ..train.settings import TrainSettings
from . import external
from .axes import Axes, axes_of, combinations, count, labelled, split_entry
from .benchmarks import PRACTICAL_KEYS
from .entries import Entry, Sweep, at, mapping
from .titles import checked_title, own_title

# The `train` keys that mean nothing to a method without gradient steps.
STEP_KEYS = (
    "steps",
    "batch_size",
    "lr",
    "schedule",
    "precision",
    "restarts",
    "engine",
    "score_every",
)


@dataclass(frozen=True)
class MethodEntry:
    entry: Entry
    cls: type[Method]
    own: Axes
    train: Axes
    tune: bool
    datasets: list[str] | None  # the only ones to train on
    info: MethodInfo

    @cached_property
    def ignores_length(self) -> bool:
        return self.info.takes_steps and ignores_length(self.entry.plugin)


@dataclass(frozen=True)
class Grid:
    """The settings of one method on one data set."""

    method: MethodEntry
    own: Axes
    train: Axes
    seeds: list[int]  # the reported ones
    always_searches: bool  # as under a benchmark
    changed: list[str]  # the hyperparameters that are not at their defaults

    @property
    def size(self) -> int:
        return count(self.own) * count(self.train)

    @property
    def is_search(self) -> bool:
        return (self.method.tune or self.always_searches) and self.size > 1

    def runs(self, sweep: Sweep) -> int:
        if self.is_search:
            return self.size * len(sweep.search_seeds) + len(sweep.seeds)
        return self.size * len(self.seeds)

    def settings(
        self, dataset: DatasetInfo, sweep: Sweep, networks: dict[str, NetworkInfo]
    ) -> list[Setting]:
        method, shown = self.method, self._shown_keys(dataset)
        # Each file is read once, however many settings name it.
        contents = {
            (name, repr(value)): named_files(method.cls, {name: value}, sweep.folder)
            for name, values in self.own.items()
            for value in values
        }
        # A file's path is of no use to a reader of the tables.
        paths = {name for files in contents.values() for name in files}
        departures = [name for name in self.changed if name not in paths]
        departures += [key for key in shown if key not in PRACTICAL_KEYS]
        # The winner of a search gets the reported seeds once it is known.
        search_seeds = sweep.search_seeds if self.is_search else []
        seeds, label = search_seeds or self.seeds, method.info.label
        settings, trains = [], list(combinations(self.train))
        for options in combinations(self.own):
            files: dict[str, Any] = {}
            for name, value in options.items():
                files |= contents[name, repr(value)]
            sees = self._sees(options, dataset.shape)
            record, label_count = as_record(sees), dataset.labels if isinstance(sees, Labels) else 0
            for train in trains:
                network = networks[train["network"]]
                # What cannot be stacked trains the same under either engine.
                stacks = method.info.stackable and network.stackable
                effective = keyed(train if stacks else train | {"engine": "plain"})
                code = [method.info.code, network.code]
                key_with = partial(digest, dataset.identity, code, options | files)
                key, lineage, auto_key = key_with(effective), "", ""
                if (
                    train["schedule"] == "constant"
                    and method.ignores_length
                    and network.ignores_length
                ):
                    lineage = key_with(effective | {"steps": None})
                if train["precision"] != "auto":
                    auto_key = key_with(effective | {"precision": "auto"})
                settings.append(
                    Setting(
                        key,
                        dataset.label,
                        label,
                        options,
                        train,
                        shown,
                        seeds,
                        files,
                        search_seeds,
                        record,
                        label_count,
                        lineage,
                        auto_key,
                        departures,
                    )
                )
        return settings

    def all_seen(self, shape: tuple[int, ...]) -> set[Sees]:
        return {self._sees(options, shape) for options in combinations(self.own)}

    def _sees(self, options: dict[str, Any], shape: tuple[int, ...]) -> Sees:
        cls = self.method.cls
        if issubclass(cls, External):
            with at(*self.method.entry.place, "supervision"):
                return external.declared_supervision(self.method.entry.options)
        if cls.sees is Method.sees:  # spares validating every setting of a large grid
            return EXAMPLES
        with at(*self.method.entry.place), blamed_on(self.method.entry.plugin):
            return seen_by(cls, options, shape)

    def _shown_keys(self, dataset: DatasetInfo) -> list[str]:
        """The `train` keys that tell a setting from the others, or the method from the protocol."""
        cls, shown = self.method.cls, []
        own_restarts = [for_data(cls.restarts, dataset.shape)]
        for key, values in keyed(self.train).items():
            varies, departs = len(values) > 1, values != dataset.train[key]
            overrules_method = key == "restarts" and values != own_restarts
            matters = takes_steps(cls) or key not in STEP_KEYS
            if matters and (varies or departs or overrules_method):
                shown.append(key)
        return shown


def method_entries(entry: Entry, sweep: Sweep) -> list[MethodEntry]:
    """One for each of the entry's training lengths, which are not settings to choose among."""
    with at(*entry.place):
        cls = load_class(entry.plugin, Method)
    tune = entry.options.get("tune", sweep.tune)
    if not isinstance(tune, bool):
        raise InputError("expected true or false", (*entry.place, "tune"))
    datasets = entry.options.get("datasets")
    if datasets is not None:
        names = datasets if isinstance(datasets, list) else [datasets]
        labels = [other.label for other in sweep.entries["datasets"]]
        with at(*entry.place, "datasets"):
            datasets = [name_meant("data set", name, labels) for name in names or [""]]
    reserved = ["tune", "datasets"] if "title" in options_of(cls) else ["tune", "datasets", "title"]
    is_external = issubclass(cls, External)
    tune, reserved = (False, list(external.KEYS)) if is_external else (tune, reserved)
    own, train = split_entry(cls, entry, sweep.folder, *reserved)
    if is_external:
        arguments = mapping(entry.options.get("arguments"), *entry.place, "arguments")
        own = axes_of(cls, {"arguments": arguments}, entry.place, sweep.folder)
    with at(*entry.place, "title"):
        # A label of the user's own tells an entry from others of the same plug-in.
        title = own_title(cls) if entry.label == entry.plugin.name else ""
        title = checked_title(entry.options.get("title", title)) if "title" in reserved else title
    origin = code_origin(entry.plugin)
    info = MethodInfo(
        label=entry.label,
        plugin=entry.plugin.name,
        code=digest(origin),
        origin=origin,
        citation=cls.citation,
        control=cls.control,
        takes_steps=takes_steps(cls),
        stackable=takes_steps(cls) and says_stackable(cls),
        tuned=tune,
        title=title,
        given=list(own),
        external=to_jsonable_python(entry.options, fallback=repr) if is_external else None,
    )
    lengths = train.get("steps", []) if takes_steps(cls) else []
    if len(lengths) < 2:
        return [MethodEntry(entry, cls, own, train, tune, datasets, info)]
    entries = []
    for steps in lengths:
        label, own_train = labelled(entry.label, {"steps": steps}), train | {"steps": [steps]}
        named = info.model_copy(
            update={"label": label, "title": title and labelled(title, {"steps": steps})}
        )
        entries.append(MethodEntry(entry, cls, own, own_train, tune, datasets, named))
    return entries


def grid_of(method: MethodEntry, dataset: DatasetInfo, given: Axes, sweep: Sweep) -> Grid:
    """`given` is the part of the data set's protocol that the user wrote."""
    cls, place, shape = method.cls, method.entry.place, dataset.shape
    defaults = {name: option.default for name, option in options_of(cls).items()}
    if method.tune:
        defaults |= cls.grid
    suited = {name: for_data(value, shape, method.own) for name, value in defaults.items()}
    default_axes = axes_of(cls, suited, place, sweep.folder)
    own, seeds = default_axes | method.own, sweep.seeds
    changed = [name for name, values in method.own.items() if values != default_axes.get(name)]
    train = dataset.train | {"restarts": [for_data(cls.restarts, shape)]} | given | method.train
    if len(train["score_every"]) > 1:
        raise InputError("`score_every` takes one value", place)
    if not takes_steps(cls):
        unused = values_of(TrainSettings(shape))
        train |= {key: [unused[key]] for key in STEP_KEYS}
    if issubclass(cls, External):
        with at(*place):
            rows, options = dataset.scored_rows, method.entry.options
            files = external.files_by_seed(
                options, dataset.label, rows, seeds, sweep.folder, sweep.is_trial
            )
        own["files"], seeds = [files], seeds[: len(files) or 1]
        train = {key: values[:1] for key, values in train.items()}  # none of them reaches it
        changed = []
    return Grid(method, own, train, seeds, always_searches=bool(sweep.benchmark), changed=changed)
