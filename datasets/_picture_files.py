"""Decoding a user's pictures, in any format that Pillow reads."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from disbench import InputError
from disbench.datasets._layout import black_and_white

# Pillow can name these but not decode them alone, or they are other data by the same name.
NOT_PICTURES = {"BUFR", "EPS", "FPX", "GRIB", "HDF5", "IPTC", "MIC", "MPEG", "WMF"}
ORIENTATION = ExifTags.Base.Orientation  # from 5 on, the picture lies on its side
Source = Path | bytes


@cache
def picture_suffixes() -> frozenset[str]:
    formats = Image.registered_extensions()
    return frozenset(s for s, name in formats.items() if name in Image.OPEN.keys() - NOT_PICTURES)


def is_picture(path: Path) -> bool:
    """By its extension, or else by its first bytes, since some data sets use no extension."""
    suffixes = [suffix.lower().rstrip("~") for suffix in path.suffixes]
    if path.suffix.lower() in picture_suffixes():
        return True
    if not picture_suffixes().isdisjoint(suffixes):  # a copy, such as a.png.bak
        return False
    signed = [name for name, (_, sign) in Image.OPEN.items() if sign and name not in NOT_PICTURES]
    try:
        Image.open(path, formats=signed).close()
    except OSError, ValueError:
        return False
    return True


@dataclass(frozen=True)
class Survey:
    height: int  # the greatest
    width: int
    mode: str  # "L" if all are grey, or else "RGB"
    deep_range: tuple[float, float]  # black and white, for pixels of more than 8 bits


def survey(pictures: Sequence[Source]) -> Survey:
    height = width = 0
    modes, extremes = set(), []
    for number, source in enumerate(pictures):
        with _opened(source, number) as picture:
            across, down = picture.size
            if picture.format in ("JPEG", "MPO") and picture.getexif().get(ORIENTATION, 1) > 4:
                across, down = down, across
            height, width = max(height, down), max(width, across)
            modes.add("L" if _is_grey(picture) else "RGB")
            if picture.mode[0] in "IF":
                extremes += [float(extreme(np.asarray(picture))) for extreme in (np.min, np.max)]
    low, high = min(extremes, default=0), max(extremes, default=1)
    fills_16_bits = low >= 0 and 2**12 < high < 2**16
    scale = (0, 2**16 - 1) if fills_16_bits else black_and_white(low, high)
    return Survey(height, width, "L" if modes == {"L"} else "RGB", scale)


def _is_grey(picture: Image.Image) -> bool:
    if picture.mode != "P":
        return Image.getmodebase(picture.mode) == "L"
    colours = np.reshape(picture.getpalette() or [], (-1, 3))
    return not np.ptp(colours, axis=1).any()


def read_pictures(
    pictures: Sequence[Source], sides: tuple[int, int], found: Survey
) -> Iterator[np.ndarray]:
    for number, source in enumerate(pictures):
        with _opened(source, number) as stored:
            picture = ImageOps.exif_transpose(stored)
            if picture.mode[0] in "IF":  # Pillow would clip these to 8 bits, not scale them
                black, white = found.deep_range
                scaled = (np.asarray(picture, float) - black) * (255 / (white - black))
                picture = Image.fromarray(scaled.round().clip(0, 255).astype(np.uint8))
            if picture.has_transparency_data:
                paper = Image.new("RGBA", picture.size, "white")
                picture = Image.alpha_composite(paper, picture.convert("RGBA"))
            grows = max(picture.size) < max(sides)
            method = Image.Resampling.BILINEAR if grows else Image.Resampling.BOX
            resized = picture.convert(found.mode).resize(sides[::-1], method)
            yield np.asarray(resized).reshape(1, *sides, -1)


@contextmanager
def _opened(source: Source, number: int) -> Iterator[Image.Image]:
    is_file = isinstance(source, Path)
    try:
        with Image.open(source if isinstance(source, Path) else io.BytesIO(source)) as picture:
            yield picture
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        name = source if is_file else f"in row {number + 1}"
        raise InputError(f"cannot read the picture {name!s}: {error}") from None
