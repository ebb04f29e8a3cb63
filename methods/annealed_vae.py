from pydantic import NonNegativeFloat, PositiveFloat

from disbench import Step, Terms, by_data, by_pixels
from disbench.methods._vae import Posterior, RegularizedVAE


class AnnealedVAE(RegularizedVAE):
    """The KL term is held at a capacity that rises during training."""

    title = "AnnealedVAE"
    citation = "Burgess et al. 2018"
    stackable = True
    grid = {"capacity": by_data(images=[5, 10, 25, 50, 75, 100], vectors=[2, 3, 4, 6, 9, 12])}

    capacity: NonNegativeFloat = by_data(images=10.0, vectors=6.0)  # nats
    gamma: NonNegativeFloat = by_data(images=by_pixels(1000.0), vectors=30.0)
    ramp: PositiveFloat = 1 / 3  # the share of the steps over which the capacity rises

    def penalty(self, q: Posterior, step: Step) -> Terms:
        capacity = self.capacity * (step.progress / self.ramp).clamp(max=1)
        return {"capacity": self.gamma * (q.kl.mean() - capacity).abs()}
