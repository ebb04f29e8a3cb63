from torch import Tensor

from disbench.methods.ada_gvae import AdaGVAE


class AdaMLVAE(AdaGVAE):
    """Ada-GVAE whose shared latents weigh the two posteriors by their precisions."""

    title = "Ada-ML-VAE"
    citation = "Locatello et al. 2020"
    stackable = True

    def average(self, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        precision = variance.reciprocal()
        return (mean * precision).sum(0) / precision.sum(0), 2 / precision.sum(0)
