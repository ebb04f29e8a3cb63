from dataclasses import replace

import torch
from pydantic import PositiveFloat
from torch import Tensor

from disbench import Labels, Step, Terms, by_data, by_pixels, mlp
from disbench.methods._vae import VAE, Posterior


class IVAE(VAE):
    """A VAE whose prior has variances that depend on the example's label."""

    title = "iVAE"
    citation = "Khemakhem et al. 2020"
    stackable = True
    sees = Labels()
    grid = {
        "reconstruction_weight": by_data(
            images=by_pixels([0.25, 1, 4], inverse=True), vectors=[15, 50, 150, 500]
        )
    }

    # On vectors it is 1 over twice the variance of the decoder's noise.
    reconstruction_weight: PositiveFloat = by_data(
        images=by_pixels(1.0, inverse=True), vectors=50.0
    )
    # As in the paper. Scoring gives no labels, so the code is then a mean over all of them.
    label_in_encoder: bool = False

    def build(self) -> None:
        setup = self.setup
        channels, *sides = setup.shape
        channels += setup.labels if self.label_in_encoder else 0
        self.encoder = replace(setup, shape=(channels, *sides)).encoder(2 * setup.latents)
        self.decoder = setup.decoder()
        self.prior_log_variance = mlp(setup.labels, setup.latents, setup.width, setup.depth)

    def one_hot(self, labels: Tensor) -> Tensor:
        return (labels[:, None] == torch.arange(self.setup.labels, device=labels.device)).float()

    def encoded(self, x: Tensor, label: Tensor) -> tuple[Tensor, ...]:
        if self.label_in_encoder:
            planes = label[:, :, None, None].expand(-1, -1, *x.shape[2:]) if x.ndim == 4 else label
            x = torch.cat([x, planes], dim=1)
        return self.encoder(x).chunk(2, dim=1)

    def encode(self, x: Tensor) -> Tensor:
        labels = torch.eye(self.setup.labels)[: None if self.label_in_encoder else 1]
        return torch.stack([self.encoded(x, one.expand(len(x), -1))[0] for one in labels]).mean(0)

    def random_labels(self, count: int) -> Tensor:
        return self.one_hot(torch.randint(self.setup.labels, (count,)))

    def sample_posterior(self, x: Tensor) -> Tensor:
        mean, log_variance = self.encoded(x, self.random_labels(len(x)))
        return torch.normal(mean, (log_variance / 2).exp())

    def prior(self, count: int) -> Tensor:
        label = self.random_labels(count)
        return (self.prior_log_variance(label).detach() / 2).exp() * super().prior(count)

    def loss(self, x: Tensor, step: Step) -> Terms:
        label = self.one_hot(step.labels)
        mean, log_variance = self.encoded(x, label)
        q, prior = Posterior.sampled(mean, log_variance, step), self.prior_log_variance(label)
        # Dividing both by the prior's spread leaves the divergence as it is.
        scaled = q._replace(mean=mean * (-prior / 2).exp(), log_variance=log_variance - prior)
        error = self.reconstruction(self.decoder(q.sample), x)
        return {"reconstruction": self.reconstruction_weight * error, "kl": scaled.kl}
