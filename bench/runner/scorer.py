"""Getting the scores that stored runs and data sets still lack."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

from ..core import files
from ..store.records import DatasetInfo, Run, Setting, Yardsticks
from ..store.store import Store
from ..sweep.metrics import MetricSpec
from ..sweep.plan import Plan
from ..train.instance import Member, Recipe
from .in_worker import scoring
from .in_worker.jobs import Scored
from .workers import JobFailed, Worker

log = logging.getLogger("disbench")

PEER_ROWS = 2000  # on which seeds are compared
OF_ONE_RUN = ("factors", "codes", "decoder")


class Scorer:
    def __init__(self, plan: Plan, store: Store) -> None:
        self.plan, self.store = plan, store
        self.datasets = {info.label: info for info in plan.manifest.datasets}

    def unscored(self, dataset: str, run: Run | None) -> dict[str, MetricSpec]:
        """The metrics of one run at a time that the run lacks, or that failed on it."""
        done = run.scores.keys() - run.score_errors.keys() if run else set()
        keys, metrics = (
            self.datasets[dataset].score_keys,
            self.plan.applicable(dataset, *OF_ONE_RUN),
        )
        return {name: spec for name, spec in metrics.items() if keys[name] not in done}

    def score(self, setting: Setting, key: str, worker: Worker) -> None:
        run = self.store.run(key)
        if not (run and run.status == "ok" and (metrics := self.unscored(setting.dataset, run))):
            return
        plugin = self.plan.trained_by(setting)
        recipe = Recipe(
            plugin, setting.train, run.shape, run.precision == "bf16", labels=run.labels
        )
        member = Member(setting.options, run.kept_seed)
        spec, arrays = self.plan.datasets[setting.dataset], self.store.arrays_path(key).read_bytes()
        job = partial(scoring.score_run, spec, recipe, member, run, arrays)
        for (scored,) in _isolating_faults(
            lambda some: [worker.persist(partial(job, some))], metrics, 1
        ):
            self._keep(setting, key, run, scored)

    def score_seeds(self, setting: Setting, seeds: list[int], worker: Worker) -> None:
        """Metrics that compare these seeds of a setting, once all of them have been tried."""
        metrics = self.plan.applicable(setting.dataset, "seeds")
        tried = {key: self.store.run(key) for key in map(setting.run_key, seeds)}
        runs = {key: run for key, run in tried.items() if run and run.status == "ok"}
        peers = files.digest(sorted(run.arrays_sha256 for run in runs.values()))
        keys = [self.datasets[setting.dataset].score_keys[name] for name in metrics]
        current = all(
            k in r.scores and r.peers.get(k) == peers for r in runs.values() for k in keys
        )
        if current or None in tried.values():
            return
        codes = [self.store.arrays(key, "codes")["codes"][:PEER_ROWS].copy() for key in runs]
        spec = self.plan.datasets[setting.dataset]
        job = partial(scoring.score_seeds, spec, codes)
        for found in _isolating_faults(
            lambda some: worker.persist(partial(job, some)), metrics, len(runs)
        ):
            for (key, run), scored in zip(runs.items(), found, strict=True):
                self._keep(setting, key, run, scored, dict.fromkeys(keys, peers))

    def yardsticks(self, info: DatasetInfo) -> Callable[[Worker], None] | None:
        """The task that finds a data set's ceiling and chance level, unless they are stored."""
        path = self.store.path("datasets", info.yardstick_key)
        stored = self.store.read(path, Yardsticks)
        metrics = {
            name: spec
            for name, spec in self.plan.applicable(info.label, "factors").items()
            if not (stored and info.score_keys[name] in stored.ceiling)
        }
        return partial(self._yardsticks, info, metrics) if metrics or not stored else None

    def _yardsticks(
        self, info: DatasetInfo, metrics: dict[str, MetricSpec], worker: Worker
    ) -> None:
        spec, latents = self.plan.datasets[info.label], info.train["latents"][0]
        try:
            ceiling, chance, sheet = worker.persist(
                partial(scoring.score_yardsticks, spec, latents, metrics)
            )
        except JobFailed as error:
            log.warning("%s has no ceiling or chance level: %s", info.label, error)
            return
        path = self.store.path("datasets", info.yardstick_key)
        files.write(path.with_suffix(".safetensors"), sheet)
        with self.store.editing(path, Yardsticks()) as stored:
            for scored, kept in ((ceiling, stored.ceiling), (chance, stored.chance)):
                kept |= {info.score_keys[name]: s for name, s in scored.scores.items()}

    def _keep(
        self,
        setting: Setting,
        key: str,
        run: Run,
        scored: Scored,
        peers: dict[str, str] | None = None,
    ) -> None:
        keys = self.datasets[setting.dataset].score_keys
        with self.store.editing(self.store.path("runs", key), run) as stored:
            for name in scored.scores | scored.errors:
                for kept, found in (
                    (stored.scores, scored.scores),
                    (stored.score_errors, scored.errors),
                    (stored.factor_scores, scored.by_factor),
                ):
                    _replace(kept, keys[name], found.get(name))
            stored.peers |= peers or {}


def _replace(table: dict[str, Any], key: str, value: object) -> None:
    if value is None:
        table.pop(key, None)
    else:
        table[key] = value


def _isolating_faults(
    score: Callable[[dict[str, MetricSpec]], list[Scored]],
    metrics: dict[str, MetricSpec],
    runs: int,
) -> list[list[Scored]]:
    """If the metrics kill their worker, try each alone, so that the fault costs only its own."""
    try:
        return [score(metrics)]
    except JobFailed as error:
        if len(metrics) == 1:
            return [[Scored(errors={name: f"{name}: {error}" for name in metrics})] * runs]
    alone = ({name: spec} for name, spec in metrics.items())
    return [found for metric in alone for found in _isolating_faults(score, metric, runs)]
