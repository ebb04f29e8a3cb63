"""What the four MPI3D files share. They hold no labels: a row's number gives its factors."""

import math
from typing import ClassVar

import numpy as np

from disbench import Contents, Download, Factor, InputError, Stored, grid_values, npz_blocks

NAMES = ("object_color", "object_shape", "object_size", "camera_height", "background_color")
CATEGORICAL = ("object_color", "object_shape", "background_color")
FULL, FOUR_OBJECTS = (6, 6, 2, 3, 3, 40, 40), (4, 4, 2, 3, 3, 40, 40)


def hosted(variant: str) -> list[Download]:
    """No checksum of today's files is published."""
    folder = "https://huggingface.co/datasets/waleedgondal/mpi3d/resolve/main"
    return [Download(f"{folder}/mpi3d_{variant}.npz", None)]


class MPI3D(Stored):
    citation = "Gondal et al. 2019"
    grids: ClassVar[list[tuple[int, ...]]] = [FULL, FOUR_OBJECTS]  # today's files, and older ones

    def read(self) -> Contents:
        path = self.location()
        shape, dtype, blocks = npz_blocks(path, "images")
        sizes = {(math.prod(grid), 64, 64, 3): grid for grid in self.grids}
        if shape not in sizes or dtype != np.uint8:
            expected = " or ".join(map(str, sizes))
            raise InputError(f"{path} holds {dtype} images of shape {shape}, not uint8 {expected}")
        factors = [
            Factor(name, "categorical" if name in CATEGORICAL else "ordered", size)
            for name, size in zip(
                (*NAMES, "horizontal_axis", "vertical_axis"), sizes[shape], strict=True
            )
        ]
        return Contents(factors, grid_values(factors), blocks)
