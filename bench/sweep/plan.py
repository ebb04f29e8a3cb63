"""From a sweep to the runs that it asks for. Everything that can be refused is refused here."""

from dataclasses import dataclass, replace
from typing import Any

from ..core.errors import InputError, unknown
from ..core.files import digest
from ..data.dataset import Dataset
from ..data.opened import DataSpec, OpenDataset
from ..plugins.loading import blamed_on, load_class
from ..plugins.options import for_data, options_of, values_of
from ..plugins.sources import Plugin, find
from ..scoring.metric import Metric, require_scorable
from ..scoring.yardsticks import noise_sample
from ..store.columns import LEADING, TRAILING
from ..store.records import (
    OTHER_SEEDS,
    DatasetInfo,
    Manifest,
    MethodInfo,
    MetricInfo,
    Setting,
    library_versions,
)
from ..train.method import Method, takes_steps
from ..train.networks import CONV_SIZES
from ..train.settings import TrainSettings
from .axes import Axes, axes_of, combinations, count, split_entry
from .entries import MOST_RUNS, Entry, Sweep, at

MOST_DATASETS = 1000

STEP_KEYS = ("steps", "batch_size", "lr", "schedule", "precision", "restarts")


@dataclass(frozen=True)
class MetricSpec:
    plugin: Plugin
    options: dict[str, Any]

    def metric(self) -> Metric:
        return load_class(self.plugin, Metric)(**self.options)


@dataclass(frozen=True)
class Plan:
    """The manifest, which is all that a report needs, and the code that workers need."""

    manifest: Manifest
    datasets: dict[str, DataSpec]
    methods: dict[str, Plugin]
    metrics: dict[str, MetricSpec]
    time_limit: float | None


@dataclass(frozen=True)
class _MethodEntry:
    entry: Entry
    cls: type[Method]
    own: Axes
    train: Axes
    tune: bool
    datasets: list[str] | None  # the only ones to train on


def plan(sweep: Sweep) -> Plan:
    train = axes_of(TrainSettings, sweep.train, ("train",), sweep.folder)
    metrics, metric_infos, select = _metrics(sweep)
    methods = [_method_entry(entry, sweep) for entry in sweep.entries["methods"]]
    variants = [v for entry in sweep.entries["datasets"] for v in _variants(entry, sweep)]
    scores = [score for info in metric_infos for score in info.scores]
    for name in scores:
        if name in (*LEADING, *TRAILING, "rank") or scores.count(name) > 1:
            raise InputError(
                f"the tables already have a column {name!r}; rename that metric", ("metrics",)
            )
    rank_by = _rank_by(sweep.rank_by, metric_infos, scores)

    specs, infos, grids = {}, [], []
    for entry, label, spec, own_train in variants:
        with at(*entry.place):
            data = OpenDataset(spec)
            shared = _default_train(data, sweep) | train | own_train
            given = train | own_train
            users = [m for m in methods if m.datasets is None or entry.label in m.datasets]
            if not users:
                raise InputError("no method trains on it")
            own_grids = [(m, *_grid(m, data.images, shared, given, sweep)) for m in users]
            for _, _, method_train in own_grids:
                _require_trainable(data, method_train)
            fewest = min(min(axes["latents"]) for _, _, axes in own_grids)
            _require_scorable(data, fewest, metrics)
        specs[label] = replace(spec, identity=data.identity)
        infos.append(_dataset_info(label, spec, data, shared, metric_infos))
        grids += [(infos[-1], *grid) for grid in own_grids]

    runs = sum(count(own) * count(axes) for _, _, own, axes in grids) * len(sweep.seeds)
    if runs > MOST_RUNS:
        raise InputError(f"the sweep asks for {runs:,} runs, past the limit of {MOST_RUNS:,}")
    manifest = Manifest(
        name=sweep.name,
        rank_by=rank_by,
        select=select,
        versions=library_versions(),
        datasets=infos,
        methods=[_method_info(method) for method in methods],
        metrics=metric_infos,
        settings=[s for grid in grids for s in _settings(*grid, sweep.seeds)],
    )
    plugins = {method.entry.label: method.entry.plugin for method in methods}
    return Plan(manifest, specs, plugins, metrics, sweep.time_limit)


def _metrics(sweep: Sweep) -> tuple[dict[str, MetricSpec], list[MetricInfo], str]:
    """The metrics, with the one that `select` names added if need be."""
    entries, select = list(sweep.entries["metrics"]), sweep.select
    if select != OTHER_SEEDS:
        try:
            plugin = find("metrics", select, sweep.folder)
        except InputError as error:
            raise InputError(
                f"use {OTHER_SEEDS} or a label-free metric: {error}", ("select",)
            ) from None
        select = plugin.name
        if all(entry.label != select for entry in entries):
            entries.append(Entry(select, plugin, {}, ("select",)))
    specs, infos = {}, []
    for entry in entries:
        with at(*entry.place):
            cls = load_class(entry.plugin, Metric)
            axes = axes_of(cls, entry.options, entry.place, sweep.folder)
            if count(axes) > 1:
                raise InputError("a metric takes one value for each option")
            specs[entry.label] = spec = MetricSpec(entry.plugin, next(combinations(axes)))
            if cls.needs == "seeds" and len(sweep.seeds) < 2:
                raise InputError(f"{entry.label} compares seeds, so it needs at least 2")
        if entry.label == select and cls.needs == "factors":
            problem = f"{select} uses the factors; to choose by it, set `rank_by` and {OTHER_SEEDS}"
            raise InputError(problem, ("select",))
        metric = spec.metric()
        low, high = (None if abs(bound) == float("inf") else bound for bound in cls.bounds)
        infos.append(
            MetricInfo(
                name=entry.label,
                options=values_of(metric),
                code=entry.plugin.code_digest,
                scores=metric.score_names(entry.label),
                needs=cls.needs,
                lower_is_better=cls.lower_is_better,
                low=low,
                high=high,
            )
        )
    return specs, infos, select


def _rank_by(given: str | None, metrics: list[MetricInfo], scores: list[str]) -> str:
    first_scores = {metric.name: metric.scores[0] for metric in metrics}
    name = (
        scores[0]
        if given is None
        else given
        if given in scores
        else given.lower().replace("-", "_")
    )
    if name not in scores and name not in first_scores:
        raise InputError(unknown("score", given, scores), ("rank_by",))
    return name if name in scores else first_scores[name]


def _method_entry(entry: Entry, sweep: Sweep) -> _MethodEntry:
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
    axes = split_entry(cls, entry, sweep.folder, "tune", "datasets")
    return _MethodEntry(entry, cls, *axes, tune, datasets)


def _variants(entry: Entry, sweep: Sweep) -> list[tuple[Entry, str, DataSpec, Axes]]:
    """A list among a data set's options makes one data set for each value."""
    with at(*entry.place):
        own, train = split_entry(load_class(entry.plugin, Dataset), entry, sweep.folder)
        if count(own) * len(sweep.entries["datasets"]) > MOST_DATASETS and count(own) > 1:
            raise InputError(f"its lists make more data sets than the limit of {MOST_DATASETS}")
    variants = []
    for options in combinations(own):
        varied = ", ".join(f"{key}={value}" for key, value in options.items() if own[key][1:])
        label = f"{entry.label} ({varied})" if varied else entry.label
        variants.append((entry, label, DataSpec(entry.plugin, options), train))
    return variants


def _default_train(data: OpenDataset, sweep: Sweep) -> Axes:
    latents = 10 if data.images else len(data.varying) or min(data.shape[0], 10)
    suited = values_of(TrainSettings(data.images, latents=latents))
    if data.images and not _fits_conv(data):
        suited["network"] = "mlp"
    return axes_of(TrainSettings, suited | data.dataset.train, (), sweep.folder)


def _grid(
    method: _MethodEntry, images: bool, shared: Axes, given: Axes, sweep: Sweep
) -> tuple[Axes, Axes]:
    cls, place = method.cls, method.entry.place
    defaults = {name: option.default for name, option in options_of(cls).items()}
    if method.tune:
        defaults |= cls.grid
    own = axes_of(cls, {k: for_data(v, images) for k, v in defaults.items()}, place, sweep.folder)
    train = shared | {"restarts": [for_data(cls.restarts, images)]} | given | method.train
    if not takes_steps(cls):
        unused = values_of(TrainSettings(images))
        train |= {key: [unused[key]] for key in STEP_KEYS}
    return own | method.own, train


def _fits_conv(data: OpenDataset) -> bool:
    return data.images and data.shape[1] == data.shape[2] and data.shape[1] in CONV_SIZES


def _require_trainable(data: OpenDataset, train: Axes) -> None:
    if "conv" in train["network"] and not _fits_conv(data):
        raise InputError(
            f"`network: conv` takes square pictures of {CONV_SIZES} pixels, not {data.shape}"
        )
    if "bernoulli" in train["likelihood"] and not data.images:
        raise InputError("`likelihood: bernoulli` is for pictures, and this data set holds vectors")


def _require_scorable(data: OpenDataset, latents: int, metrics: dict[str, MetricSpec]) -> None:
    sample = noise_sample(data.scored_values, data.factors, latents)
    for name, spec in metrics.items():
        with blamed_on(spec.plugin):
            require_scorable(name, spec.metric(), sample)


def _dataset_info(
    label: str, spec: DataSpec, data: OpenDataset, train: Axes, metrics: list[MetricInfo]
) -> DatasetInfo:
    factors = [factor.name for factor in data.factors]
    return DatasetInfo(
        label=label,
        plugin=spec.plugin.name,
        options=spec.options,
        identity=data.identity,
        shape=data.shape,
        factors=factors,
        training_rows=len(data.training_rows),
        scored_rows=len(data.scored_rows),
        train=train,
        score_keys={m.name: digest(m.name, m.code, m.options, factors) for m in metrics},
    )


def _method_info(method: _MethodEntry) -> MethodInfo:
    plugin, cls = method.entry.plugin, method.cls
    return MethodInfo(
        label=method.entry.label,
        plugin=plugin.name,
        code=plugin.code_digest,
        citation=cls.citation,
        control=cls.control,
        takes_steps=takes_steps(cls),
        tuned=method.tune,
    )


def _settings(
    dataset: DatasetInfo, method: _MethodEntry, own: Axes, train: Axes, seeds: list[int]
) -> list[Setting]:
    plugin = method.entry.plugin
    own_defaults = {"restarts": [for_data(method.cls.restarts, len(dataset.shape) == 3)]}
    # The `train` keys that tell this setting from others, or this method from the protocol.
    shown = [
        key
        for key, values in train.items()
        if (values[1:] or values != dataset.train[key] or values != own_defaults.get(key, values))
        and (takes_steps(method.cls) or key not in STEP_KEYS)
    ]
    trains = list(combinations(train))
    return [
        Setting(
            key=digest(dataset.identity, plugin.name, plugin.code_digest, options, chosen),
            dataset=dataset.label,
            method=method.entry.label,
            options=options,
            train=chosen,
            shown=shown,
            seeds=seeds,
        )
        for options in combinations(own)
        for chosen in trains
    ]
