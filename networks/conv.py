from itertools import pairwise

from torch import Tensor, nn

from disbench import Network, Setup
from disbench.networks._pyramid import Pyramid

WIDTHS = [32, 32, 64, 64]  # at 64 pixels
DENSE = 256


class Conv(Network):
    """4x4 convolutions of stride 2 and one dense layer each way, with ReLU."""

    citation = "After Locatello et al. 2019"
    convolutional = True
    stackable = True

    def encoder(self, setup: Setup, outputs: int) -> nn.Module:
        pyramid = Pyramid(setup.shape)
        layers = [*pyramid.padding(), ChannelsLast()]
        for before, after in pairwise([pyramid.channels, *pyramid.widths(WIDTHS)]):
            layers += [nn.Conv2d(before, after, 4, 2, 1), nn.ReLU()]
        layers += [Flatten(), nn.Linear(flat_size(pyramid), DENSE), nn.ReLU()]
        return setup.network_of(*layers, nn.Linear(DENSE, outputs))

    def decoder(self, setup: Setup) -> nn.Module:
        pyramid = Pyramid(setup.shape)
        layers = [nn.Linear(setup.latents, DENSE), nn.ReLU(), nn.Linear(DENSE, flat_size(pyramid))]
        layers.append(Unflatten(pyramid.rows, pyramid.columns))
        for before, after in pairwise([*reversed(pyramid.widths(WIDTHS)), pyramid.channels]):
            layers += [nn.ReLU(), nn.ConvTranspose2d(before, after, 4, 2, 1)]
        return setup.network_of(*layers, *pyramid.cropping())


def flat_size(pyramid: Pyramid) -> int:
    return pyramid.rows * pyramid.columns * WIDTHS[-1]


class ChannelsLast(nn.Module):
    """Say through the strides that channels are last, which is ambiguous with only one."""

    def forward(self, pictures: Tensor) -> Tensor:
        _, channels, height, width = pictures.shape
        flat = pictures.permute(0, 2, 3, 1).flatten(1)
        return flat.unflatten(1, (height, width, channels)).permute(0, 3, 1, 2)


class Flatten(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return maps.permute(0, 2, 3, 1).flatten(1)


class Unflatten(nn.Module):
    """(B, H*W*C) to (B, C, H, W) with channels last in memory, where convolutions are fastest."""

    def __init__(self, rows: int, columns: int) -> None:
        super().__init__()
        self.rows, self.columns = rows, columns

    def forward(self, flat: Tensor) -> Tensor:
        return flat.unflatten(1, (self.rows, self.columns, -1)).permute(0, 3, 1, 2)
