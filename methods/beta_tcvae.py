import math

from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from disbench import Step, Terms
from disbench.methods._vae import Posterior, RegularizedVAE, reconstruction_weight_for


class BetaTCVAE(RegularizedVAE):
    """Beta weighs only the total-correlation part of the KL term."""

    title = r"$\beta$-TCVAE"
    citation = "Chen et al. 2018"
    stackable = True
    grid = {"beta": [1, 2, 4, 6, 8, 10]}

    beta: NonNegativeFloat = 6.0
    reconstruction_weight: PositiveFloat = reconstruction_weight_for("beta")

    def penalty(self, q: Posterior, step: Step) -> Terms:
        return {"kl": q.kl, "total_correlation": (self.beta - 1) * total_correlation(q)}


def log_densities(q: Posterior) -> Tensor:
    """(latent, sample, posterior), without the Gaussian's constant."""
    mean, log_variance = q.mean.T[:, None].contiguous(), q.log_variance.T[:, None].contiguous()
    gaps = q.sample.T[:, :, None].contiguous() - mean
    return gaps.square() * (-0.5 * (-log_variance).exp()) - 0.5 * log_variance


def total_correlation(q: Posterior) -> Tensor:
    """Of the mixture of the batch's posteriors, at each sample."""
    rows, latents = q.mean.shape
    log_density = log_densities(q)
    joint, marginals = log_density.sum(0).logsumexp(1), log_density.logsumexp(2).sum(0)
    return joint - marginals + (latents - 1) * math.log(rows)
