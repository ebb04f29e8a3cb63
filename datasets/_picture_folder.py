"""A user's folder of pictures, and matching it with a table of factors."""

import logging
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from disbench import InputError

PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")


def listed(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """Files of these types at any depth, apart from hidden ones and editors' lock files."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and not any(
            part.startswith((".", "~$", "__MACOSX")) for part in path.relative_to(folder).parts
        )
    )


def match_rows(
    table: pd.DataFrame, pictures: list[Path], folder: Path
) -> tuple[pd.DataFrame, list[Path]]:
    """The table without its column of file names, and each row's file, in the files' order."""
    known: dict[str, list[Path]] = {}
    for path in pictures:
        inside = path.relative_to(folder).as_posix()
        for spelling in {inside, inside.removesuffix(path.suffix), path.name, path.stem}:
            namesakes = known.setdefault(_folded(spelling), [])
            if not namesakes or namesakes[-1] != path:
                namesakes.append(path)

    def find(name: object) -> Path | None:
        parts = PurePosixPath(str(name).strip().replace("\\", "/")).parts
        tails = (known.get(_folded("/".join(parts[start:])), []) for start in range(len(parts)))
        return next((files[0] for files in tails if len(files) == 1), None)

    # An index may hold the names. Row numbers that merely resemble them come last.
    columns = dict(table.items()) | (
        {} if isinstance(table.index, pd.RangeIndex) else {None: table.index}
    )
    found = {name: [find(cell) for cell in column] for name, column in columns.items()}
    name = max(
        found, key=lambda n: (len(set(found[n]) - {None}), columns[n].dtype.kind not in "iuf")
    )
    if len(set(found[name]) - {None}) < len(table) / 2:
        raise InputError(f"no column of the table names the pictures in {folder}")
    files: dict[Path, int] = {}
    for row, (cell, file) in enumerate(zip(columns[name], found[name], strict=True)):
        if file is None or file in files:
            problem = "is listed twice" if file else f"does not name one picture in {folder}"
            raise InputError(f"{cell!r}, in row {row + 1} of the table, {problem}")
        files[file] = row
    if spare := len(pictures) - len(files):
        logging.getLogger("disbench").warning(
            "%d pictures in %s are not in the table and are left out", spare, folder
        )
    table = table if name is None else table.drop(columns=name)
    return table.iloc[[files[file] for file in sorted(files)]], sorted(files)


def survey(pictures: list[Path]) -> tuple[int, str]:
    """The longest side, and "L" if all are grey or else "RGB"."""
    longest, modes = 0, set()
    for path in pictures:
        with _opened(path) as picture:
            longest = max(longest, *picture.size)
            modes.add(Image.getmodebase(picture.mode))
    return longest, "L" if modes == {"L"} else "RGB"


def read_pictures(pictures: list[Path], size: int, mode: str) -> Iterator[np.ndarray]:
    for path in pictures:
        with _opened(path) as stored:
            picture = ImageOps.exif_transpose(stored)
            if picture.mode.startswith("I"):  # Pillow would clip 16 bits to 8, not scale them
                picture = Image.fromarray((np.asarray(picture) / 257).round().astype(np.uint8))
            if picture.has_transparency_data:
                white = Image.new("RGBA", picture.size, "white")
                picture = Image.alpha_composite(white, picture.convert("RGBA"))
            method = Image.Resampling.BILINEAR if max(picture.size) < size else Image.Resampling.BOX
            yield np.asarray(picture.convert(mode).resize((size, size), method)).reshape(
                1, size, size, -1
            )


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as picture:
            yield picture
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read the picture {path}: {error}") from None


def _folded(name: str) -> str:
    """Spreadsheets drop leading zeros, and systems differ in case and in how they store accents."""
    return unicodedata.normalize("NFC", name).casefold().lstrip("0") or "0"
