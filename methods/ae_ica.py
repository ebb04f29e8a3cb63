from functools import partial

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from disbench import Method, Step, Terms, by_data
from disbench.methods._linear import independent_axes, unmixing_buffers

BATCH = 256


class AutoencoderICA(Method):
    """An autoencoder under weight decay, whose codes are then unmixed by FastICA."""

    title = "AE + ICA"
    citation = "A baseline, with the FastICA of Hyvärinen 1999"
    stackable = True
    grid = {"weight_decay": [0.01, 0.1, 1]}

    weight_decay: NonNegativeFloat = by_data(images=0.01, vectors=0.1)

    centre: Tensor
    unmixing: Tensor
    mixing: Tensor

    def optimizers(self, lr: float) -> list[torch.optim.Optimizer]:
        weights = self.parameters()
        return [torch.optim.AdamW(weights, lr, weight_decay=self.weight_decay, fused=True)]

    def loss(self, x: Tensor, step: Step) -> Terms:
        return {"reconstruction": self.reconstruction(self.decoder(self.encoder(x)), x)}

    def fit(self, x: Tensor) -> None:
        codes = torch.cat([self.encoder(batch) for batch in x.split(BATCH)]).double().numpy()
        rotation = partial(independent_axes, seed=self.setup.seed)
        for name, buffer in unmixing_buffers(codes, self.setup, rotation).items():
            self.register_buffer(name, buffer)

    def encode(self, x: Tensor) -> Tensor:
        return (self.encoder(x) - self.centre) @ self.unmixing

    def decode(self, z: Tensor) -> Tensor:
        return super().decode(z @ self.mixing + self.centre)
