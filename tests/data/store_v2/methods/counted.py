"""A counter in a dict."""

from disbench import Method


class Counted(Method):
    def build(self):
        super().build()
        self.state = {"calls": 0}

    def loss(self, x, step):
        self.state["calls"] += 1
        z = self.encoder(x)
        return {
            "reconstruction": self.reconstruction(self.decoder(z), x),
            "penalty": 0.5 * (self.state["calls"] > 150) * z.square().sum(1),
        }
