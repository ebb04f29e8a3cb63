"""What the variational autoencoders share."""

from typing import NamedTuple

import torch
from pydantic import PositiveFloat
from torch import Tensor

from disbench import Method, Step, Terms, by_data, by_pixels


class Posterior(NamedTuple):
    mean: Tensor
    log_variance: Tensor
    sample: Tensor

    @classmethod
    def sampled(cls, mean: Tensor, log_variance: Tensor, step: Step) -> Posterior:
        return cls(mean, log_variance, mean + (log_variance / 2).exp() * step.normal(mean.shape))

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

    def sample_posterior(self, x: Tensor) -> Tensor:
        mean, log_variance = self.encoder(x).chunk(2, dim=1)
        return torch.normal(mean, (log_variance / 2).exp())

    def posterior(self, x: Tensor, step: Step) -> Posterior:
        mean, log_variance = self.encoder(x).chunk(2, dim=1)
        return Posterior.sampled(mean, log_variance, step)


def reconstruction_weight_for(strength: str | None) -> float:
    """These papers fix the KL weight at 1, which empties the code of small pictures and of vectors.

    A user who gives the penalty's `strength` gets the paper's objective on pictures of any size.
    """
    images = by_pixels(1.0, inverse=True, unless=[strength]) if strength else 1.0
    return by_data(images=images, vectors=30.0)


class RegularizedVAE(VAE):
    """A VAE plus a penalty."""

    reconstruction_weight: PositiveFloat = reconstruction_weight_for(None)

    def penalty(self, q: Posterior, step: Step) -> Terms:
        raise NotImplementedError

    def loss(self, x: Tensor, step: Step) -> Terms:
        q = self.posterior(x, step)
        error = self.reconstruction(self.decoder(q.sample), x)
        return {"reconstruction": self.reconstruction_weight * error, **self.penalty(q, step)}
