import zipfile

import numpy as np

from disbench import Contents, Download, InputError, Stored, in_blocks, npz_blocks, read_hdf5
from disbench.datasets._factors import SPRITE_FACTORS

URL = "https://github.com/deepmind/dsprites-dataset/raw/master/"
SHA256 = "729fa22e884c9c500e1f17415d580746b4c5894fbbb780a1319bbcfa39a745bb"


class DSprites(Stored):
    """dSprites from its .npz or .hdf5 file, whole or a subset of its rows."""

    citation = "Matthey et al. 2017"
    downloads = [
        Download(URL + "dsprites_ndarray_co1sh3sc6or40x32y32_64x64.hdf5", f"sha256:{SHA256}")
    ]

    def read(self) -> Contents:
        path = self.location()
        if path.suffix.lower() == ".npz" or zipfile.is_zipfile(path):
            shape, _, blocks = npz_blocks(path, "imgs")
            classes = np.concatenate(list(npz_blocks(path, "latents_classes")[2]))
        else:
            images = read_hdf5(path, "imgs")
            shape, blocks = images.shape, in_blocks(images)
            classes = read_hdf5(path, "latents/classes")[:]
        if shape[1:] != (64, 64) or classes.shape[1:] not in ((5,), (6,)):
            raise InputError(f"{path} is not dSprites: images {shape}, labels {classes.shape}")
        classes = classes[:, -5:]  # the official file starts with a constant colour
        if (classes < 0).any() or (classes >= [factor.size for factor in SPRITE_FACTORS]).any():
            raise InputError(f"{path} is not dSprites: its labels lie outside the grid")
        pictures = ((block > 0).astype(np.uint8)[..., None] * np.uint8(255) for block in blocks)
        return Contents(SPRITE_FACTORS, classes, pictures)
