"""The figures of docs/validation.md: python studies/validation.py OUT DSPRITES

OUT is the output folder of the studies `curves` and `ima`, and DSPRITES a file of real dSprites.
"""

import sys
from pathlib import Path

import pandas as pd
import torch

import disbench
from disbench.bench.sweep.reading import STUDIES
from disbench.datasets.sprites import Sprites

EPOCH = 11_520  # steps
KL_WEIGHTS = {"warmed_beta_vae": 4, "warmed_beta_tcvae": 1}
METRICS = ["identifiability", "dci", "mig"]


def second_epoch(results: disbench.Results) -> pd.DataFrame:
    curves = results.curves[results.curves["step"] > EPOCH]
    means = curves.groupby("method")[["loss_reconstruction", "loss_kl"]].mean()
    return means.assign(loss_kl=means["loss_kl"] / pd.Series(KL_WEIGHTS))


def transfer(results: disbench.Results, path: str) -> pd.DataFrame:
    """Each model's scores on real pictures, and on the look-alike at the very same factors."""
    real = disbench.dataset("dsprites", path=path)
    pictures, factors = real.scored[:]
    versions = {"dsprites": pictures, "sprites": Sprites().render(factors)}
    kinds, rows = [factor.kind for factor in real.factors], {}
    for method, key in zip(results.runs["method"], results.runs["run"], strict=True):
        model = disbench.load(key, results.out, STUDIES / "validation")
        for name, x in versions.items():
            codes = model.encode(x)
            error = torch.square(model.decode(codes) - x).sum((1, 2, 3)).mean().item()
            rows[method, name] = disbench.score(codes, factors, METRICS, kinds) | {"error": error}
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    out, dsprites = Path(sys.argv[1]), sys.argv[2]
    curves = disbench.open_results(out, "curves")
    print(second_epoch(curves).round(1), transfer(curves, dsprites).round(3).to_string(), sep="\n")
    runs = disbench.open_results(out, "ima").runs
    print(runs.groupby("params")["pearson_mcc"].agg(["mean", "std"]).round(3))
