"""A schedule in a helper object."""

from disbench import Method


class Ramp:
    calls = 0

    def __call__(self):
        self.calls += 1
        return min(1.0, max(0.0, (self.calls - 100) / 50))


class Annealed(Method):
    def build(self):
        super().build()
        self.weight = Ramp()

    def loss(self, x, step):
        z = self.encoder(x)
        return {
            "reconstruction": self.reconstruction(self.decoder(z), x),
            "penalty": self.weight() * z.square().sum(1),
        }
