"""Reading a large array a little at a time."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

BLOCK_BYTES = 2**26
LARGEST_SLAB_BYTES = 2**29


def in_blocks(array: Any) -> Iterator[np.ndarray]:
    """Consecutive rows of an array or HDF5 data set, in whole chunks so each is unpacked once."""
    row_bytes = math.prod(array.shape[1:]) * array.dtype.itemsize
    rows = max(BLOCK_BYTES // max(row_bytes, 1), 1)
    if chunks := getattr(array, "chunks", None):
        slab = max(rows // chunks[0], 1) * chunks[0]
        rows = min(slab, max(LARGEST_SLAB_BYTES // row_bytes, 1))
    for start in range(0, array.shape[0], rows):
        yield array[start : start + rows]
