"""Injective additive-coupling flows, in which only the couplings learn."""

from itertools import pairwise

import torch
from torch import Tensor, nn

CHANNELS = (128, 64, 32, 16, 4)  # from 4x4 pixels up to 64x64
HIDDEN = (256, 128, 64, 32, 16)  # at the released width
RELEASED_WIDTH = 1024


class Fixed(nn.Module):
    """A random isometry, or its transpose, along the features or channels."""

    matrix: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("matrix", nn.init.orthogonal_(torch.empty(inputs, outputs)))

    def forward(self, x: Tensor) -> Tensor:
        # Otherwise each row of pixels could become a small product of its own.
        return (x.movedim(1, -1).contiguous() @ self.matrix).movedim(-1, 1)


class Coupling(nn.Sequential):
    """Adds a function of the first half to the second."""

    def forward(self, input: Tensor) -> Tensor:
        # Sliced and added with channels last, as they are in memory, and gradients likewise.
        whole, half = input.movedim(1, -1), input.shape[1] // 2
        shift = super().forward(whole[..., :half].contiguous().movedim(-1, 1)).movedim(1, -1)
        return (whole + nn.functional.pad(shift, (half, 0))).movedim(-1, 1)


class Stem(nn.Module):
    """From the code to 4x4 maps: an isometry in half of the channels, a coupling in the rest."""

    def __init__(self, latents: int, channels: int, hidden: int) -> None:
        super().__init__()
        self.lift = nn.Sequential(Fixed(latents, 8 * channels), nn.Unflatten(1, (-1, 4, 4)))
        learned = [nn.Linear(latents, 16 * hidden), nn.Unflatten(1, (-1, 4, 4)), nn.ReLU()]
        self.shift = nn.Sequential(*learned, Fixed(hidden, channels // 2))

    def forward(self, w: Tensor) -> Tensor:
        return torch.cat([self.lift(w), self.shift(w)], dim=1)


def dense_flow(latents: int, width: int) -> nn.Sequential:
    half, layers = width // 2, nn.Sequential(Fixed(latents, width))
    for _ in range(3):
        layers.append(Coupling(nn.Linear(half, width), nn.ReLU(), nn.Linear(width, half)))
        layers.append(Fixed(width, width))
    return layers


def picture_flow(latents: int, size: int, width: int) -> nn.Sequential:
    """To (4, size, size). Smaller pictures leave out the first stages."""
    hidden = [max(count * width // RELEASED_WIDTH, 4) for count in HIDDEN]
    stages = list(zip(CHANNELS, hidden, strict=True))[-(size // 4).bit_length() :]
    layers = nn.Sequential(Stem(latents, *stages[0]))
    for (before, hidden_before), (after, hidden_after) in pairwise(stages):
        coupling = Coupling(
            nn.PixelUnshuffle(2),
            Fixed(2 * after, hidden_before),
            nn.ConvTranspose2d(hidden_before, hidden_after, 4, 2, 1),
            nn.ReLU(),
            Fixed(hidden_after, after // 2),
        )
        layers.extend([Fixed(before, 4 * after), nn.PixelShuffle(2), Fixed(after, after), coupling])
    return layers.append(Fixed(4, 4))
