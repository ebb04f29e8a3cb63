from torch import Tensor

from disbench import Step, Terms
from disbench.methods.beta_vae import BetaVAE

from ._warm_up import withheld


class WarmedBetaVAE(BetaVAE):
    """The shipped loss, with the weight of its KL term rising from 0."""

    stackable = True

    def loss(self, x: Tensor, step: Step) -> Terms:
        terms = super().loss(x, step)
        return terms | {"warm_up": -withheld(step) * terms["kl"]}
