"""A counter in the module."""

from disbench.methods.ae import Autoencoder

STEPS_TAKEN = 0


class Tallied(Autoencoder):
    def loss(self, x, step):
        global STEPS_TAKEN
        STEPS_TAKEN += 1
        return super().loss(x, step) | {"late": (STEPS_TAKEN > 120) * self.encoder(x).abs().sum(1)}
