"""The table of runs, from a store."""

from typing import Any

import pandas as pd

from ..store.columns import LEADING, TRAILING
from ..store.records import Manifest, MetricInfo, Run, Scores, Yardsticks
from ..store.store import Store

# Columns for the harness's own use, which are left out of what users see.
SQUARED_ERROR = "_squared_error"  # for the report, whether or not the sweep lists the metric
FAILED_SCORES = "_failed_scores"  # the names of the scores that count as failures
BY_FACTOR = "_by_factor"  # for each score that has them, its values by factor
INTERNAL = [SQUARED_ERROR, FAILED_SCORES, BY_FACTOR]


def runs_table(manifest: Manifest, store: Store) -> pd.DataFrame:
    """One row for each run that has failed, or has finished and been scored."""
    datasets = {info.label: info for info in manifest.datasets}
    stepping = {method.label for method in manifest.methods if method.takes_steps}
    rows, shipped = [], manifest.shipped_runs
    for setting in manifest.settings:
        info, params = datasets[setting.dataset], setting.params
        metrics = {info.score_keys[m.name]: m for m in manifest.metrics if info.applies(m.name)}
        for seed in setting.seeds:
            key = setting.run_key(seed)
            run = shipped.get(key) or store.run(key)
            if run and (scored := _scored(run, metrics)):
                place = {"dataset": setting.dataset, "method": setting.method, "params": params}
                role = {"run": key, "search": seed in setting.search_seeds, "chosen": False}
                has_steps = setting.method in stepping and run.status == "ok"
                scored["step"] = run.step if has_steps else None
                rows.append(place | scored | role | {"shipped": key in shipped})
    table = pd.DataFrame(rows, columns=[*LEADING, *manifest.scores, *TRAILING, *INTERNAL])
    return table.astype(
        dict.fromkeys([*manifest.scores, SQUARED_ERROR], float)
        | dict.fromkeys(["search", "shipped"], bool)
        | {"step": "Int64"}
    )


def _scored(run: Run, metrics: dict[str, MetricInfo]) -> dict[str, Any] | None:
    """A run's columns, or None if it still waits for a score. `metrics` are by score key."""
    scores: Scores = {}
    by_factor: dict[str, list[float]] = {}
    failed: set[str] = set()
    for key, metric in metrics.items():
        if run.status == "failed" or key in run.score_errors:
            failed |= set(metric.scores) - run.scores.get(key, {}).keys()
        elif key not in run.scores and metric.needs != "seeds":
            return None
        scores |= run.scores.get(key, {})
        by_factor |= run.factor_scores.get(key, {})
    errors = [run.score_errors[key] for key in metrics if key in run.score_errors]
    copied = ("seed", "seconds", "parameters", "precision", "engine", "device")
    return {
        **scores,
        **{name: getattr(run, name) for name in copied},
        "status": run.status if run.stopped_at is None else "stopped",
        "error": run.error or "; ".join(errors),
        SQUARED_ERROR: run.reconstruction,
        FAILED_SCORES: failed,
        BY_FACTOR: by_factor,
    }


def stored_yardsticks(manifest: Manifest, store: Store) -> dict[str, Scores]:
    """For each data set, SCORE_ceiling and SCORE_chance."""
    found: dict[str, Scores] = {}
    for info in manifest.datasets:
        stored = store.read(store.path("datasets", info.yardstick_key), Yardsticks) or Yardsticks()
        found[info.label] = {
            f"{name}_{suffix}": value
            for suffix, scores in (("ceiling", stored.ceiling), ("chance", stored.chance))
            for key in info.score_keys.values()
            for name, value in scores.get(key, {}).items()
        }
    return found
