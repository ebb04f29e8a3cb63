"""The JSON documents of a store. docs/store.md describes them.

A field that has a default may be added within a format. Any other change needs a new one.
"""

import json
import platform
from collections import defaultdict
from dataclasses import field
from functools import cache, cached_property
from importlib.metadata import version
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict
from pydantic.dataclasses import dataclass

from ..core.files import digest
from ..core.supervision import Supervision, from_record
from ..core.versions import __version__
from ..plugins.origins import Origin

FORMAT = 2
LIBRARIES = ("torch", "numpy", "scipy", "scikit-learn", "pandas", "joblib")
OTHER_SEEDS = "other_seeds"  # the default rule for choosing a setting
BEST = "best"
Scores = dict[str, float]


class Document(BaseModel):
    model_config = ConfigDict(extra="allow")  # so that editing one keeps a later release's fields

    format: int = FORMAT


class DatasetInfo(BaseModel):
    label: str
    plugin: str
    options: dict[str, Any]
    identity: str
    shape: tuple[int, ...]
    factors: list[str]
    training_rows: int
    scored_rows: int
    train: dict[str, list[Any]]  # the protocol that its methods share
    score_keys: dict[str, str]  # by metric
    origin: Origin = {}  # what `identity` is a digest of
    inapplicable: dict[str, str] = {}  # why a metric cannot score it
    labels: int = 0  # how many its `labels` column holds

    def applies(self, metric: str) -> bool:
        return metric not in self.inapplicable

    @property
    def yardstick_key(self) -> str:
        return digest(self.identity, self.factors, self.train["latents"][0])


class MethodInfo(BaseModel):
    label: str
    plugin: str
    code: str
    citation: str
    control: bool
    takes_steps: bool
    tuned: bool
    stackable: bool = False
    title: str = ""  # for papers; it may hold LaTeX maths
    given: list[str] | None = None  # the hyperparameters that the sweep sets
    external: dict[str, Any] | None = None  # the sweep's entry, for a model trained elsewhere
    origin: Origin = {}  # what `code` is a digest of


class NetworkInfo(BaseModel):
    code: str
    convolutional: bool
    stackable: bool
    relative_cost: float
    origin: Origin  # what `code` is a digest of
    ignores_length: bool = False


class MetricInfo(BaseModel):
    name: str
    options: dict[str, Any]
    code: str
    scores: list[str]
    needs: str
    lower_is_better: bool | None
    low: float | None
    high: float | None
    title: str = ""
    description: str = ""
    origin: Origin = {}  # what `code` is a digest of


@dataclass(slots=True)
class Setting:
    key: str
    dataset: str
    method: str
    options: dict[str, Any]
    train: dict[str, Any]
    shown: list[str]  # the `train` keys that belong in `params`
    seeds: list[int]
    # The options that name files, with the files' content in place of their paths.
    files: dict[str, Any] = field(default_factory=dict)
    # Those of `seeds` on which it is compared with the method's other settings, under `tune`.
    search_seeds: list[int] = field(default_factory=list)
    sees: dict[str, Any] = field(default_factory=dict)  # what training shows the method
    labels: int = 0  # how many there are, if it sees them
    # Its key without `steps`, if a longer run would begin exactly as a shorter one does.
    lineage: str = ""
    auto_key: str = ""  # its key under `precision: auto`, where it names another precision
    # The keys in which it leaves its method's defaults or the training that all methods share.
    departures: list[str] = field(default_factory=list)

    @property
    def supervision(self) -> Supervision:
        return from_record(self.sees).supervision

    @property
    def reported_seeds(self) -> list[int]:
        return [seed for seed in self.seeds if seed not in self.search_seeds]

    @property
    def params(self) -> str:
        return json.dumps(self.options | {key: self.train[key] for key in self.shown})

    def run_key(self, seed: int) -> str:
        return f"{self.key}-{seed}"


class Point(BaseModel):
    """A model's scores part of the way through its training."""

    step: int
    model_seed: int  # which tells the restarts of a run apart
    scores: Scores


class Run(Document):
    method: str
    options: dict[str, Any]
    train: dict[str, Any]
    shape: tuple[int, ...]
    seed: int
    status: Literal["ok", "failed"]
    error: str = ""
    labels: int = 0
    seconds: float = 0.0
    parameters: int = 0
    precision: Literal["fp32", "bf16"] = "fp32"
    device: str = "cpu"
    engine: Literal["plain", "recorded", ""] = ""  # format 1 does not say
    model_seed: int | None = None  # that of the restart which was kept
    # The user's files that it ran and that its key does not hold, with their checksums.
    other_code: dict[str, str] = {}
    stack: int = 1
    threads: int = 1
    versions: dict[str, str] = {}
    reconstruction: float | None = None
    arrays_sha256: str = ""
    arrays_stat: tuple[int, int] = (0, 0)  # size and mtime in ns, when the checksum last held
    scores: dict[str, Scores] = {}  # by score key
    factor_scores: dict[str, dict[str, list[float]]] = {}  # by score key, then by score
    score_errors: dict[str, str] = {}
    peers: dict[str, str] = {}  # by score key: a digest of the seeds that it was compared with
    along: list[Point] = []
    # The other values of `score_every` for which it was trained again, and `along` has points.
    also_scored_every: list[int] = []
    # The step at which it ran out of time, and the limit, if it did.
    stopped_at: int | None = None
    time_limit: float | None = None
    external: bool = False  # only its codes are stored

    @property
    def step(self) -> int:
        return self.train["steps"] if self.stopped_at is None else self.stopped_at

    def was_scored_every(self, steps: int) -> bool:
        return steps in (self.train.get("score_every"), *self.also_scored_every)

    def take_points_of(self, twin: Run) -> None:
        """`twin` is this run, trained again to be scored along its way."""
        points = {point.step: point for point in (*twin.along, *self.along)}
        self.along = [points[step] for step in sorted(points)]
        every = twin.train.get("score_every")
        if every and twin.status == "ok" and twin.stopped_at is None:
            self.also_scored_every.append(every)

    @property
    def kept_seed(self) -> int:
        """The seed that builds its model."""
        return self.seed if self.model_seed is None else self.model_seed


class BenchmarkInfo(BaseModel):
    """A fixed protocol, and the results that were shipped with it. They have no stored models."""

    name: str
    version: int
    methods: list[MethodInfo]
    settings: list[Setting]
    runs: dict[str, Run]
    retrained: list[str]  # the baselines that the sweep trains itself


class Manifest(Document):
    """A resolved sweep."""

    name: str
    rank_by: str
    select: str
    versions: dict[str, str]
    datasets: list[DatasetInfo]
    methods: list[MethodInfo]
    metrics: list[MetricInfo]
    settings: list[Setting]
    # The file that defines it: its full path, and its path from the output folder.
    source: list[str] = []
    seeds: list[int] = []  # the reported ones
    networks: dict[str, NetworkInfo] = {}  # by the name that `train` gives
    benchmark: BenchmarkInfo | None = None
    # Where its plug-ins are and its paths start: in full, and from the output folder.
    folder: list[str] = []
    time_limit: float | None = None

    def with_baselines(self) -> Manifest:
        """With the benchmark's shipped methods and settings beside the sweep's own."""
        if self.benchmark is None or self.benchmark.runs.keys() <= self.run_keys:
            return self
        own = {name: getattr(self, name) for name in Manifest.model_fields}
        own["methods"] = [*self.methods, *self.benchmark.methods]
        own["settings"] = [*self.settings, *self.benchmark.settings]
        return Manifest(**own)

    @property
    def shipped_runs(self) -> dict[str, Run]:
        return self.benchmark.runs if self.benchmark else {}

    @property
    def supervisions(self) -> dict[str, Supervision]:
        """By method."""
        one_each = {setting.method: setting for setting in self.settings}
        return {method: setting.supervision for method, setting in one_each.items()}

    @property
    def run_keys(self) -> set[str]:
        return {setting.run_key(seed) for setting in self.settings for seed in setting.seeds}

    @cached_property
    def scores(self) -> dict[str, MetricInfo]:
        return {score: metric for metric in self.metrics for score in metric.scores}

    @property
    def selection_score(self) -> str:
        """The score by which a method's setting is chosen."""
        if self.select in (OTHER_SEEDS, BEST):
            return self.rank_by
        return next(metric.scores[0] for metric in self.metrics if metric.name == self.select)

    def searches(self) -> dict[tuple[str, str], list[int]]:
        """For each data set and method that is tuned, the positions of its settings."""
        found = defaultdict(list)
        for position, setting in enumerate(self.settings):
            if setting.search_seeds:
                found[setting.dataset, setting.method].append(position)
        return dict(found)

    def awaited_runs(self) -> dict[tuple[str, str], int]:
        """The runs that will be added once the searches that have no winner yet are done."""
        return {
            cell: len(self.seeds)
            for cell, positions in self.searches().items()
            if not any(self.settings[position].reported_seeds for position in positions)
        }

    def dataset(self, label: str) -> DatasetInfo:
        return next(info for info in self.datasets if info.label == label)

    def method(self, label: str) -> MethodInfo:
        return next(info for info in self.methods if info.label == label)


class Yardsticks(Document):
    ceiling: dict[str, Scores] = {}  # by score key
    chance: dict[str, Scores] = {}


class Stack(BaseModel):
    """Runs that train together. Resuming with the same ones gives the same bits."""

    runs: list[str]
    threads: int
    bf16: bool
    device: str = "cpu"
    recorded: bool = False  # otherwise it is one run, in plain PyTorch
    continues: str = ""  # the key of an earlier stack whose last checkpoint it starts from

    @property
    def key(self) -> str:
        return digest(self.runs, self.threads, self.bf16, self.device, self.recorded)


class Stacks(Document):
    """Those of a sweep that has not finished."""

    stacks: list[Stack] = []


class Ending(Document):
    """A stack whose last checkpoint is kept, so that its runs can be trained for longer."""

    stack: Stack
    lineages: list[str]  # one for each run, with its seed
    steps: int
    score_every: int | None
    stopped: bool  # whether it ran out of time before those steps


class Progress(BaseModel):
    """How far a run has come."""

    step: int
    curves: dict[str, list[float | None]]  # each loss term's mean over the spans so far
    along: list[Point]


class Underway(Document):
    """An unfinished stack's runs, by their keys."""

    runs: dict[str, Progress] = {}


class Marker(Document):
    # For a folder that uses another's store: that folder, in full and from this one.
    shared: list[str] = []


class Written(Document):
    """The output files that are disbench's to replace, and what they were made from."""

    files: dict[str, list[str]] = {}  # the checksums that each may have
    made_from: str = ""


def keyed(train: dict[str, Any]) -> dict[str, Any]:
    """The `train` keys that decide a result."""
    return {key: value for key, value in train.items() if key != "score_every"}


@cache
def library_versions() -> dict[str, str]:
    own = {"disbench": __version__, "python": platform.python_version()}
    return own | {name: version(name) for name in LIBRARIES}
