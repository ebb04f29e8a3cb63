import math
from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from disbench import Step, Terms, by_data
from disbench.methods._box import BoxAutoencoder

EPSILON = 0.1
PENALISED_LAYERS = 4


class Tripod(BoxAutoencoder):
    """Quantised latents that are independent and that interact little in the decoder."""

    title = "Tripod"
    citation = "Hsu et al. 2024"
    stackable = True
    grid = {"independence": [1e-4, 1e-2], "hessian": [1e-4, 1e-3, 1e-2]}

    levels: Annotated[int, Field(ge=2)] = 12
    independence: NonNegativeFloat = 1e-4
    hessian: NonNegativeFloat = by_data(images=1e-4, vectors=1e-2)
    hessian_examples: PositiveInt = by_data(images=4, vectors=16)  # of each batch
    # The paper's encoder is normalised. The shared one is not, and drives tanh into saturation.
    batch_norm: bool = by_data(images=True, vectors=False)

    def build(self) -> None:
        super().build()
        if self.batch_norm:
            self.encoder = nn.Sequential(
                self.encoder, nn.BatchNorm1d(self.setup.latents, affine=False)
            )

    def optimizers(self, lr: float) -> list[torch.optim.Optimizer]:
        return [torch.optim.Adam([{"params": self.parameters(), "clip": 1.0}], lr, fused=True)]

    def rounded(self, z: Tensor) -> Tensor:
        return ((z + 1) * ((self.levels - 1) / 2)).round() * (2 / (self.levels - 1)) - 1

    def encode(self, x: Tensor) -> Tensor:
        return self.rounded(self.encoder(x).tanh())

    def loss(self, x: Tensor, step: Step) -> Terms:
        smooth = self.encoder(x).tanh()
        z = smooth + (self.rounded(smooth) - smooth).detach()
        spread = (smooth.var(0, correction=0) + 1e-12).sqrt()
        return {
            # The paper's weights go with a mean over pixels.
            "reconstruction": self.reconstruction(self.decoder(z), x) / self.setup.size,
            "independence": self.independence * multiinformation(z / spread),
            "hessian": self.hessian
            * self.interaction(z[: self.hessian_examples], spread, step).mean(),
        }

    def interaction(self, z: Tensor, spread: Tensor, step: Step) -> Tensor:
        """The off-diagonal share of each hidden layer's Hessian, from second differences."""
        directions = torch.cat([step.normal((2, *z.shape)).sign(), step.normal((2, *z.shape))])
        moves = EPSILON * spread * directions
        points, shares = torch.cat([z[None], z + moves, z - moves]).flatten(0, 1), []
        for hidden in self.setup.network.hidden_layers(self.decoder, points)[-PENALISED_LAYERS:]:
            centre, ahead, behind = hidden.unflatten(0, (9, -1)).split([1, 4, 4])
            second = ((ahead + behind - 2 * centre) / EPSILON**2).flatten(2)
            mixed, whole = (second[0::2] - second[1::2]).square().mean(2) / 2
            shares.append(mixed / (whole + 1e-10))
        return torch.stack(shares).sum(0)


def multiinformation(z: Tensor) -> Tensor:
    """Kernel estimates of log q(z) - sum of log q(z_k), for latents of unit spread."""
    rows, latents = z.shape
    bandwidth = (4 / ((latents + 2) * rows)) ** (1 / (latents + 4))
    columns = z.T.contiguous()
    exponents = -0.5 * (columns[:, :, None] - columns[:, None]).square()
    # Each row's own kernel is 1, so these sums cannot underflow.
    joint = (exponents.sum(0) / bandwidth**2).exp().mean(1).log() - latents * math.log(bandwidth)
    return joint - exponents.exp().mean(2).log().sum(0)
