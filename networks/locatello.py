from torch import nn

from disbench import Setup
from disbench.networks.conv import WIDTHS, Conv


class Locatello(Conv):
    """`conv` with 2x2 kernels in the encoder's last two layers, and TensorFlow's first weights."""

    citation = "Locatello et al. 2019, released code"
    stackable = True

    def encoder(self, setup: Setup, outputs: int) -> nn.Module:
        layers = list(super().encoder(setup, outputs).children())
        for position, layer in enumerate(layers):
            if isinstance(layer, nn.Conv2d) and layer.out_channels == WIDTHS[-1]:
                layers[position] = nn.Conv2d(layer.in_channels, layer.out_channels, 2, 2)
        return with_glorot_weights(setup.network_of(*layers))

    def decoder(self, setup: Setup) -> nn.Module:
        return with_glorot_weights(super().decoder(setup))


def with_glorot_weights(network: nn.Module) -> nn.Module:
    for name, weight in network.named_parameters():
        if name.endswith("bias"):
            nn.init.zeros_(weight)
        else:
            nn.init.xavier_uniform_(weight)
    return network
