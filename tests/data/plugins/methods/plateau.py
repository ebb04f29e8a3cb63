"""A scheduler that watches the loss."""

import torch

from disbench.methods.ae import Autoencoder


class Plateau(Autoencoder):
    def optimizers(self, lr):
        optimizer = torch.optim.Adam(self.parameters(), lr)
        self.watch = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.8, patience=5)
        return [optimizer]

    def loss(self, x, step):
        terms = super().loss(x, step)
        self.latest = terms["reconstruction"].mean()
        return terms

    def after_step(self):
        self.watch.step(self.latest.item())
