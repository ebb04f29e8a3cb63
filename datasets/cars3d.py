import io
import tarfile
from pathlib import PurePosixPath

import numpy as np
from PIL import Image

from disbench import Contents, Download, Factor, InputError, Stored, grid_values

URL = "http://www.scottreed.info/files/nips2015-analogy-data.tar.gz"
VIEWS_SHAPE = (128, 128, 3, 24, 4)


class Cars3D(Stored):
    """Cars3D from the authors' archive, shrunk to 64 pixels as in published studies."""

    citation = "Reed et al. 2015"
    downloads = [Download(URL, "md5:4e866a7919c1beedf53964e6f7a23686")]

    def read(self) -> Contents:
        path, names, cars = self.location(), [], {}
        with tarfile.open(path, "r|*") as archive:
            for member in archive:
                name = PurePosixPath(member.name)
                if name.parent.name == "cars" and (file := archive.extractfile(member)):
                    if name.name == "list.txt":
                        names = file.read().decode().split()
                    elif name.match("car_*.mat"):
                        cars[name.stem] = self.views(file.read())
        if not names or not cars.keys() >= set(names):
            raise InputError(f"{path} lacks data/cars/list.txt or a car that it lists")
        factors = [
            Factor("elevation", "ordered", 4),
            Factor("azimuth", "cyclic", 24),
            Factor("object", "categorical", len(names)),
        ]
        values = np.roll(grid_values([factors[2], *factors[:2]]), -1, axis=1)
        return Contents(factors, values, (cars[name] for name in names))

    def views(self, content: bytes) -> np.ndarray:
        from scipy.io import loadmat

        views = loadmat(io.BytesIO(content), variable_names=["im"])["im"]
        if views.shape != VIEWS_SHAPE:
            raise InputError(
                f"{self.location()} holds a car of shape {views.shape}, not {VIEWS_SHAPE}"
            )
        pictures = views.transpose(4, 3, 0, 1, 2).reshape(-1, 128, 128, 3).astype(np.uint8)
        return np.stack(
            [
                np.asarray(Image.fromarray(p).resize((64, 64), Image.Resampling.LANCZOS))
                for p in pictures
            ]
        )
