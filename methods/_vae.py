"""What the variational autoencoders share."""

from typing import NamedTuple

from torch import Tensor

from disbench import Method, Step


class Posterior(NamedTuple):
    mean: Tensor
    log_variance: Tensor
    sample: Tensor

    @property
    def kl(self) -> Tensor:
        """From the standard normal prior, summed over latents."""
        return (self.mean.square() + self.log_variance.exp() - self.log_variance - 1).sum(1) / 2


class VAE(Method):
    def build(self) -> None:
        self.encoder = self.setup.encoder(2 * self.setup.latents)
        self.decoder = self.setup.decoder()

    def encode(self, x: Tensor) -> Tensor:
        return self.encoder(x).chunk(2, dim=1)[0]

    def posterior(self, x: Tensor, step: Step) -> Posterior:
        mean, log_variance = self.encoder(x).chunk(2, dim=1)
        sample = mean + (log_variance / 2).exp() * step.normal(mean.shape)
        return Posterior(mean, log_variance, sample)
