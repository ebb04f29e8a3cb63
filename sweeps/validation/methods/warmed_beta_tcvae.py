import math

from disbench import Step, Terms
from disbench.methods._vae import Posterior
from disbench.methods.beta_tcvae import BetaTCVAE, log_densities

from ._warm_up import withheld


class WarmedBetaTCVAE(BetaTCVAE):
    """The shipped loss, with the weight of the dimension-wise part of its KL term rising from 0."""

    stackable = True

    def penalty(self, q: Posterior, step: Step) -> Terms:
        marginals = log_densities(q).logsumexp(2) - math.log(len(q.sample))
        dimension_wise = (marginals + q.sample.T.square() / 2).sum(0)
        return super().penalty(q, step) | {"warm_up": -withheld(step) * dimension_wise}
