"""The table of runs, from a store."""

import numpy as np
import pandas as pd

from ..store.columns import LEADING, TRAILING
from ..store.records import Manifest, Scores, Yardsticks
from ..store.store import Store

# Kept for the report whether or not the sweep lists the metric.
SQUARED_ERROR = "_squared_error"


def runs_table(manifest: Manifest, store: Store) -> pd.DataFrame:
    """One row for each run that has failed, or has finished and been scored."""
    datasets = {info.label: info for info in manifest.datasets}
    rows = []
    for setting in manifest.settings:
        keys, params = datasets[setting.dataset].score_keys, setting.params
        needed = [keys[metric.name] for metric in manifest.metrics if metric.needs != "seeds"]
        for seed in setting.seeds:
            run = store.run(key := setting.run_key(seed))
            if run is None:
                continue
            errors = [run.score_errors[k] for k in keys.values() if k in run.score_errors]
            error = run.error or "; ".join(errors)
            if not error and not all(k in run.scores for k in needed):
                continue
            found = {n: s for k in keys.values() for n, s in run.scores.get(k, {}).items()}
            rows.append(
                (setting.dataset, setting.method, params, seed, "failed" if error else "ok")
                + tuple(found.get(name, np.nan) for name in manifest.scores)
                + (run.seconds, error, run.parameters, run.precision, run.engine, key)
                + (run.reconstruction,)
            )
    table = pd.DataFrame(rows, columns=[*LEADING, *manifest.scores, *TRAILING, SQUARED_ERROR])
    return table.astype(dict.fromkeys([*manifest.scores, SQUARED_ERROR], float))


def yardsticks(manifest: Manifest, store: Store) -> dict[str, Scores]:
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
