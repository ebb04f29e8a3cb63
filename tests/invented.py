"""Tables from invented scores, without training."""

import numpy as np
import pandas as pd
from helpers import plan

from disbench.bench.leaderboard.runs import BY_FACTOR, FAILED_SCORES
from disbench.bench.leaderboard.tables import build_tables

FAILS = float("nan")


def invented(scores, datasets=("sector",), errors=(1,) * 9, titles=None, **keys):
    """A manifest and its tables. `scores` maps a method to a (settings, seeds) array of `mcc`.

    A setting's `reconstruction` is its entry of `errors` times (2 - mcc).
    """
    methods = {
        name: {"use": "beta_vae", "beta": list(range(len(rows)))} for name, rows in scores.items()
    }
    for name, title in (titles or {}).items():
        methods[name]["title"] = title
    sweep = {
        "seeds": len(next(iter(scores.values()))[0]),
        "datasets": datasets,
        "methods": methods,
        "metrics": ["mcc", "reconstruction"],
    }
    manifest, rows = plan(sweep | keys).manifest, []
    for setting in manifest.settings:
        number = int(setting.options["beta"])
        for seed, value in enumerate(scores[setting.method][number]):
            failed = np.isnan(value)
            rows.append(
                dict.fromkeys(manifest.scores, float(value))
                | {
                    "dataset": setting.dataset,
                    "method": setting.method,
                    "params": setting.params,
                    "seed": seed,
                    "status": "failed" if failed else "ok",
                    "error": "it broke" if failed else "",
                    "reconstruction": errors[number] * (2.0 - value),
                    "seconds": 1.0,
                    "parameters": 1,
                    "device": "cpu",
                    "search": False,
                    "shipped": False,
                    FAILED_SCORES: set(manifest.scores) if failed else set(),
                    BY_FACTOR: {},
                }
            )
    return manifest, build_tables(manifest, pd.DataFrame(rows), {})
