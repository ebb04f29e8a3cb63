from functools import cache

import torch
from torch import Tensor

from disbench import Factor, Generated, resize
from disbench.datasets._constants import constant
from disbench.datasets._factors import ROOM_FACTORS
from disbench.datasets._room_geometry import surfaces

SKY = (153 / 255, 226 / 255, 249 / 255)


class Rooms(Generated):
    """A rendered look-alike of 3DShapes, with the same factors and grid."""

    citation = "After Burgess and Kim 2018"

    def factors(self) -> list[Factor]:
        return ROOM_FACTORS

    def render(self, values: Tensor) -> Tensor:
        scale, shape, orientation = values[:, 3:].long().unbind(1)
        size = self.size or 64
        layers = _layers(size, values.device)[(shape * 8 + scale) * 15 + orientation]
        sky = constant(SKY, values.device).expand(len(values), 1, 3)
        colours = torch.cat([_colour(values[:, :3] / 10), sky], dim=1)
        return (layers @ colours).clamp_(0, 1).view(-1, size, size, 3).permute(0, 3, 1, 2)


@cache
def _layers(size: int, device: torch.device) -> Tensor:
    """(480, pixels, 4): a picture is linear in its four colours, so each view is cast once."""
    if device.type != "cpu":
        return _layers(size, torch.device("cpu")).to(device)
    scales = torch.linspace(0.75, 1.25, 8, device=device)
    views = torch.cartesian_prod(scales, torch.linspace(-30, 30, 15, device=device))
    cast = [
        resize(surfaces(part[:, 0], shape, part[:, 1]), size)
        for shape in range(4)
        for part in views.split(15)
    ]
    return torch.cat(cast).flatten(2).transpose(1, 2).contiguous()


def _colour(hue: Tensor) -> Tensor:
    """RGB at full saturation and value."""
    sextant = (6 * hue[..., None] + constant((0, 4, 2), hue.device)) % 6
    return ((sextant - 3).abs() - 1).clamp(0, 1)
