"""A fixed random projection as a plain attribute."""

import torch

from disbench import Method


class Projected(Method):
    def build(self):
        super().build()
        self.projection = torch.randn(self.setup.size, self.setup.size)

    def encode(self, x):
        return self.encoder(x @ self.projection)

    def loss(self, x, step):
        return {"reconstruction": self.reconstruction(self.decoder(self.encode(x)), x)}
