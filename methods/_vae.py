"""What the variational autoencoders share."""

from typing import NamedTuple

from pydantic import PositiveFloat
from torch import Tensor

from disbench import Method, Step, Terms, by_data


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


class RegularizedVAE(VAE):
    """A VAE plus a penalty."""

    # These papers fix the KL weight at 1, which empties the code of unit-scale vectors.
    reconstruction_weight: PositiveFloat = by_data(images=1.0, vectors=30.0)

    def penalty(self, q: Posterior, step: Step) -> Terms:
        raise NotImplementedError

    def loss(self, x: Tensor, step: Step) -> Terms:
        q = self.posterior(x, step)
        error = self.reconstruction(self.decoder(q.sample), x)
        return {"reconstruction": self.reconstruction_weight * error, **self.penalty(q, step)}
