from pydantic import PositiveFloat
from torch import Tensor

from disbench import Method, Step, Terms, by_data, by_pixels


class GRAE(Method):
    """The deterministic second-order form of beta-VAE, with the column-norm bound."""

    title = "GRAE"
    citation = "Kumar and Poole 2020"
    stackable = True
    grid = {
        "beta": by_data(
            images=by_pixels([1, 2, 4, 6, 8, 16]), vectors=[0.003, 0.01, 0.03, 0.1, 0.3, 1]
        )
    }

    beta: PositiveFloat = by_data(images=by_pixels(4.0), vectors=0.03)

    def loss(self, x: Tensor, step: Step) -> Terms:
        z = self.encoder(x)
        jacobian = step.jacobian(self.decoder, z, self.jacobian_columns(sampled=1))
        # The second derivative of the reconstruction term in the decoder's output.
        p = self.mean(jacobian.output).flatten(1)[:, None]
        curvature = p * (1 - p) if self.setup.bernoulli else 2.0
        norms = (curvature * jacobian.columns.square()).sum(2)
        return {
            "reconstruction": self.reconstruction(jacobian.output, x),
            "latent": self.beta / 2 * z.square().sum(1),
            "jacobian": self.beta / 2 * jacobian.column_sum((norms / self.beta).log1p()),
        }
