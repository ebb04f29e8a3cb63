"""A moving average that is kept in after_step, and gives the codes."""

import copy

from disbench.methods.ae import Autoencoder


class Averaged(Autoencoder):
    def build(self):
        super().build()
        self.average = copy.deepcopy(self.encoder).requires_grad_(False)

    def after_step(self):
        for slow, fast in zip(self.average.parameters(), self.encoder.parameters(), strict=True):
            slow.lerp_(fast, 0.05)

    def encode(self, x):
        return self.average(x)
