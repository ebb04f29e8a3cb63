"""A counter in a closure, which the codes depend on."""

from disbench.methods.ae import Autoencoder


def cooling():
    temperature = 1.0

    def current(cool=False):
        nonlocal temperature
        temperature *= 0.99 if cool else 1
        return temperature

    return current


class Enclosed(Autoencoder):
    def build(self):
        super().build()
        self.temperature = cooling()

    def encode(self, x):
        return (self.encoder(x) / self.temperature()).tanh()

    def loss(self, x, step):
        self.temperature(cool=True)
        return {"reconstruction": self.reconstruction(self.decoder(self.encode(x)), x)}
