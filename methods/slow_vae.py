import math

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from disbench import Neighbours, Step, Terms, by_data, by_pixels
from disbench.methods._vae import VAE


class SlowVAE(VAE):
    """A VAE whose prior expects sparse, Laplace-distributed steps between neighbours."""

    title = "SlowVAE"
    citation = "Klindt et al. 2021"
    stackable = True
    sees = Neighbours()
    grid = {"gamma": by_data(images=by_pixels([1, 3, 10, 30]), vectors=[0.003, 0.01, 0.03, 0.1])}

    beta: NonNegativeFloat = by_data(images=by_pixels(1.0), vectors=0.003)
    gamma: NonNegativeFloat = by_data(images=by_pixels(10.0), vectors=0.03)
    rate: PositiveFloat = 6.0

    def loss(self, x: Tensor, step: Step) -> Terms:
        q = self.posterior(x, step)
        first, second = q.mean.chunk(2)
        change, spread = torch.cat([first - second, second - first]), (q.log_variance / 2).exp()
        entropy = (q.log_variance + math.log(2 * math.pi * math.e)).sum(1) / 2
        # A pair has two cross-entropies and, as in the authors' code, one entropy.
        transition = 2 * self.laplace_cross_entropy(change, spread).sum(1) - entropy
        return {
            "reconstruction": 2 * self.reconstruction(self.decoder(q.sample), x),
            "kl": self.beta * q.kl,
            "transition": self.gamma * transition,
        }

    def laplace_cross_entropy(self, mean: Tensor, spread: Tensor) -> Tensor:
        """Of a Gaussian, under a Laplace distribution about 0."""
        ratio = mean / (spread * math.sqrt(2))
        distance = spread * math.sqrt(2 / math.pi) * (-ratio.square()).exp() + mean * ratio.erf()
        return self.rate * distance - (self.rate / 2 * torch.ones_like(distance)).log()
