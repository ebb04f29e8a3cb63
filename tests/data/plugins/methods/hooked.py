"""A float that a forward hook captures, and hooks on tensors."""

from disbench.methods.ae import Autoencoder


class Hooked(Autoencoder):
    gain: float = 1.0

    def build(self):
        super().build()
        gain = self.gain
        self.encoder.register_forward_hook(lambda module, inputs, z: gain * z)
        self.decoder[0].weight.register_hook(lambda gradient: gradient.sign())

    def loss(self, x, step):
        z = self.encoder(x)
        z.register_hook(lambda gradient: gradient.clamp(-0.01, 0.01))
        return {"reconstruction": self.reconstruction(self.decoder(z), x)}
