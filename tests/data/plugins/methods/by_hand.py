"""A rate that is written into the optimiser."""

import torch

from disbench.methods.ae import Autoencoder


class ByHand(Autoencoder):
    def optimizers(self, lr):
        self.optimizer, self.calls = torch.optim.Adam(self.parameters(), lr), 0
        return [self.optimizer]

    def loss(self, x, step):
        self.calls += 1
        self.optimizer.param_groups[0]["lr"] = 0.1 / (10 + self.calls)
        return super().loss(x, step)
