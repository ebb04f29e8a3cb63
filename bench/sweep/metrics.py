"""A sweep's metrics, and the scores that rank methods and choose their settings."""

import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.files import digest
from ..data.opened import OpenDataset
from ..plugins.file_options import named_files, require_same_files
from ..plugins.finding import find, name_meant
from ..plugins.loading import blamed_on, load_class
from ..plugins.options import values_of
from ..plugins.origins import code_origin, options_origin
from ..plugins.sources import Plugin
from ..scoring.metric import Metric, why_unscorable
from ..scoring.yardsticks import noise_sample
from ..store.columns import LEADERBOARD, LEADING, SUFFIXES, TRAILING
from ..store.records import BEST, OTHER_SEEDS, DatasetInfo, MetricInfo
from .axes import axes_of, combinations, count
from .entries import Entry, Sweep, at
from .titles import own_title


@dataclass(frozen=True)
class MetricSpec:
    """Enough to make the same metric in another process."""

    plugin: Plugin
    options: dict[str, Any]
    folder: Path  # the sweep file's
    files: dict[str, Any]  # the options that name files, by content

    def metric(self) -> Metric:
        cls = load_class(self.plugin, Metric)
        require_same_files(cls, self.options, self.folder, self.files)
        return cls(**self.options)


@dataclass(frozen=True)
class Metrics:
    specs: dict[str, MetricSpec]
    infos: list[MetricInfo]
    rank_by: str | None  # as the sweep gives it
    select: str

    def inapplicable(self, data: OpenDataset, latents: int) -> dict[str, str]:
        """The metrics that cannot score a data set, with their reasons."""
        sample, reasons = noise_sample(data.scored_values, data.factors, latents, data.shape), {}
        for name, spec in self.specs.items():
            with blamed_on(spec.plugin):
                reasons[name] = why_unscorable(spec.metric(), sample)
        return {name: reason for name, reason in reasons.items() if reason}

    def ranking_score(self, datasets: list[DatasetInfo]) -> str:
        """By default, that of the first metric which applies to the most data sets."""
        widest = max(self.infos, key=lambda m: sum(info.applies(m.name) for info in datasets))
        return self.rank_by or widest.scores[0]


def plan_metrics(sweep: Sweep) -> Metrics:
    """The listed metrics, with the one that `select` names added if need be."""
    entries, select = list(sweep.entries["metrics"]), sweep.select
    if select not in (OTHER_SEEDS, BEST):
        plugin = _selecting_metric(sweep)
        select = plugin.name
        if all(entry.label != select for entry in entries):
            entries.append(Entry(select, plugin, {}, ("select",)))
    specs, infos = {}, []
    for entry in entries:
        with at(*entry.place):
            specs[entry.label], info = _metric(entry, sweep)
        infos.append(info)
    scores = [score for info in infos for score in info.scores]
    derived = [score + suffix for score in scores for suffix in SUFFIXES]
    for name in scores:
        if name in (*LEADING, *TRAILING, *LEADERBOARD, *derived) or scores.count(name) > 1:
            problem = f"the tables already have a column {name!r}; rename that metric"
            raise InputError(problem, ("metrics",))
    return Metrics(specs, infos, sweep.rank_by and _rank_by(sweep.rank_by, infos, scores), select)


def _selecting_metric(sweep: Sweep) -> Plugin:
    try:
        plugin = find("metrics", sweep.select, sweep.folder)
    except InputError as error:
        raise InputError(
            f"use {OTHER_SEEDS}, {BEST} or a label-free metric: {error}", ("select",)
        ) from None
    if load_class(plugin, Metric).needs == "factors":
        problem = (
            f"{plugin.name} uses the factors; to choose by it, set `rank_by` and {OTHER_SEEDS}"
        )
        raise InputError(problem, ("select",))
    return plugin


def _metric(entry: Entry, sweep: Sweep) -> tuple[MetricSpec, MetricInfo]:
    cls = load_class(entry.plugin, Metric)
    axes = axes_of(cls, entry.options, entry.place, sweep.folder)
    if count(axes) > 1:
        raise InputError("a metric takes one value for each option")
    if cls.needs == "seeds" and len(sweep.seeds) < 2 and not sweep.is_trial:
        raise InputError(f"{entry.label} compares seeds, so it needs at least 2")
    metric = cls(**next(combinations(axes)))
    options = values_of(metric)
    files = named_files(cls, options, sweep.folder)
    origin = code_origin(entry.plugin) | options_origin(options | files)
    low, high = (None if abs(bound) == float("inf") else bound for bound in cls.bounds)
    info = MetricInfo(
        name=entry.label,
        options=options,
        code=digest(origin),
        origin=origin,
        scores=metric.score_names(entry.label),
        needs=cls.needs,
        lower_is_better=cls.lower_is_better,
        low=low,
        high=high,
        title=own_title(cls),
        description=" ".join(inspect.cleandoc(cls.__doc__ or "").partition("\n\n")[0].split()),
    )
    return MetricSpec(entry.plugin, options, sweep.folder, files), info


def _rank_by(given: str, metrics: list[MetricInfo], scores: list[str]) -> str:
    """A score by its own name, or by the name of its metric."""
    meanings = {metric.name: metric.scores[0] for metric in metrics} | {s: s for s in scores}
    with at("rank_by"):
        return meanings[name_meant("score", given, meanings)]
