"""Keeping the results that ship with the benchmarks. docs/benchmarks.md says when to use each.

python scripts/baselines.py ship SWEEP --out DIR   add the baselines that a sweep has retrained
python scripts/baselines.py renew BENCHMARK        after an edit, keep those that it left alone
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from disbench.bench.api.running import plan_file, sweep_file, with_known_winners
from disbench.bench.core import files
from disbench.bench.core.supervision import from_record
from disbench.bench.data.feed import Feed
from disbench.bench.data.opened import OpenDataset
from disbench.bench.runner.in_worker.process import use_threads
from disbench.bench.scoring.metric import Sample, evaluate
from disbench.bench.store.records import Manifest, Run, Setting, keyed
from disbench.bench.store.store import Store
from disbench.bench.sweep import baselines
from disbench.bench.sweep.baselines import Baseline, Cell
from disbench.bench.sweep.plan import Plan
from disbench.bench.train.instance import Instance, Member, Recipe
from disbench.bench.train.plain import Plain
from disbench.bench.train.saved_model import encode
from disbench.bench.train.trainer import Trainer

KEPT_FIELDS = {"seed", "status", "error", "seconds", "parameters", "precision", "engine", "device"}
PROBE_STEPS, PROBE_ROWS = 6, 600
PROBE_TOLERANCE = 2e-3  # processors round differently, and training magnifies that
DIGITS = 6


class Prober:
    """Numbers that change if a baseline's data, training or scoring does."""

    def __init__(self, plan: Plan) -> None:
        use_threads(1)  # as in a worker, since the number of threads affects rounding
        self.plan = plan
        self.data = {label: OpenDataset(spec) for label, spec in plan.datasets.items()}
        self.scores = {label: self._scores(label) for label in self.data}

    def probe(self, settings: list[Setting]) -> list[float]:
        trained = [number for setting in settings for number in self._trained(setting)]
        return rounded(trained + self.scores[settings[0].dataset])

    def _trained(self, setting: Setting) -> list[float]:
        data, train = self.data[setting.dataset], setting.train | {"steps": PROBE_STEPS}
        recipe = Recipe(self.plan.trained_by(setting), train, data.shape, labels=setting.labels)
        engine = Plain(Instance(recipe, Member(setting.options, 0)))
        trainer = Trainer(engine, Feed(data, from_record(setting.sees)))
        trainer.advance()
        codes = encode(trainer.fit(0), data.examples(data.scored_rows[:PROBE_ROWS]))
        return [float(codes.abs().mean()), *trainer.curves.means(0).mean(1).tolist()]

    def _scores(self, label: str) -> list[float]:
        data, info = self.data[label], self.plan.manifest.dataset(label)
        values, rng = data.scored_values[:PROBE_ROWS], np.random.default_rng(0)
        mixing = np.eye(values.shape[1]) + 0.2 * rng.normal(size=(values.shape[1],) * 2)
        sample = Sample(values / values.std(0) @ mixing, values, data.factors)
        metrics = {n: spec.metric() for n, spec in self.plan.metrics.items() if info.applies(n)}
        of_codes = {n: m for n, m in metrics.items() if m.needs in ("factors", "codes")}
        return [v for n, metric in of_codes.items() for v in evaluate(n, metric, sample).values()]


def ship(sweep: Path, out: Path) -> None:
    store = Store(out)
    plan = with_known_winners(plan_file(sweep_file(sweep)), store)
    manifest, prober = plan.manifest, Prober(plan)
    if not manifest.benchmark:
        raise SystemExit("the sweep must follow a benchmark's protocol")
    path = baselines.results_file(manifest.benchmark.name)
    shipped, awaited = baselines.read_baselines(path), manifest.awaited_runs()
    for cell, settings in baselines.by_cell(manifest.settings).items():
        runs = [(n, store.run(s.run_key(seed))) for n, s in enumerate(settings) for seed in s.seeds]
        finished = [(n, run) for n, run in runs if run and is_scored(run, manifest, cell)]
        if cell[1] not in manifest.benchmark.retrained or cell in awaited or finished != runs:
            continue
        shipped[cell] = Baseline(
            dataset=cell[0],
            method=cell[1],
            made_from=baselines.made_from(manifest, manifest.benchmark.version, settings),
            protocol=protocol_of(manifest, settings),
            probe=prober.probe(settings),
            versions=finished[0][1].versions,
            runs=[{"setting": n} | as_shipped(run, manifest, cell) for n, run in finished],
        )
        print("shipped", *cell)
    write(path, shipped)


def renew(benchmark: str) -> None:
    plan = plan_file(sweep_file({"benchmark": benchmark, "retrain": True}))
    manifest, prober, path = plan.manifest, Prober(plan), baselines.results_file(benchmark)
    assert manifest.benchmark
    cells, kept = baselines.by_cell(manifest.settings), {}
    for cell, baseline in baselines.read_baselines(path).items():
        if cell not in cells:
            print("dropped, since it is no longer a baseline:", *cell)
            continue
        made_from = baselines.made_from(manifest, manifest.benchmark.version, cells[cell])
        has_same_protocol = baseline.protocol == protocol_of(manifest, cells[cell])
        if made_from == baseline.made_from or (
            has_same_protocol and agree(prober.probe(cells[cell]), baseline.probe)
        ):
            kept[cell] = baseline.model_copy(update={"made_from": made_from})
        else:
            print("dropped, since it must be trained again:", *cell)
    write(path, kept)


def protocol_of(manifest: Manifest, settings: list[Setting]) -> str:
    """All that a probe cannot see, such as the number of steps."""
    assert manifest.benchmark
    tried = [[setting.options, keyed(setting.train), setting.search_seeds] for setting in settings]
    ranked = [manifest.seeds, manifest.rank_by, manifest.select, list(manifest.scores)]
    return files.digest(manifest.benchmark.version, tried, ranked)


def is_scored(run: Run, manifest: Manifest, cell: Cell) -> bool:
    info = manifest.dataset(cell[0])
    wanted = {key for metric, key in info.score_keys.items() if info.applies(metric)}
    has_scores = wanted <= run.scores.keys() | run.score_errors.keys()
    return run.status == "failed" or (has_scores and run.stopped_at is None)


def as_shipped(run: Run, manifest: Manifest, cell: Cell) -> dict[str, Any]:
    record = run.model_dump(include=KEPT_FIELDS | {"reconstruction"}, exclude_defaults=True)
    for field in baselines.BY_METRIC:
        stored, keys = getattr(run, field), manifest.dataset(cell[0]).score_keys
        if found := {metric: stored[key] for metric, key in keys.items() if key in stored}:
            record[field] = found
    return rounded(record)


def rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [rounded(item) for item in value]
    return float(f"{value:.{DIGITS}g}") if isinstance(value, float) else value


def agree(found: list[float], stored: list[float]) -> bool:
    return len(found) == len(stored) and np.allclose(found, stored, PROBE_TOLERANCE, 1e-6)


def write(path: Path, shipped: dict[Cell, Baseline]) -> None:
    files.write(path, "".join(shipped[cell].model_dump_json() + "\n" for cell in sorted(shipped)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["ship", "renew"])
    parser.add_argument("name", help="a sweep file to ship from, or a benchmark to renew")
    parser.add_argument("--out", type=Path, default=Path("results"))
    given = parser.parse_args()
    if given.action == "ship":
        ship(Path(given.name), given.out)
    else:
        renew(given.name)
