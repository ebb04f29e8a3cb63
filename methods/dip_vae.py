from typing import Literal

import torch
from pydantic import NonNegativeFloat, PositiveFloat

from disbench import Step, Terms
from disbench.methods._vae import Posterior, RegularizedVAE, reconstruction_weight_for


class DIPVAE(RegularizedVAE):
    """The covariance of the means (I) or of the whole posterior (II) is pulled to the identity."""

    title = "DIP-VAE"
    citation = "Kumar, Sattigeri and Balakrishnan 2018"
    stackable = True
    grid = {"variant": ["I", "II"], "strength": [1, 5, 20]}

    variant: Literal["I", "II"] = "I"
    strength: NonNegativeFloat = 5.0  # on the off-diagonal; I weighs the diagonal 10 times more
    reconstruction_weight: PositiveFloat = reconstruction_weight_for("strength")

    def penalty(self, q: Posterior, step: Step) -> Terms:
        centred = q.mean - q.mean.mean(0)
        covariance = centred.T @ centred / len(centred)
        identity = torch.eye(len(covariance), device=covariance.device)
        if self.variant == "II":
            covariance = covariance + identity * q.log_variance.exp().mean(0)
        weights = 1 + 9 * identity if self.variant == "I" else 1
        distance = (weights * (covariance - identity).square()).sum()
        return {"kl": q.kl, "covariance": self.strength * distance}
