from torch import nn

from disbench import Setup
from disbench.networks.conv import WIDTHS, Conv


class Locatello(Conv):
    """`conv` as disentanglement_lib has it, with 2x2 kernels in the encoder's last two layers."""

    citation = "Locatello et al. 2019, released code"
    stackable = True

    def encoder(self, setup: Setup, outputs: int) -> nn.Module:
        layers = list(super().encoder(setup, outputs).children())
        for position, layer in enumerate(layers):
            if isinstance(layer, nn.Conv2d) and layer.out_channels == WIDTHS[-1]:
                layers[position] = nn.Conv2d(layer.in_channels, layer.out_channels, 2, 2)
        return setup.network_of(*layers)
