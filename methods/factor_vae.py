from itertools import pairwise

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import nn

from disbench import Step, Terms, by_data, frozen
from disbench.methods._vae import Posterior, RegularizedVAE, reconstruction_weight_for


class FactorVAE(RegularizedVAE):
    """A discriminator estimates the total correlation, which is penalised."""

    title = "FactorVAE"
    citation = "Kim and Mnih 2018"
    stackable = True
    grid = {"gamma": by_data(images=[10, 20, 30, 40, 50, 100], vectors=[1, 2, 5, 10, 20, 50])}

    gamma: NonNegativeFloat = by_data(images=20.0, vectors=5.0)
    discriminator_width: PositiveInt = by_data(images=1000, vectors=64)
    discriminator_lr: PositiveFloat = by_data(images=1e-4, vectors=1e-3)
    reconstruction_weight: PositiveFloat = reconstruction_weight_for("gamma")

    def build(self) -> None:
        super().build()
        layers: list[nn.Module] = []
        for before, after in pairwise([self.setup.latents] + [self.discriminator_width] * 6):
            layers += [nn.Linear(before, after), nn.LeakyReLU(0.2)]
        # One logit, for "joint" against "shuffled": the difference of the paper's two.
        self.discriminator = self.setup.network_of(*layers, nn.Linear(self.discriminator_width, 1))

    def optimizers(self, lr: float) -> list[torch.optim.Optimizer]:
        autoencoder = [*self.encoder.parameters(), *self.decoder.parameters()]
        critic = self.discriminator.parameters()
        return [
            torch.optim.Adam(autoencoder, lr, fused=True),
            torch.optim.Adam(critic, self.discriminator_lr, betas=(0.5, 0.9), fused=True),
        ]

    def penalty(self, q: Posterior, step: Step) -> Terms:
        z = q.sample.detach()
        shuffled = z.gather(0, step.uniform(z.shape).argsort(0))
        joint, apart = self.discriminator(torch.cat([z, shuffled])).squeeze(1).chunk(2)
        return {
            "kl": q.kl,
            "total_correlation": self.gamma * frozen(self.discriminator, q.sample).squeeze(1),
            "discriminator": (nn.functional.softplus(-joint) + nn.functional.softplus(apart)) / 2,
        }
