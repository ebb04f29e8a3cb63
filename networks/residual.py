from itertools import pairwise

import torch
from torch import Tensor, nn

from disbench import Network, Setup
from disbench.networks._pyramid import Pyramid

WIDTHS = [32, 64, 128, 256]  # at 64 pixels, from the picture inwards
BOTTOM, STYLE = 512, 256


class Residual(Network):
    """Two residual blocks at each size. The code steers the decoder's instance norms."""

    citation = "Hsu et al. 2024"
    convolutional = True
    stackable = True
    relative_cost = 100.0

    def encoder(self, setup: Setup, outputs: int) -> nn.Module:
        pyramid = Pyramid(setup.shape)
        layers, channels = pyramid.padding(), pyramid.channels
        for width, below in pairwise([*pyramid.widths(WIDTHS), BOTTOM]):
            # A 2x2 convolution of stride 2 is the paper's space-to-depth with a 1x1 one.
            layers += [Block(channels, width), Block(width, width), nn.Conv2d(width, below, 2, 2)]
            channels = below
        head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), *dense(BOTTOM, BOTTOM)]
        return setup.network_of(nn.Sequential(*layers, *head, nn.Linear(BOTTOM, outputs)))

    def decoder(self, setup: Setup) -> nn.Module:
        pyramid = Pyramid(setup.shape)
        return setup.network_of(StyledDecoder(setup.latents, pyramid), *pyramid.cropping())

    def hidden_layers(self, decoder: nn.Module, z: Tensor) -> list[Tensor]:
        styled = decoder.get_submodule("0")
        assert isinstance(styled, StyledDecoder)
        return styled.hidden(z)


def dense(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Linear(inputs, outputs), nn.LayerNorm(outputs), nn.GELU()]


def normalised(maps: Tensor) -> Tensor:
    """Instance norm, in float32 whatever the precision of the convolutions."""
    centred = maps.float() - maps.float().mean((2, 3), keepdim=True)
    return centred * (centred.square().mean((2, 3), keepdim=True) + 1e-5).rsqrt()


class Block(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(nn.Conv2d(n, width, 3, 1, 1) for n in (inputs, width))
        self.gains = nn.Parameter(torch.ones(2, width, 1, 1))
        self.shifts = nn.Parameter(torch.zeros(2, width, 1, 1))
        self.shortcut = nn.Identity() if inputs == width else nn.Conv2d(inputs, width, 1)

    def forward(self, maps: Tensor) -> Tensor:
        change = maps
        for convolution, gain, shift in zip(
            self.convolutions, self.gains, self.shifts, strict=True
        ):
            change = nn.functional.gelu(gain * normalised(convolution(change)) + shift)
        return self.shortcut(maps) + change


class StyledBlock(nn.Module):
    """A block whose gains and shifts are linear in the style."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(nn.Conv2d(width, width, 3, 1, 1) for _ in range(2))
        self.steering = nn.ModuleList(nn.Linear(STYLE, 2 * width) for _ in range(2))

    def forward(self, maps: Tensor, style: Tensor) -> Tensor:
        change = maps
        for convolution, steering in zip(self.convolutions, self.steering, strict=True):
            gain, shift = steering(style)[:, :, None, None].chunk(2, dim=1)
            change = nn.functional.gelu((1 + gain) * normalised(convolution(change)) + shift)
        return maps + change


class Doubling(nn.Module):
    def __init__(self, width: int, outputs: int) -> None:
        super().__init__()
        self.first, self.second = StyledBlock(width), StyledBlock(width)
        self.up = nn.Sequential(nn.Upsample(scale_factor=2), nn.Conv2d(width, outputs, 3, 1, 1))

    def forward(self, maps: Tensor, style: Tensor) -> Tensor:
        return self.up(self.second(self.first(maps, style), style))


class StyledDecoder(nn.Module):
    """Grows a picture from learned maps, which are the same for every code."""

    def __init__(self, latents: int, pyramid: Pyramid) -> None:
        super().__init__()
        self.start = nn.Parameter(torch.ones(1, BOTTOM, pyramid.rows, pyramid.columns))
        self.style = nn.Sequential(*dense(latents, STYLE), *dense(STYLE, STYLE))
        widths = [BOTTOM, *reversed(pyramid.widths(WIDTHS)[1:])]
        self.doublings = nn.ModuleList(Doubling(*pair) for pair in pairwise(widths))
        self.last = Doubling(widths[-1], pyramid.channels)

    def hidden(self, z: Tensor) -> list[Tensor]:
        """The style, and the maps after each doubling but the last."""
        style, maps = self.style(z), [self.start]
        for doubling in self.doublings:
            maps.append(doubling(maps[-1], style))
        return [style, *maps[1:]]

    def forward(self, z: Tensor) -> Tensor:
        style, *maps = self.hidden(z)
        return self.last(maps[-1] if maps else self.start, style)
