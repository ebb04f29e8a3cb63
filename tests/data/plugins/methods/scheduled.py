"""A torch scheduler."""

import torch

from disbench.methods.ae import Autoencoder


class Scheduled(Autoencoder):
    def optimizers(self, lr):
        optimizer = torch.optim.Adam(self.parameters(), lr)
        self.ramp = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda t: min(1.0, t / 20))
        return [optimizer]

    def loss(self, x, step):
        self.ramp.step()
        return super().loss(x, step)
