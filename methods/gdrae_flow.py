from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from disbench import Step, Terms, by_data, by_pixels
from disbench.methods._box import BoxAutoencoder, overshoot
from disbench.methods._flows import dense_flow, picture_flow


class GDRAEFlow(BoxAutoencoder):
    """GDRAE as its authors released it: a flow decoder, a dense predictor and other penalties."""

    title = "GDRAE (flow)"
    citation = "Pan, Niu and Zhang 2023, released code"
    stackable = True
    grid = {"capacity": by_pixels([3, 10, 30]), "spectral": by_pixels([100, 1000])}

    flow_width: Annotated[int, Field(ge=8, multiple_of=2)] = by_data(images=1024, vectors=32)
    reconstruction_weight: NonNegativeFloat = by_data(images=1.0, vectors=1000.0)
    bound: NonNegativeFloat = by_pixels(1000.0)
    spectral: NonNegativeFloat = by_pixels(1000.0)
    entropy: NonNegativeFloat = by_data(images=by_pixels(0.01), vectors=1.0)
    capacity: NonNegativeFloat = by_pixels(10.0)
    s_norm: NonNegativeFloat = by_data(images=by_pixels(0.01), vectors=0.0)
    latent_noise: NonNegativeFloat = by_data(images=0.01, vectors=0.0)
    points: PositiveInt = by_data(images=4, vectors=32)
    # The release holds the flow's input and the sigmoid's slopes constant in the spectral term.
    full_gradient: bool = False

    def build(self) -> None:
        setup, width = self.setup, self.flow_width
        self.encoder = setup.encoder()
        if (
            setup.images
            and setup.shape[0] <= 4
            and setup.shape[1:] in ((16, 16), (32, 32), (64, 64))
        ):
            self.flow = setup.network_of(*picture_flow(setup.latents, setup.shape[1], width))
        else:
            self.flow = dense_flow(
                setup.latents, max(width, 2 * (max(setup.size, setup.latents) // 2 + 1))
            )
        hidden = [nn.Linear(setup.latents, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()]
        self.predictor = nn.Sequential(*hidden, nn.Linear(width, setup.latents))
        self.log_scale = nn.Parameter(torch.zeros(()))

    def output(self, z: Tensor) -> Tensor:
        """The flow's first coordinates are the data; the rest are spare."""
        flat = self.flow(self.log_scale.exp() * z).flatten(1)
        return flat[:, : self.setup.size].unflatten(1, self.setup.shape)

    def decode(self, z: Tensor) -> Tensor:
        return self.mean(self.output(z))

    def loss(self, x: Tensor, step: Step) -> Terms:
        z = self.encoder(x)
        output = self.output(z + self.latent_noise * step.normal(z.shape))
        w = self.log_scale.exp() * step.uniform((self.points, self.setup.latents), -1, 1)
        log_s = self.predictor(w)
        log_s = log_s - log_s.mean(1, keepdim=True)  # the product of s is 1
        columns = self.jacobian(w, step)
        gram = columns @ columns.mT * (-log_s[:, :, None] - log_s[:, None]).exp()
        return {
            "reconstruction": self.reconstruction_weight * self.reconstruction(output, x),
            "bound": self.bound * overshoot(z),
            "spectral": self.spectral * largest_eigenvalue(gram, step).log().square().mean() / 2,
            "entropy": self.entropy * -(log_s.softmax(1) * log_s.log_softmax(1)).sum(1).mean(),
            "capacity": self.capacity * self.log_scale,
            "s_norm": self.s_norm * (2 * log_s).exp().mean(),
        }

    def jacobian(self, w: Tensor, step: Step) -> Tensor:
        """The (B, K, D) columns over all of the flow's outputs, spare ones included."""
        flow = step.jacobian(self.flow, w if self.full_gradient else w.detach())
        if not self.setup.bernoulli:
            return flow.columns
        p = flow.output.sigmoid().flatten(1)[:, None]
        slopes = p * (1 - p)
        return flow.columns * (slopes if self.full_gradient else slopes.detach())


def largest_eigenvalue(gram: Tensor, step: Step) -> Tensor:
    """Five rounds of power iteration, of which only the last product carries a gradient."""
    vector = step.normal((*gram.shape[:2], 1))
    for _ in range(5):
        vector = nn.functional.normalize(gram.detach() @ vector, dim=1, eps=1e-30)
    return (vector * (gram @ vector)).sum((1, 2)).clamp(min=1e-30)
