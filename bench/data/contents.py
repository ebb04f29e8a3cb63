"""What a stored data set's reader returns, and readers that stream large arrays."""

import math
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..core.errors import InputError, unknown
from ..core.factors import Factor

BLOCK_BYTES = 2**26
LARGEST_SLAB_BYTES = 2**29


@dataclass(frozen=True)
class Contents:
    factors: list[Factor]
    values: np.ndarray  # (N, F)
    blocks: Iterable[np.ndarray]  # the N examples in order: (n, H, W, C) uint8, or (n, D) floats
    size: int | None = None  # to resize pictures to, unless the sweep gives one


def grid_values(factors: list[Factor]) -> np.ndarray:
    """Every combination of the factors' values, the last factor changing fastest."""
    sizes = [factor.size or 1 for factor in factors]
    return np.indices(sizes, dtype=np.int32).reshape(len(sizes), -1).T


def in_blocks(array: Any) -> Iterator[np.ndarray]:
    """Consecutive rows of an array or HDF5 data set, in whole chunks so each is unpacked once."""
    row_bytes = math.prod(array.shape[1:]) * array.dtype.itemsize
    rows = max(BLOCK_BYTES // max(row_bytes, 1), 1)
    if chunks := getattr(array, "chunks", None):
        slab = max(rows // chunks[0], 1) * chunks[0]
        rows = min(slab, max(LARGEST_SLAB_BYTES // row_bytes, 1))
    for start in range(0, array.shape[0], rows):
        yield array[start : start + rows]


def read_hdf5(path: Path, key: str) -> Any:
    """One data set of an HDF5 file, not yet read."""
    import h5py

    file = h5py.File(path, "r")
    if not isinstance(file.get(key), h5py.Dataset):
        raise InputError(f"{path}: {unknown('key', key, file)}")
    return file[key]


def npz_blocks(path: Path, key: str) -> tuple[tuple[int, ...], np.dtype, Iterator[np.ndarray]]:
    """The shape, type and rows of one member of an .npz file, without loading it whole."""
    with zipfile.ZipFile(path) as archive:
        keys = [name.removesuffix(".npy") for name in archive.namelist()]
        if key not in keys:
            raise InputError(f"{path}: {unknown('key', key, keys)}")
        with archive.open(f"{key}.npy") as member:
            shape, column_major, dtype = _header(member)
    if dtype.hasobject:
        raise InputError(f"{path}: {key!r} holds pickled Python objects, which are never loaded")

    def blocks() -> Iterator[np.ndarray]:
        with zipfile.ZipFile(path) as archive, archive.open(f"{key}.npy") as member:
            if column_major:
                yield from in_blocks(np.lib.format.read_array(member))
                return
            _header(member)
            row_bytes = math.prod(shape[1:]) * dtype.itemsize
            while content := member.read(max(BLOCK_BYTES // row_bytes, 1) * row_bytes):
                yield np.frombuffer(content, dtype).reshape(-1, *shape[1:])

    return shape, dtype, blocks()


def _header(member: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    npy = np.lib.format
    first_version = npy.read_magic(member) == (1, 0)
    return (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(member)
