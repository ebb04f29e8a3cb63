from pydantic import NonNegativeFloat
from torch import Tensor

from disbench import Step, Terms, by_data, by_pixels
from disbench.methods._vae import VAE


class BetaVAE(VAE):
    """A VAE whose KL term is weighted by beta. Reconstruction is summed over pixels."""

    title = r"$\beta$-VAE"
    citation = "Higgins et al. 2017, Eq. 4"
    stackable = True
    grid = {
        "beta": by_data(
            images=by_pixels([1, 2, 4, 6, 8, 16]), vectors=[0.003, 0.01, 0.03, 0.1, 0.3, 1]
        )
    }

    beta: NonNegativeFloat = by_data(images=by_pixels(4.0), vectors=0.03)

    def loss(self, x: Tensor, step: Step) -> Terms:
        q = self.posterior(x, step)
        return {
            "reconstruction": self.reconstruction(self.decoder(q.sample), x),
            "kl": self.beta * q.kl,
        }
