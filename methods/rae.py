from typing import Literal

import torch
from pydantic import NonNegativeFloat
from sklearn.mixture import GaussianMixture
from torch import Tensor, nn

from disbench import Method, Step, Terms, by_data, by_pixels

COMPONENTS = 10


class RAE(Method):
    """An autoencoder with a smoothed decoder, and a mixture fitted to its codes afterwards."""

    title = "RAE"
    citation = "Ghosh et al. 2020"
    stackable = True
    grid = {
        "regularizer": ["gradient_penalty", "weight_decay", "spectral_norm"],
        "beta": by_data(images=by_pixels([0.1, 1]), vectors=[0.001, 0.01]),
    }

    regularizer: Literal["gradient_penalty", "weight_decay", "spectral_norm"] = "gradient_penalty"
    beta: NonNegativeFloat = by_data(images=by_pixels(0.1), vectors=0.001)
    strength: NonNegativeFloat = by_data(images=0.01, vectors=0.001)  # unused by spectral_norm

    def build(self) -> None:
        super().build()
        if self.regularizer == "spectral_norm":
            for layer in list(self.decoder.modules()):
                if isinstance(layer, nn.Linear | nn.Conv2d | nn.ConvTranspose2d):
                    dim = int(isinstance(layer, nn.ConvTranspose2d))
                    nn.utils.parametrize.register_parametrization(
                        layer, "weight", SpectralNorm(layer.get_parameter("weight"), dim)
                    )

    def loss(self, x: Tensor, step: Step) -> Terms:
        z = self.encoder(x)
        terms = {"latent": self.beta / 2 * z.square().sum(1)}
        if self.regularizer == "gradient_penalty":
            jacobian = step.jacobian(self.decoder, z, self.jacobian_columns(sampled=1))
            output, p = jacobian.output, self.mean(jacobian.output).flatten(1)[:, None]
            columns = jacobian.columns * (p * (1 - p) if self.setup.bernoulli else 1.0)
            terms["gradient"] = self.strength * jacobian.column_sum(columns.square().sum(2))
        else:
            output = self.decoder(z)
        if self.regularizer == "weight_decay":
            squares = [w.square().sum() for w in self.decoder.parameters() if w.ndim > 1]
            terms["weights"] = self.strength * torch.stack(squares).sum()
        return {"reconstruction": self.reconstruction(output, x), **terms}

    def fit(self, x: Tensor) -> None:
        codes = torch.cat([self.encode(batch) for batch in x.split(256)]).double()
        mixture = GaussianMixture(COMPONENTS, max_iter=2000, random_state=self.setup.seed)
        mixture.fit(codes.numpy())
        for name in ("weights", "means", "covariances"):
            self.register_buffer(f"mixture_{name}", torch.tensor(getattr(mixture, f"{name}_")))

    def prior(self, count: int) -> Tensor:
        component = torch.multinomial(self.get_buffer("mixture_weights"), count, replacement=True)
        means = self.get_buffer("mixture_means")[component]
        covariances = self.get_buffer("mixture_covariances")[component]
        return torch.distributions.MultivariateNormal(means, covariances).sample().float()


class SpectralNorm(nn.Module):
    """One power iteration a step. torch's own uses `out=` arguments, which cannot be stacked."""

    left: Tensor

    def __init__(self, weight: Tensor, dim: int) -> None:
        super().__init__()
        self.dim = dim
        self.register_buffer("left", nn.functional.normalize(torch.randn(weight.shape[dim]), dim=0))

    def forward(self, weight: Tensor) -> Tensor:
        matrix = weight.transpose(0, self.dim).flatten(1)
        right = nn.functional.normalize(self.left @ matrix.detach(), dim=0)
        stretched = matrix @ right
        if self.training:
            self.left.copy_(nn.functional.normalize(stretched.detach(), dim=0))
        return weight / stretched.norm()
