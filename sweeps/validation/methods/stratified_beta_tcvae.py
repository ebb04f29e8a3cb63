import torch

from disbench import Step, Terms
from disbench.methods._vae import Posterior
from disbench.methods.beta_tcvae import BetaTCVAE, log_densities

from ._warm_up import withheld

DSPRITES_ROWS = 737_280


class StratifiedBetaTCVAE(BetaTCVAE):
    """The warmed-up loss, with its three parts estimated as the published curve's were."""

    stackable = True

    def penalty(self, q: Posterior, step: Step) -> Terms:
        rows = len(q.sample)
        # The batch's first posterior counts as one row of the whole data set, in every latent.
        is_first = torch.arange(rows, device=q.sample.device) == 0
        log_weights = torch.where(is_first, 1 / DSPRITES_ROWS, 1 / (rows - 1)).log()
        densities = log_densities(q)
        own, weighted = densities.diagonal(dim1=1, dim2=2).sum(0), densities + log_weights
        joint, marginals = weighted.sum(0).logsumexp(1), weighted.logsumexp(2).sum(0)
        dimension_wise = marginals + q.sample.square().sum(1) / 2
        estimate = own - joint + self.beta * (joint - marginals)
        estimate = estimate + (1 - withheld(step)) * dimension_wise
        # The exact KL is no part of this loss. It is a term only so that its curve is kept.
        return {"kl": q.kl.detach(), "estimate": estimate - q.kl.detach()}
