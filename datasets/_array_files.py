"""A user's examples in an .npz, .npy or HDF5 file."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from disbench import InputError, in_blocks, npz_blocks, read_hdf5, unknown

Blocks = Callable[[], Iterator[np.ndarray]]
USUAL_CHANNELS = (1, 3, 4)


class ArrayFile:
    def __init__(self, path: Path) -> None:
        self.path, self.kind = path, path.suffix.lower()
        self.keys: list[str] = ["x"] if self.kind == ".npy" else []
        if self.kind == ".npz":
            with np.load(path) as archive:
                self.keys = archive.files
        elif self.kind != ".npy":
            with h5py.File(path) as file:
                file.visit(self.keys.append)

    def key(self, given: str | None, *usual: str) -> str | None:
        if given is not None and given not in self.keys:
            raise InputError(f"{self.path}: {unknown('key', given, self.keys)}")
        return given or next((key for key in usual if key in self.keys), None)

    def open(self, key: str) -> tuple[tuple[int, ...], Blocks]:
        """The shape, and a function that reads the rows from the start."""
        if self.kind == ".npz":
            return npz_blocks(self.path, key)[0], lambda: npz_blocks(self.path, key)[2]
        array = np.load(self.path, "r") if self.kind == ".npy" else read_hdf5(self.path, key)
        return array.shape, lambda: in_blocks(array)

    def table(self, key: str) -> pd.DataFrame:
        array = np.concatenate(list(self.open(key)[1]()))
        if array.ndim > 2:
            raise InputError(f"{self.path}: {key!r} must be (rows, factors), not {array.shape}")
        return pd.DataFrame(array).apply(_decoded)


def _decoded(column: pd.Series) -> Any:
    """An array of text holds its numbers as text too."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    text = column.map(lambda value: value.decode() if isinstance(value, bytes) else value)
    numbers = pd.to_numeric(text, errors="coerce")
    return text if numbers.isna().any() else numbers


def value_range(path: Path, blocks: Blocks) -> tuple[float, float]:
    low, high, rows = np.inf, -np.inf, 0
    for block in blocks():
        if block.dtype.kind not in "buif":
            raise InputError(f"{path}: the examples must be numbers, not {block.dtype}")
        if not np.isfinite(block).all():
            row = np.argwhere(~np.isfinite(block))[0, 0]
            raise InputError(f"{path}: example {rows + row + 1} holds a missing or infinite value")
        low, high, rows = (
            min(low, float(block.min())),
            max(high, float(block.max())),
            rows + len(block),
        )
    return low, high


def channels_first(path: Path, shape: tuple[int, ...], told: str) -> bool:
    if told != "auto" or len(shape) == 3:
        return told == "first" and len(shape) == 4
    _, first, middle, last = shape
    for is_first, is_last in (
        (first in USUAL_CHANNELS, last in USUAL_CHANNELS),
        (middle == last, first == middle),
    ):
        if is_first != is_last:
            return is_first
    raise InputError(
        f"{path}: either end of {shape[1:]} could be the channels; set `channels` to first or last"
    )


def as_pictures(blocks: Blocks, low: float, high: float, first: bool) -> Iterator[np.ndarray]:
    """uint8 (n, H, W, C), from the narrowest usual range that holds the values."""
    usual = [(0, 1), (-1, 1), (0, 255)]
    # A little slack, for the overshoot of resampling. Faint floats are not on a scale of 255.
    fitting = [(a, b) for a, b in usual if a - 0.01 <= low and b / 16 < high <= b + 0.01]
    black, white = fitting[0] if fitting else (low, high if high > low else low + 1)
    for block in blocks():
        block = (
            block[..., None] if block.ndim == 3 else np.moveaxis(block, 1, 3) if first else block
        )
        if block.dtype != np.uint8 or (black, white) != (0, 255):
            block = (block.astype(np.float32) - black) * (255 / (white - black))
            block = block.round().clip(0, 255).astype(np.uint8)
        yield block
