"""A sweep's methods, their grids, and the key of each setting."""

from dataclasses import dataclass
from typing import Any

from ..core.errors import InputError, unknown
from ..core.files import digest
from ..core.supervision import EXAMPLES, Labels, Sees, as_record
from ..plugins.file_options import named_files
from ..plugins.loading import blamed_on, load_class
from ..plugins.options import for_data, options_of, values_of
from ..plugins.origins import code_origin
from ..store.records import DatasetInfo, MethodInfo, NetworkInfo, Setting
from ..train.method import Method, says_stackable, seen_by, takes_steps
from ..train.settings import TrainSettings
from .axes import Axes, axes_of, combinations, count, labelled, split_entry
from .entries import Entry, Sweep, at
from .titles import checked_title, own_title

# The `train` keys that mean nothing to a method without gradient steps.
STEP_KEYS = ("steps", "batch_size", "lr", "schedule", "precision", "restarts", "engine")


@dataclass(frozen=True)
class MethodEntry:
    entry: Entry
    cls: type[Method]
    own: Axes
    train: Axes
    tune: bool
    datasets: list[str] | None  # the only ones to train on
    info: MethodInfo


@dataclass(frozen=True)
class Grid:
    """The settings of one method on one data set."""

    method: MethodEntry
    own: Axes
    train: Axes
    always_searches: bool = False  # as under a benchmark

    @property
    def size(self) -> int:
        return count(self.own) * count(self.train)

    @property
    def is_search(self) -> bool:
        return (self.method.tune or self.always_searches) and self.size > 1

    def runs(self, sweep: Sweep) -> int:
        if self.is_search:
            return self.size * len(sweep.search_seeds) + len(sweep.seeds)
        return self.size * len(sweep.seeds)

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
        # The winner of a search gets the reported seeds once it is known.
        search_seeds = sweep.search_seeds if self.is_search else []
        seeds, label = search_seeds or sweep.seeds, method.info.label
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
                effective = train if stacks else train | {"engine": "plain"}
                code = [method.info.code, network.code]
                key = digest(dataset.identity, code, options | files, effective)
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
                    )
                )
        return settings

    def all_seen(self, shape: tuple[int, ...]) -> set[Sees]:
        return {self._sees(options, shape) for options in combinations(self.own)}

    def _sees(self, options: dict[str, Any], shape: tuple[int, ...]) -> Sees:
        cls = self.method.cls
        if cls.sees is Method.sees:  # spares validating every setting of a large grid
            return EXAMPLES
        with at(*self.method.entry.place), blamed_on(self.method.entry.plugin):
            return seen_by(cls, options, shape)

    def _shown_keys(self, dataset: DatasetInfo) -> list[str]:
        """The `train` keys that tell a setting from the others, or the method from the protocol."""
        cls, shown = self.method.cls, []
        own_restarts = [for_data(cls.restarts, dataset.shape)]
        for key, values in self.train.items():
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
        datasets = list(map(str, datasets if isinstance(datasets, list) else [datasets]))
        labels = [other.label for other in sweep.entries["datasets"]]
        for name in datasets or [""]:
            if name not in labels:
                raise InputError(unknown("data set", name, labels), (*entry.place, "datasets"))
    reserved = ["tune", "datasets"] if "title" in options_of(cls) else ["tune", "datasets", "title"]
    own, train = split_entry(cls, entry, sweep.folder, *reserved)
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


def grid_of(
    method: MethodEntry, shape: tuple[int, ...], shared: Axes, given: Axes, sweep: Sweep
) -> Grid:
    """`shared` is the data set's protocol, and `given` the part of it that the user wrote."""
    cls, place = method.cls, method.entry.place
    defaults = {name: option.default for name, option in options_of(cls).items()}
    if method.tune:
        defaults |= cls.grid
    suited = {name: for_data(value, shape, method.own) for name, value in defaults.items()}
    own = axes_of(cls, suited, place, sweep.folder)
    train = shared | {"restarts": [for_data(cls.restarts, shape)]} | given | method.train
    if not takes_steps(cls):
        unused = values_of(TrainSettings(shape))
        train |= {key: [unused[key]] for key in STEP_KEYS}
    return Grid(method, own | method.own, train, always_searches=bool(sweep.benchmark))
