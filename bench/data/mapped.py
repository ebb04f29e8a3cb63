"""Drawing random rows from converted examples on disk."""

import io
import os
import weakref
from pathlib import Path

import numpy as np

LARGEST_PLAIN = 2**29  # bytes


class LargeMap(np.memmap):
    """Rows are read, not faulted in. That is quicker until every page has been touched, and it
    keeps the shared file out of each worker's resident size."""

    file: io.FileIO

    def read(self, rows: np.ndarray) -> np.ndarray:
        taken = np.empty((len(rows), *self.shape[1:]), self.dtype)
        for row, target in zip(rows.tolist(), taken, strict=True):
            self.file.seek(row * target.nbytes)
            self.file.readinto(target)
        return taken

    def read_ahead(self, rows: np.ndarray) -> None:
        """Have the disk fetch the next step's rows during this one, where the system can."""
        if hasattr(os, "posix_fadvise"):
            size = self.strides[0]
            for row in rows.tolist():
                os.posix_fadvise(self.file.fileno(), row * size, size, os.POSIX_FADV_WILLNEED)


def map_examples(path: Path, dtype: str, shape: tuple[int, ...]) -> np.ndarray:
    if path.stat().st_size <= LARGEST_PLAIN:
        return np.asarray(np.memmap(path, dtype, "r", shape=shape))
    # Kept open, so that it stays the mapped file even if the data is converted again.
    file = path.open("rb", buffering=0)
    mapped = LargeMap(file, dtype, "r", shape=shape)
    mapped.file = file
    weakref.finalize(mapped, file.close)
    return mapped


def take_rows(examples: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return examples.read(rows) if isinstance(examples, LargeMap) else examples.take(rows, axis=0)
