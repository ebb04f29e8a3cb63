"""Gradient clipping in an optimiser's hook."""

import torch

from disbench.methods.ae import Autoencoder


class Clipped(Autoencoder):
    def optimizers(self, lr):
        def clip(*_):
            torch.nn.utils.clip_grad_norm_(self.parameters(), 0.05)

        optimizer = torch.optim.SGD(self.parameters(), 0.05)
        optimizer.register_step_pre_hook(clip)
        return [optimizer]
