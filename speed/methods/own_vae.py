import torch
from torch import Tensor

from disbench import Method, Step, Terms


class OwnVAE(Method):
    """Beta-VAE as a user would write it. It does not say that it is stackable."""

    beta: float = 1.0

    def build(self) -> None:
        self.encoder = self.setup.encoder(2 * self.setup.latents)
        self.decoder = self.setup.decoder()

    def encode(self, x: Tensor) -> Tensor:
        return self.encoder(x).chunk(2, 1)[0]

    def loss(self, x: Tensor, step: Step) -> Terms:
        mean, log_variance = self.encoder(x).chunk(2, 1)
        z = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        kl = (mean.square() + log_variance.exp() - log_variance - 1).sum(1) / 2
        return {"reconstruction": self.reconstruction(self.decoder(z), x), "kl": self.beta * kl}
