from torch import Tensor

from disbench import Method, Step, Terms


class MyMethod(Method):
    """An autoencoder with noisy codes that are kept small. Make it your own."""

    citation = "Mine"

    # An annotated attribute with a default is a hyperparameter, which a sweep file can set.
    noise: float = 0.1
    shrinkage: float = 0.01

    def loss(self, x: Tensor, step: Step) -> Terms:
        """The sum of these terms' means is minimised, and each gets a curve."""
        z = self.encoder(x)
        output = self.decoder(z + self.noise * step.normal(z.shape))
        return {
            "reconstruction": self.reconstruction(output, x),
            "size": self.shrinkage * z.square().sum(1),
        }
