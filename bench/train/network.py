"""The base class of networks."""

# Or `inspect.signature` would look up a name that only type checkers import.
from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from torch import Tensor, nn

if TYPE_CHECKING:
    from .setup import Setup

ACTIVATIONS = (nn.ReLU, nn.LeakyReLU, nn.ELU, nn.GELU, nn.SiLU, nn.Softplus, nn.Tanh)


class Network:
    """The encoder and the decoder that a sweep's methods share."""

    citation: ClassVar[str] = ""
    # Such a network takes pictures, follows `precision`, and trains one model at a time on a CPU.
    convolutional: ClassVar[bool] = False
    # The author's word that its layers keep all their state in tensors. It is not inherited.
    stackable: ClassVar[bool] = False
    relative_cost: ClassVar[float] = 1.0  # of a step, beside the default for such data

    @classmethod
    def says_stackable(cls) -> bool:
        return vars(cls).get("stackable", False)

    def encoder(self, setup: Setup, outputs: int) -> nn.Module:
        """From a batch of examples to (B, outputs)."""
        raise NotImplementedError(f"{type(self).__name__} must define encoder(setup, outputs)")

    def decoder(self, setup: Setup) -> nn.Module:
        """From (B, setup.latents) to a batch of examples, with no final activation."""
        raise NotImplementedError(f"{type(self).__name__} must define decoder(setup)")

    def hidden_layers(self, decoder: nn.Module, z: Tensor) -> list[Tensor]:
        """The decoder's hidden values in float32, in order, for methods that penalise them."""
        layers = list(decoder) if isinstance(decoder, nn.Sequential) else []
        ends = [n for n, layer in enumerate(layers) if isinstance(layer, ACTIVATIONS)]
        if not ends:
            raise TypeError(
                "the decoder is not a Sequential with activations among its layers, so "
                f"{type(self).__name__} must define hidden_layers()"
            )
        values = [z]
        for layer in layers[: ends[-1] + 1]:
            values.append(layer(values[-1]))
        return [values[end + 1] for end in ends]
