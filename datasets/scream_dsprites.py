from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from disbench import Download, InputError
from disbench.datasets.dsprites import DSprites

PAINTING = Download("https://upload.wikimedia.org/wikipedia/commons/f/f4/The_Scream.jpg", None)
SHRUNK_TO_FIT = (350, 274)  # width and height
SIDE = 64


class ScreamDSprites(DSprites):
    """dSprites as inverted colours on a tinted, random patch of Munch's The Scream."""

    citation = "Locatello et al. 2019"
    downloads = [*DSprites.downloads, PAINTING]

    painting: Path | None = None

    def location(self) -> Path:
        return DSprites(path=self.path).location()

    def files(self) -> list[Path]:
        return [self.location(), self.painting_file()]

    def painting_file(self) -> Path:
        return self.painting or DSprites().location().with_name(PAINTING.name)

    @classmethod
    def read_through(cls, download: Path) -> None:
        shrunk(download)

    def nuisance_count(self, shape: tuple[int, ...]) -> int:
        return 5  # two for the patch's place, and three for its tint

    def with_nuisance(self, x: Tensor, uniform: Tensor) -> Tensor:
        path = self.painting_file()
        patches = patches_of(path, path.stat().st_mtime_ns, x.device)
        # The last row and column of patches are never drawn, as in disentanglement_lib.
        top = (uniform[:, 0] * (patches.shape[0] - 1)).long()
        left = (uniform[:, 1] * (patches.shape[1] - 1)).long()
        patch = torch.nn.functional.adaptive_avg_pool2d(patches[top, left], x.shape[2])
        background = (patch + uniform[:, 2:, None, None]) / 2
        return x * (1 - background) + (1 - x) * background


@cache
def patches_of(path: Path, version: int, device: torch.device) -> Tensor:
    """A (top, left, 3, 64, 64) view of the painting. A new `version` has the file read again."""
    pixels = torch.tensor(shrunk(path), device=device) / 255
    return pixels.unfold(0, SIDE, 1).unfold(1, SIDE, 1)


def shrunk(path: Path) -> np.ndarray:
    try:
        with Image.open(path) as stored:
            stored.thumbnail(SHRUNK_TO_FIT)
            pixels = np.asarray(stored.convert("RGB"))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the painting {path}: {error}") from None
    if min(pixels.shape[:2]) <= SIDE:
        raise InputError(f"the painting {path} is too narrow for patches of {SIDE} pixels")
    return pixels
