"""A scheduler that computes each rate from the last."""

import torch

from disbench.methods.ae import Autoencoder


class Stepped(Autoencoder):
    def optimizers(self, lr):
        optimizer = torch.optim.Adam(self.parameters(), lr)
        self.decay = torch.optim.lr_scheduler.StepLR(optimizer, 40, 0.5)
        return [optimizer]

    def after_step(self):
        self.decay.step()
