"""What a method is told about its task, and where it gets its networks."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import nn

from ..core.errors import WrongReturn
from .layers import MixedPrecision
from .network import Network


@dataclass(frozen=True)
class Setup:
    shape: tuple[int, ...]  # of one example: (D,) or (C, H, W)
    latents: int
    network: Network
    width: int
    depth: int
    bernoulli: bool
    bf16: bool
    steps: int
    seed: int
    labels: int = 0  # how many there are, for a method that sees them
    any_layout: bool = False  # whether pictures may be left with their channels last in memory

    @classmethod
    def of(
        cls,
        shape: tuple[int, ...],
        network: Network,
        train: dict[str, Any],
        seed: int,
        bf16: bool,
        labels: int = 0,
        any_layout: bool = False,
    ) -> Setup:
        copied = {key: train[key] for key in ("latents", "width", "depth", "steps")}
        bernoulli = train["likelihood"] == "bernoulli"
        return cls(
            shape=shape,
            network=network,
            bernoulli=bernoulli,
            bf16=bf16,
            seed=seed,
            labels=labels,
            any_layout=any_layout,
            **copied,
        )

    @property
    def images(self) -> bool:
        return len(self.shape) == 3

    @property
    def size(self) -> int:
        """The number of values in one example."""
        return math.prod(self.shape)

    def encoder(self, outputs: int | None = None) -> nn.Module:
        return _module(self.network.encoder, self, outputs or self.latents)

    def decoder(self) -> nn.Module:
        return _module(self.network.decoder, self)

    def network_of(self, *layers: nn.Module) -> nn.Sequential:
        """Layers that are initialised like the convolutional pair's, and follow `precision`."""
        return MixedPrecision(*layers, bf16=self.bf16, any_layout=self.any_layout)


def _module(make: Callable[..., nn.Module], *arguments: Any) -> nn.Module:
    if not isinstance(module := make(*arguments), nn.Module):
        raise WrongReturn(make, "a torch module", module)
    return module
