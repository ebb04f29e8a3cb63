import numpy as np

from disbench import Contents, Download, InputError, Stored, in_blocks, read_hdf5
from disbench.datasets._factors import ROOM_FACTORS

SHA256 = "0a0f6ed98baff276a50f3a081a7434d788da63cb135a98189b2a5b5769be1785"
# The file's labels are values, evenly spaced between these.
LOWEST, HIGHEST = np.array([[0, 0, 0, 0.75, 0, -30], [0.9, 0.9, 0.9, 1.25, 3, 30]])


class Shapes3D(Stored):
    """3DShapes from 3dshapes.h5, whole or a subset of its rows."""

    citation = "Burgess and Kim 2018"
    downloads = [
        Download("https://storage.googleapis.com/3d-shapes/3dshapes.h5", f"sha256:{SHA256}")
    ]

    def read(self) -> Contents:
        path = self.location()
        images, labels = read_hdf5(path, "images"), read_hdf5(path, "labels")[:]
        if images.shape[1:] != (64, 64, 3) or images.dtype != np.uint8 or labels.shape[1:] != (6,):
            raise InputError(
                f"{path} is not 3DShapes: images {images.shape}, labels {labels.shape}"
            )
        last = np.array([factor.size for factor in ROOM_FACTORS]) - 1
        positions = (labels - LOWEST) / (HIGHEST - LOWEST) * last
        classes = positions.round().clip(0, last)
        if not np.allclose(positions, classes, atol=1e-3):
            raise InputError(f"{path} is not 3DShapes: its labels lie off the grid")
        return Contents(ROOM_FACTORS, classes.astype(np.int32), in_blocks(images))
