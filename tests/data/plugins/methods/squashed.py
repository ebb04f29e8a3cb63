"""A float that picks a layer."""

from torch import nn

from disbench.methods.ae import Autoencoder


class Squashed(Autoencoder):
    level: float = 0.1

    def build(self):
        super().build()
        self.encoder.append(nn.Tanh() if self.level > 0.2 else nn.Identity())
