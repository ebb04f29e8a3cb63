"""Batch norm that only gathers statistics in training."""

from torch import nn

from disbench import Method


class Tracked(Method):
    def build(self):
        super().build()
        self.norm = nn.BatchNorm1d(self.setup.latents, affine=False)

    def encode(self, x):
        return self.norm(self.encoder(x))

    def loss(self, x, step):
        z = self.encoder(x)
        self.norm(z.detach())
        return {"reconstruction": self.reconstruction(self.decoder(z), x)}
