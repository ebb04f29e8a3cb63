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
from disbench.methods._vae import Posterior
from disbench.methods.beta_tcvae import log_densities

EPOCH = 11_520  # steps
BATCH, BATCHES, DSPRITES_ROWS = 64, 1000, 737_280
KL_WEIGHTS = {"warmed_beta_vae": 4, "warmed_beta_tcvae": 1, "stratified_beta_tcvae": 1}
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


def pull_on_variances(results: disbench.Results) -> dict[str, float]:
    """The total correlation's slope in the active latents' log variances, under two estimators."""
    key = results.runs.set_index("method")["run"]["warmed_beta_tcvae"]
    encoder = disbench.load(key, results.out, STUDIES / "validation").method.encoder
    mean, log_variance = encoder(disbench.dataset("sprites").scored[:6400][0]).detach().chunk(2, 1)
    # The source gives the batch's first posterior the weight of one row of the whole data set.
    source = torch.full((BATCH,), 1 / (BATCH - 1))
    source[0] = 1 / DSPRITES_ROWS
    slopes = {}
    for name, weights in {"disbench": torch.ones(BATCH), "source": source}.items():
        torch.manual_seed(0)
        shift = torch.zeros(mean.shape[1], requires_grad=True)
        for rows in torch.randint(len(mean), (BATCHES, BATCH)):
            shifted = log_variance[rows] + shift
            sample = mean[rows] + (shifted / 2).exp() * torch.randn_like(shifted)
            densities = log_densities(Posterior(mean[rows], shifted, sample)) + weights.log()
            (densities.sum(0).logsumexp(1) - densities.logsumexp(2).sum(0)).mean().backward()
        slopes[name] = shift.grad[log_variance.mean(0) < -1].sum().item() / BATCHES
    return slopes


if __name__ == "__main__":
    out, dsprites = Path(sys.argv[1]), sys.argv[2]
    curves = disbench.open_results(out, "curves")
    print(second_epoch(curves).round(1), transfer(curves, dsprites).round(3).to_string(), sep="\n")
    print(pull_on_variances(curves))
    runs = disbench.open_results(out, "ima").runs
    print(runs.groupby("params")["pearson_mcc"].agg(["mean", "std"]).round(3))
