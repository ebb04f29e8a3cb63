from typing import Literal

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from disbench import CoordinateMLP, Step, Terms, by_data, by_pixels
from disbench.methods._box import BoxAutoencoder, overshoot

EQ7_SHARE = 0.3  # of the steps, when the bound is staged


class GDRAE(BoxAutoencoder):
    """An autoencoder whose decoder has orthogonal Jacobian columns with separable lengths."""

    title = "GDRAE"
    citation = "Pan, Niu and Zhang 2023, Eq. 9"
    stackable = True
    grid = {
        "s_norm": by_data(images=[0.001, 0.01, 0.1], vectors=[0.003, 0.01, 0.03]),
        "ortho": by_data(images=by_pixels([25, 100]), vectors=[0.003, 0.03]),
    }

    reconstruction_weight: NonNegativeFloat = 1.0
    s_norm: NonNegativeFloat = 0.01
    ortho: NonNegativeFloat = by_data(images=by_pixels(100.0), vectors=0.003)
    bound: NonNegativeFloat = by_data(images=by_pixels(1000.0), vectors=1.0)
    bound_form: Literal["staged", "norm", "hinge"] = "staged"  # "norm" is Eq. 7
    latent_noise: NonNegativeFloat = by_data(images=0.01, vectors=0.05)
    points: PositiveInt = by_data(images=16, vectors=32)  # of the box, for the Jacobian terms

    def build(self) -> None:
        super().build()
        self.predictor = CoordinateMLP(self.setup.latents, 1, width=8, depth=1)

    def singular_values(self, z: Tensor) -> Tensor:
        return torch.nn.functional.softplus(self.predictor(z).squeeze(2)) + 1e-4

    def loss(self, x: Tensor, step: Step) -> Terms:
        z = self.encoder(x)
        noisy = z + self.latent_noise * step.normal(z.shape)
        points = step.uniform((self.points, self.setup.latents), -1, 1)
        s = self.singular_values(points)
        return {
            "reconstruction": self.reconstruction_weight
            * self.reconstruction(self.decoder(noisy), x),
            "bound": self.bound * self.outside(z, step),
            "s_norm": self.s_norm * s.square().sum(1).mean(),
            "ortho": self.ortho * self.non_orthogonality(points, s, step).mean(),
        }

    def outside(self, z: Tensor, step: Step) -> Tensor:
        hinge = overshoot(z)
        norm = z.norm(dim=1) * (hinge > 0)
        if self.bound_form == "staged":
            return torch.where(step.progress < EQ7_SHARE, norm, hinge)
        return norm if self.bound_form == "norm" else hinge

    def non_orthogonality(self, points: Tensor, s: Tensor, step: Step) -> Tensor:
        """The squared distance from I of the Gram matrix of Eq. 8's rescaled Jacobian."""
        jacobian = step.jacobian(self.decode, points, self.jacobian_columns(sampled=3))
        lengths = jacobian.select(s)
        gram = jacobian.columns @ jacobian.columns.mT / (lengths[:, :, None] * lengths[:, None])
        return jacobian.gram_sum((gram - torch.eye(gram.shape[1], device=s.device)).square())
