from torch import Tensor

from disbench import Method, Step, Terms


class Autoencoder(Method):
    """Reconstruction and nothing else."""

    title = "AE"
    citation = "Hinton and Salakhutdinov 2006"
    stackable = True

    def loss(self, x: Tensor, step: Step) -> Terms:
        return {"reconstruction": self.reconstruction(self.decoder(self.encoder(x)), x)}
