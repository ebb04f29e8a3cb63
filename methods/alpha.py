from pydantic import NonNegativeFloat
from torch import Tensor, nn

from disbench import CoordinateMLP, Step, Terms, by_data, by_pixels, mlp
from disbench.methods._box import BoxAutoencoder, overshoot

GUIDED_SHARE = 0.7  # of the steps


class Alpha(BoxAutoencoder):
    """The decoder is a sum, in data space, of one curve per latent."""

    title = r"$\alpha$-model"
    citation = "Pan, Niu and Zhang 2023, Eq. 4"
    stackable = True
    grid = {
        "latent_noise": [0.02, 0.05, 0.1],
        "bound": by_data(images=by_pixels([0.48, 16]), vectors=[0.03, 1]),
    }
    restarts = by_data(images=4, vectors=1)

    latent_noise: NonNegativeFloat = 0.02
    bound: NonNegativeFloat = by_data(images=by_pixels(0.48), vectors=1.0)
    # These two steer past local minima and then fade, so training ends on Eq. 4 alone.
    start_noise: NonNegativeFloat = 0.1
    overlap: NonNegativeFloat = by_data(images=0.5, vectors=0.0)
    additive: bool = True  # False gives a dense decoder of the same size, for comparison

    def build(self) -> None:
        setup = self.setup
        self.encoder = setup.encoder()
        latents, width, depth = setup.latents, setup.width, setup.depth - 1
        self.curves = (
            CoordinateMLP(latents, width, width, depth)
            if self.additive
            else nn.Sequential(
                mlp(latents, latents * width, width, depth), nn.Unflatten(1, (latents, -1))
            )
        )
        self.readout = nn.Linear(latents * width, setup.size)

    def decode(self, z: Tensor) -> Tensor:
        return self.readout(self.features(z).flatten(1)).unflatten(1, self.setup.shape)

    def features(self, z: Tensor) -> Tensor:
        """(B, K, width), each latent's from that latent alone. The readout is linear in them."""
        return nn.functional.silu(self.curves(z))

    def loss(self, x: Tensor, step: Step) -> Terms:
        z = self.encoder(x)
        fading = (1 - step.progress / GUIDED_SHARE).relu()
        noisy = z + (self.latent_noise + self.start_noise * fading) * step.normal(z.shape)
        features = self.features(noisy)
        error = self.readout(features.flatten(1)) - x.flatten(1)
        return {
            "reconstruction": error.square().sum(1),
            "bound": self.bound * overshoot(z),
            "overlap": self.overlap * fading * self.shared_spread(features),
        }

    def shared_spread(self, features: Tensor) -> Tensor:
        """Over pixels and pairs of curves, the product of how far each curve moves the pixel."""
        centred = (features - features.mean(0)).transpose(0, 1)
        covariance = centred.mT @ centred / len(features)
        weights = self.readout.weight.unflatten(1, features.shape[1:]).transpose(0, 1)
        variance = (weights @ covariance * weights).sum(2)
        if self.setup.images:
            variance = variance.unflatten(1, (self.setup.shape[0], -1)).sum(1)
        spread = (variance.relu() + 1e-8).sqrt()
        return (spread.sum(0).square() - spread.square().sum(0)).sum()
