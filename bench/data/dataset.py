"""The base classes of data sets."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor

from ..core.errors import InputError
from ..core.factors import Factor
from ..core.files import home
from ..plugins.options import Configurable
from .contents import Contents, grid_values

SAMPLED_ROWS = 65_000
LARGEST_GRID = 2**21
Size = Annotated[int, Field(ge=4, le=256)]
Value = float | str


class Dataset(Configurable):
    """The options here narrow or stress any data set; the harness applies them."""

    train: ClassVar[dict[str, Any]] = {}  # defaults of `train` keys that suit this data
    unscored: ClassVar[tuple[str, ...]] = ()  # factors that are scored only if `score` names them

    vary: list[str] | None = None
    fix: dict[str, Value] = {}
    score: list[str] | None = None
    size: Size | None = None
    noise: NonNegativeFloat = 0.0
    correlate: tuple[str, str] | None = None
    correlation_width: PositiveFloat = 0.2
    hold_out: dict[str, Value | tuple[Value, Value]] = {}
    train_on_scored: bool | None = None  # as disentanglement_lib does
    draw_scored: bool | None = None  # with replacement, which it does too
    # Columns of factors that methods may learn from. They are scored only if `score` names them.
    labels: str | None = None
    groups: str | None = None  # two rows of one group make a pair
    times: str | None = None  # consecutive rows, of one group if there are groups, are neighbours
    # How vectors are brought to unit scale. One factor for all columns keeps their geometry.
    standardize: Literal["together", "columns", "centre"] = "together"

    def side_columns(self) -> list[str]:
        """The columns that `labels`, `groups` and `times` name."""
        return list(dict.fromkeys(filter(None, [self.labels, self.groups, self.times])))

    def nuisance_count(self, shape: tuple[int, ...]) -> int:
        """How many random numbers `with_nuisance` needs for each example of this shape."""
        return 0

    def with_nuisance(self, x: Tensor, uniform: Tensor) -> Tensor:
        """The examples with what is random and no factor, from (B, count) numbers in [0, 1)."""
        raise NotImplementedError


class Generated(Dataset):
    """Examples computed from their factors."""

    def factors(self) -> list[Factor]:
        raise NotImplementedError

    def render(self, values: Tensor) -> Tensor:
        """From (B, F) factor values, (B, D) vectors or (B, C, H, W) pictures within [0, 1]."""
        raise NotImplementedError

    def rows(self, rng: np.random.Generator) -> np.ndarray:
        """The (N, F) factor values: the whole grid, or independent uniform draws."""
        factors = self.factors()
        sizes = [factor.size or np.inf for factor in factors]
        if np.prod(sizes, dtype=float) <= LARGEST_GRID:
            return grid_values(factors)
        return np.column_stack(
            [
                rng.integers(f.size, size=SAMPLED_ROWS)
                if f.size
                else rng.uniform(f.low, f.high, SAMPLED_ROWS)
                for f in factors
            ]
        )


@dataclass(frozen=True)
class Download:
    url: str
    checksum: str | None  # "sha256:..." or "md5:..."; None where none is published

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


class Stored(Dataset):
    """Examples read from files. They are converted once to a memory map that workers share."""

    downloads: ClassVar[list[Download]] = []

    path: Path | None = None

    def location(self) -> Path:
        """`path`, or else where `disbench download` puts the data."""
        if self.path:
            return self.path
        if not self.downloads:
            raise InputError("this data set needs a `path`")
        folder = home() / "downloads"
        return folder / self.downloads[0].name if len(self.downloads) == 1 else folder

    def files(self) -> list[Path]:
        """Every file that `read` uses. A change to any of them invalidates stored runs."""
        if len(self.downloads) > 1:
            return [self.location() / download.name for download in self.downloads]
        return [self.location()]

    def read(self) -> Contents:
        raise NotImplementedError

    @classmethod
    def read_through(cls, download: Path) -> None:
        """Raise if a download that has no checksum is damaged."""
        for _ in cls(path=download).read().blocks:
            pass


def fitted_sides(height: int, width: int, longer: int) -> tuple[int, int]:
    """The sides of a picture of the same proportions, whose longer side is this long."""
    ratio = longer / max(height, width)
    return max(round(height * ratio), 1), max(round(width * ratio), 1)


def resize(pictures: Tensor, size: int | tuple[int, int] | None) -> Tensor:
    """(B, C, H, W) pictures to a square or to two sides, shrinking by averages to keep detail."""
    height, width = pictures.shape[2:]
    sides = (size, size) if isinstance(size, int) else size
    if sides is None or (height, width) == sides:
        return pictures
    if max(height, width) < max(sides):
        return torch.nn.functional.interpolate(pictures, sides, mode="bilinear")
    if height == width and sides[0] == sides[1] and height % sides[0] == 0:
        return torch.nn.functional.avg_pool2d(pictures, height // sides[0])
    return torch.nn.functional.adaptive_avg_pool2d(pictures, sides)
