import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from disbench import Pairs, Step, Terms, by_data, by_pixels
from disbench.methods._vae import VAE, Posterior


class AdaGVAE(VAE):
    """The latents in which a pair's posteriors differ least are given their average."""

    title = "Ada-GVAE"
    citation = "Locatello et al. 2020"
    stackable = True
    grid = {
        "beta": by_data(images=by_pixels([1, 2, 4, 6, 8, 16]), vectors=[0.003, 0.01, 0.03, 0.1])
    }

    beta: NonNegativeFloat = by_data(images=by_pixels(1.0), vectors=0.01)
    changed: PositiveInt = 1  # the number of factors in which a pair differs

    @property
    def sees(self) -> Pairs:
        return Pairs(self.changed)

    def average(self, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        """From a pair's (2, B, K) posteriors to the one that they share."""
        return mean.mean(0), variance.mean(0)

    def loss(self, x: Tensor, step: Step) -> Terms:
        mean, log_variance = self.encoder(x).unflatten(0, (2, -1)).chunk(2, dim=2)
        shared = shared_latents(mean.detach(), log_variance.detach())
        shared_mean, shared_variance = self.average(mean, log_variance.exp())
        mean = torch.where(shared, shared_mean, mean).flatten(0, 1)
        log_variance = torch.where(shared, shared_variance.log(), log_variance).flatten(0, 1)
        q = Posterior.sampled(mean, log_variance, step)
        return {
            "reconstruction": self.reconstruction(self.decoder(q.sample), x),
            "kl": self.beta * q.kl,
        }


def shared_latents(mean: Tensor, log_variance: Tensor) -> Tensor:
    """Those whose KL divergence is under the midpoint of the pair's least and greatest."""
    log_ratio = log_variance[0] - log_variance[1]
    shift = (mean[0] - mean[1]).square() * (-log_variance[1]).exp()
    divergence = log_ratio.exp() + shift - 1 - log_ratio
    return divergence < (divergence.amin(1, keepdim=True) + divergence.amax(1, keepdim=True)) / 2
