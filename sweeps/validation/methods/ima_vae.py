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
        self.encoder, self.decoder = self.layers(size, 2 * latents), self.layers(latents, size)

    def layers(self, inputs: int, outputs: int) -> nn.Module:
        hidden = [nn.Linear(inputs, HIDDEN), nn.LeakyReLU(0.2)]
        return self.setup.network_of(*hidden, nn.Linear(HIDDEN, outputs))

    def encode(self, x: Tensor) -> Tensor:
        """A sample and not the mean, since that is what the paper scores."""
        mean, log_variance = self.encoder(x).chunk(2, dim=1)
        return torch.normal(mean, (log_variance / 2).exp()).sigmoid()

    def loss(self, x: Tensor, step: Step) -> Terms:
        mean, log_variance = self.encoder(x).chunk(2, dim=1)
        noise = step.normal(log_variance.shape)
        logits = mean + (log_variance / 2).exp() * noise
        log_gaussian = -(noise.square() + log_variance + math.log(2 * math.pi)) / 2
        log_slope = -nn.functional.softplus(logits) - nn.functional.softplus(-logits)
        error = self.reconstruction(self.decoder(logits.sigmoid()), x)
        return {
            "reconstruction": self.inverse_variance / 2 * error,
            "kl": (log_gaussian - log_slope).sum(1),
        }
