"""A warm-up whose length is a hyperparameter."""

from disbench.methods.ae import Autoencoder


class WarmUp(Autoencoder):
    share: float = 0.01

    def lr_factor(self, progress, schedule):
        return min(1.0, progress / self.share)
