"""An optimiser that evaluates the loss itself."""

import torch

from disbench.methods.ae import Autoencoder


class QuasiNewton(Autoencoder):
    def optimizers(self, lr):
        return [torch.optim.LBFGS(self.parameters(), 0.01, max_iter=2, history_size=3)]
