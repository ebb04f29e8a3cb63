import math
from functools import cache

import torch
from torch import Tensor

from disbench import Factor, Generated
from disbench.datasets._factors import SPRITE_FACTORS

WINDOW = 30  # pixels: every sprite fits in a square this wide
WIDEST = 12.8
STRIPS = 4096


class Sprites(Generated):
    """A rendered look-alike of dSprites, with the same factors and grid."""

    citation = "After Matthey et al. 2017"

    def factors(self) -> list[Factor]:
        return SPRITE_FACTORS

    def render(self, values: Tensor) -> Tensor:
        shape, scale, orientation, x, y = values.T[:, :, None, None]
        scale, angle = 0.5 + 0.1 * scale, orientation * (2 * math.pi / 39)
        centre_x, centre_y = 16 + x * (32 / 31), 16 + y * (32 / 31)
        offsets = torch.arange(WINDOW, device=values.device) - WINDOW // 2
        columns, rows = centre_x.round() + offsets, centre_y.round() + offsets[:, None]
        right, up = (columns + 0.5 - centre_x) / scale, (centre_y - rows - 0.5) / scale
        across = right * angle.cos() + up * angle.sin()
        height = up * angle.cos() - right * angle.sin()
        strip = (across.abs() * (STRIPS / WIDEST)).clamp(max=STRIPS) + shape * (STRIPS + 1)
        bottom, top = _outlines(values.device)
        strips = strip.long()
        inside = (bottom.take(strips) < height) & (height < top.take(strips))
        pixels = (rows.long() * 64 + columns.long()).flatten(1)
        canvas = values.new_zeros(len(values), 64 * 64)
        return canvas.scatter_(1, pixels, inside.flatten(1).to(values.dtype)).view(-1, 1, 64, 64)


@cache
def _outlines(device: torch.device) -> Tensor:
    """The bottom and top of each upright shape at each distance from its axis of symmetry."""
    if device.type != "cpu":  # copied once, since a copy to a GPU waits for all its queued work
        return _outlines(torch.device("cpu")).to(device)
    u = (torch.arange(STRIPS + 1) + 0.5) * (WIDEST / STRIPS)
    square = torch.where(u < 9.6, 9.6, torch.nan)
    ellipse = 7.2 * (1 - (u / WIDEST) ** 2).sqrt()
    t = ((u / 9.6) ** (1 / 3)).asin()
    t = torch.stack([math.pi - t, t])
    heart = 1.44 + 0.662 * (13 * t.cos() - 5 * (2 * t).cos() - 2 * (3 * t).cos() - (4 * t).cos())
    signs = torch.tensor([[-1.0], [1.0]])
    # Beyond a shape's edge the outline is NaN, which compares as outside.
    return torch.cat([signs * square, signs * ellipse, heart], dim=1)
