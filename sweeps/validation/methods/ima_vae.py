import math

import torch
from pydantic import PositiveFloat
from torch import Tensor, nn

from disbench import Method, Step, Terms

HIDDEN = 30


class IMAVAE(Method):
    """A VAE with a uniform prior, whose posterior is the sigmoid of a Gaussian."""

    citation = "Reizinger et al. 2022"
    stackable = True

    inverse_variance: PositiveFloat = 1e4  # of the likelihood

    def build(self) -> None:
        size, latents = self.setup.size, self.setup.latents
        self.encoder, self.log_variance = self.layers(size, latents), self.layers(size, latents)
        self.decoder = self.layers(latents, size)

    def layers(self, inputs: int, outputs: int) -> nn.Module:
        hidden = [nn.Linear(inputs, HIDDEN), nn.LeakyReLU(0.2)]
        return self.setup.network_of(*hidden, nn.Linear(HIDDEN, outputs))

    def encode(self, x: Tensor) -> Tensor:
        """A sample and not the mean, since that is what the paper scores."""
        return torch.normal(self.encoder(x), (self.log_variance(x) / 2).exp()).sigmoid()

    def loss(self, x: Tensor, step: Step) -> Terms:
        log_variance = self.log_variance(x)
        noise = step.normal(log_variance.shape)
        logits = self.encoder(x) + (log_variance / 2).exp() * noise
        log_gaussian = -(noise.square() + log_variance + math.log(2 * math.pi)) / 2
        log_slope = -nn.functional.softplus(logits) - nn.functional.softplus(-logits)
        error = self.reconstruction(self.decoder(logits.sigmoid()), x)
        return {
            "reconstruction": self.inverse_variance / 2 * error,
            "kl": (log_gaussian - log_slope).sum(1),
        }
