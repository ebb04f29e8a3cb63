"""How a user's array holds its examples, and the scale of its pixels."""

import logging
import math
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from disbench import InputError

Blocks = Callable[[], Iterator[np.ndarray]]
USUAL_CHANNELS = (1, 3, 4)
CLEARLY_SMOOTHER = 0.9
SAMPLED_PICTURES = 256


def examples_axis(
    shape: tuple[int, ...], factor_sides: set[int], picture: list[int] | None, is_matlab: bool
) -> int:
    """0 or -1. `factor_sides` are the lengths that the factors allow for the count of examples."""
    axes = [0, -1]
    if picture and len(shape) == 2:
        axes = [axis for axis in axes if shape[-1 - axis] == math.prod(picture)] or axes
    if fitting := [axis for axis in axes if shape[axis] in factor_sides]:
        if is_matlab and len(fitting) > 1 and shape[0] == shape[-1]:
            raise InputError(
                f"either end of {shape} could count the examples; set `examples` to rows for the "
                "first axis, or to columns for the last"
            )
        return max(fitting, key=lambda axis: shape[axis])
    stacks_pictures_last = is_matlab and len(shape) > 2 and shape[-1] > shape[0]
    return -1 if stacks_pictures_last else axes[0]


def unflattened(path: Path, blocks: Blocks, shape: list[int], order: str, usual: str) -> Blocks:
    """Flat rows as pictures. The wrong order scrambles them, so "auto" takes the smoother one."""

    def pictures(block: np.ndarray, order: str) -> np.ndarray:
        if order == "rows":
            return block.reshape(-1, *shape)
        return np.moveaxis(block.reshape(-1, *shape[::-1]).T, -1, 0)

    def roughness(order: str) -> float:
        sample = pictures(first[:SAMPLED_PICTURES].astype(np.float32), order)
        sides = [axis + 1 for axis, side in enumerate(shape) if side not in USUAL_CHANNELS]
        return float(sum(np.abs(np.diff(sample, axis=axis)).mean() for axis in sides))

    first = next(blocks())
    if first[0].size != math.prod(shape):
        raise InputError(
            f"{path}: `shape: {shape}` needs {math.prod(shape):,} values in each example, "
            f"and they have {first[0].size:,}"
        )
    if order == "auto":
        other = "columns" if usual == "rows" else "rows"
        order = other if roughness(other) < CLEARLY_SMOOTHER * roughness(usual) else usual
    return lambda: (pictures(block, order) for block in blocks())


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


def black_and_white(low: float, high: float) -> tuple[float, float]:
    """The narrowest usual range that holds the values, or else their own."""
    usual = [(0, 1), (-1, 1), (0, 255)]
    # A little slack, for the overshoot of resampling. Faint floats are not on a scale of 255.
    fitting = [(a, b) for a, b in usual if a - 0.01 <= low and b / 16 < high <= b + 0.01]
    return fitting[0] if fitting else (low, high if high > low else low + 1)


def warn_if_flattened(path: Path, blocks: Blocks, low: float, high: float) -> None:
    """A few extreme pixels can leave all the others a handful of grey levels."""
    black, white = black_and_white(low, high)
    darkest, lightest = np.percentile(next(blocks())[:SAMPLED_PICTURES].astype(float), [0.1, 99.9])
    if 0 < lightest - darkest < (white - black) / 16:
        logging.getLogger("disbench").warning(
            "%s: nearly all pixels lie from %g to %g, and a few reach from %g to %g, so the "
            "pictures keep little contrast; clip those few",
            *(path, darkest, lightest, low, high),
        )


def as_pictures(blocks: Blocks, low: float, high: float, first: bool) -> Iterator[np.ndarray]:
    """uint8 (n, H, W, C)."""
    black, white = black_and_white(low, high)
    for block in blocks():
        block = (
            block[..., None] if block.ndim == 3 else np.moveaxis(block, 1, 3) if first else block
        )
        if block.dtype != np.uint8 or (black, white) != (0, 255):
            block = (block.astype(np.float32) - black) * (255 / (white - black))
            block = block.round().clip(0, 255).astype(np.uint8)
        yield block
