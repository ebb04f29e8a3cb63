"""What a method is told about its task, and where it gets its networks."""

import math
from dataclasses import dataclass
from typing import Any

from torch import nn

from .networks import MixedPrecision, conv_decoder, conv_encoder, mlp


@dataclass(frozen=True)
class Setup:
    shape: tuple[int, ...]  # of one example: (D,) or (C, H, W)
    latents: int
    network: str
    width: int
    depth: int
    bernoulli: bool
    bf16: bool
    steps: int
    seed: int

    @classmethod
    def of(cls, shape: tuple[int, ...], train: dict[str, Any], seed: int, bf16: bool) -> "Setup":
        copied = {key: train[key] for key in ("latents", "network", "width", "depth", "steps")}
        bernoulli = train["likelihood"] == "bernoulli"
        return cls(shape=shape, bernoulli=bernoulli, bf16=bf16, seed=seed, **copied)

    @property
    def images(self) -> bool:
        return len(self.shape) == 3

    @property
    def size(self) -> int:
        """The number of values in one example."""
        return math.prod(self.shape)

    def encoder(self, outputs: int | None = None) -> nn.Sequential:
        outputs = outputs or self.latents
        if self.network == "conv":
            return conv_encoder(self.shape, outputs, self.bf16)
        return nn.Sequential(nn.Flatten(), *mlp(self.size, outputs, self.width, self.depth))

    def network_of(self, *layers: nn.Module) -> nn.Sequential:
        """A method's own layers, initialised and run in the precision of the convolutional pair."""
        return MixedPrecision(*layers, bf16=self.bf16)

    def decoder(self) -> nn.Sequential:
        if self.network == "conv":
            return conv_decoder(self.latents, self.shape, self.bf16)
        layers = mlp(self.latents, self.size, self.width, self.depth)
        return nn.Sequential(*layers, nn.Unflatten(1, self.shape))
