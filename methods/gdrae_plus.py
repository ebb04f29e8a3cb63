import math
from dataclasses import replace

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from disbench import Jacobian, Method, Step, Terms, by_data
from disbench.methods._box import overshoot

USUAL_PIXELS = 32 * 32  # errors and lengths are scaled to a picture of this size
BATCH = 256
TINY = 1e-8


class GDRAEPlus(Method):
    """Orthogonal Jacobian columns of small volume, over independent latents that may be angles."""

    title = "GDRAE+"
    citation = "disbench's own, after Pan, Niu and Zhang 2023"
    stackable = True
    grid = {
        "independence": by_data(images=[3, 6, 12], vectors=[0.02, 0.06, 0.1]),
        "volume": by_data(images=[1.5, 3], vectors=[0.003, 0.01]),
    }

    angles: bool = by_data(images=True, vectors=False)  # so that one latent can hold a loop
    volume: NonNegativeFloat = by_data(images=3.0, vectors=0.003)
    ortho: NonNegativeFloat = by_data(images=5.0, vectors=0.03)
    independence: NonNegativeFloat = by_data(images=6.0, vectors=0.06)
    bound: NonNegativeFloat = by_data(images=3.0, vectors=1.0)
    short_length: PositiveFloat = by_data(images=1.0, vectors=0.1)  # below it, a latent is off
    kernel_width: PositiveFloat = by_data(images=1.2, vectors=0.5)
    kernel_start: PositiveFloat = by_data(images=0.3, vectors=1.0)  # as a share of that width
    widening: PositiveFloat = by_data(images=0.4, vectors=0.2)  # a share of the steps
    latent_noise: NonNegativeFloat = 0.05
    points: PositiveInt = 16  # of each batch, for the Jacobian terms

    centre: Tensor
    reach: Tensor

    def build(self) -> None:
        setup = self.setup
        coordinates = 2 * setup.latents if self.angles else setup.latents
        self.encoder = setup.encoder(coordinates)
        self.decoder = replace(setup, latents=coordinates).decoder()
        self.pixel_weight = USUAL_PIXELS / math.prod(setup.shape[1:]) if setup.images else 1.0
        # The middle of each latent's range, and half its length.
        self.register_buffer("centre", torch.zeros(setup.latents))
        self.register_buffer("reach", torch.ones(setup.latents))

    def loss(self, x: Tensor, step: Step) -> Terms:
        raw = self.encoder(x)
        noisy = raw + self.latent_noise * step.normal(raw.shape)
        placed = noisy / radii(noisy).repeat(1, 2) if self.angles else noisy
        z = self.coded(noisy.detach()[: self.points])
        jacobian = step.jacobian(self.decode, z, self.jacobian_columns(sampled=3))
        gram = jacobian.columns @ jacobian.columns.mT * (self.pixel_weight / self.short_length**2)
        outside = (radii(raw) - 1).square().sum(1) if self.angles else overshoot(raw)
        by_latent = placed.unflatten(1, (-1, self.setup.latents))
        # Narrow kernels keep a factor from spreading over several latents while the axes form.
        # They also make each latent costly, so they widen to let the smaller factors in.
        widened = (step.progress / self.widening).clamp(max=1)
        width = self.kernel_width * (self.kernel_start + (1 - self.kernel_start) * widened)
        return {
            "reconstruction": self.pixel_weight * self.reconstruction(self.decoder(placed), x),
            "bound": self.bound * outside,
            "volume": self.volume * log_volume(jacobian, gram).mean(),
            "ortho": self.ortho * non_orthogonality(jacobian, gram).mean(),
            "independence": self.independence * total_correlation(by_latent / width),
        }

    def fit(self, x: Tensor) -> None:
        ordered = torch.cat([self.encode(batch) for batch in x.split(BATCH)]).sort(0).values
        if self.angles:
            # The circle is cut where it holds no codes for longest.
            following = torch.cat([ordered[1:], ordered[:1] + 2 * math.pi])
            gap, place = (following - ordered).max(0, keepdim=True)
            low = following.gather(0, place)[0]
            high = low + 2 * math.pi - gap[0]
        else:
            low, high = ordered[0], ordered[-1]
        self.centre += (low + high) / 2
        self.reach.copy_((high - low) / 2)

    def coded(self, raw: Tensor) -> Tensor:
        if not self.angles:
            return raw - self.centre
        across, up = raw.chunk(2, dim=1)
        return (torch.atan2(up, across) - self.centre + math.pi) % (2 * math.pi) - math.pi

    def encode(self, x: Tensor) -> Tensor:
        return self.coded(self.encoder(x))

    def decode(self, z: Tensor) -> Tensor:
        z = z + self.centre
        return super().decode(torch.cat([z.cos(), z.sin()], dim=1) if self.angles else z)

    def prior(self, count: int) -> Tensor:
        return self.reach * (2 * torch.rand(count, self.setup.latents) - 1)


def radii(raw: Tensor) -> Tensor:
    """Of each latent's point in the plane."""
    across, up = raw.chunk(2, dim=1)
    return (across.square() + up.square() + TINY).sqrt()


def log_volume(jacobian: Jacobian, gram: Tensor) -> Tensor:
    """It is concave in the lengths, so one long column costs less than several short ones."""
    return jacobian.column_sum(gram.diagonal(dim1=1, dim2=2).log1p() / 2)


def non_orthogonality(jacobian: Jacobian, gram: Tensor) -> Tensor:
    """Squared cosines between columns, which fade to 0 as a column shrinks."""
    lengths = (gram.diagonal(dim1=1, dim2=2) + TINY).sqrt() + 1
    cosines = gram / (lengths[:, :, None] * lengths[:, None])
    return jacobian.gram_sum(cosines.square() * (1 - torch.eye(gram.shape[1], device=gram.device)))


def total_correlation(points: Tensor) -> Tensor:
    """At each row of (B, coordinates, K) points, by Gaussian kernels of unit width."""
    columns = points.permute(1, 2, 0).contiguous()
    exponents = -0.5 * (columns[..., None] - columns[..., None, :]).square().sum(0)
    # Each row's own kernel is 1, so these means cannot underflow.
    return exponents.sum(0).exp().mean(1).log() - exponents.exp().mean(2).log().sum(0)
