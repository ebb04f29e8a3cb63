"""Fitting a picture of any size to a network that halves it several times."""

import math

from torch import Tensor, nn

SMALLEST_SIDE = 4  # halving stops once the longer side is this short


class Pyramid:
    """A picture whose sides do not halve evenly is padded with black, and cropped when decoded."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.channels, self.height, self.width = shape
        longer = max(self.height, self.width)
        self.halvings = max(math.ceil(math.log2(longer / SMALLEST_SIDE)), 1)
        scale = 2**self.halvings
        self.rows, self.columns = math.ceil(self.height / scale), math.ceil(self.width / scale)
        self.spare = (0, self.columns * scale - self.width, 0, self.rows * scale - self.height)

    def widths(self, usual: list[int]) -> list[int]:
        """One for each halving. Small pictures leave out the first, and large ones repeat it."""
        return ([usual[0]] * self.halvings + usual)[-self.halvings :]

    def padding(self) -> list[nn.Module]:
        return [nn.ZeroPad2d(self.spare)] if any(self.spare) else []

    def cropping(self) -> list[nn.Module]:
        return [Crop(self.height, self.width)] if any(self.spare) else []


class Crop(nn.Module):
    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        self.height, self.width = height, width

    def forward(self, pictures: Tensor) -> Tensor:
        return pictures[:, :, : self.height, : self.width]
