import gzip
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from disbench import Contents, Download, Factor, InputError, Stored

URL = "https://cs.nyu.edu/~ylclab/data/norb-v1.0-small/smallnorb-"
TRAINING, TESTING = "5x46789x9x18x6x2x96x96-training", "5x01235x9x18x6x2x96x96-testing"
SHA256 = {
    f"{TRAINING}-dat": "5ffd6272a07d32695ee1082a26a41a93a37aab8c28da047f8c34ed348d214873",
    f"{TRAINING}-cat": "2784e542c1922060691090952b6cd6278879a216c90f81476f0f00256d42cdaa",
    f"{TRAINING}-info": "de7eb932ebe7a4ee16217fead60660d0eb3d23632c2f4d1c51f88c501c17bf32",
    f"{TESTING}-dat": "cf7104eed3e51174d2f65b66d1e5878b9da233b886f161b0d88f4510ba2c7474",
    f"{TESTING}-cat": "ecaf6d5bb8c3bc5eab9cf0258f6d2198dd474e016e374836fc097f2e5ff509ff",
    f"{TESTING}-info": "16adf314226327ee006d1a44db8cfef52773c06c829951d5653a9f6f310248a2",
}
MAGIC = {"u1": 0x1E3D4C55, "<i4": 0x1E3D4C54}
FACTORS = [
    Factor.named("category", "animal", "human", "plane", "truck", "car"),
    Factor("instance", "categorical", 10),
    Factor("elevation", "ordered", 9),
    Factor("azimuth", "cyclic", 18),
    Factor("lighting", "categorical", 6),
]


class SmallNORB(Stored):
    """smallNORB from a folder of its six files: both splits, the first camera, 64 pixels."""

    citation = "LeCun, Huang and Bottou 2004"
    downloads = [Download(f"{URL}{name}.mat.gz", f"sha256:{sha}") for name, sha in SHA256.items()]
    unscored = ("instance",)

    def read(self) -> Contents:
        files = self.files()
        labels = [
            np.column_stack([matrix(categories, "<i4", ()), matrix(details, "<i4", (4,))])
            for categories, details in zip(files[1::3], files[2::3], strict=True)
        ]
        values = np.concatenate(labels) // [1, 1, 1, 2, 1]  # azimuths are 0, 2, ... 34
        if (values < 0).any() or (values >= [factor.size for factor in FACTORS]).any():
            raise InputError(f"{self.location()} is not smallNORB: its labels lie outside the grid")

        def pictures() -> Iterator[np.ndarray]:
            for path in files[::3]:
                for first_camera, _ in matrix(path, "u1", (2, 96, 96)):
                    # With Lanczos, as disentanglement_lib shrinks them.
                    small = Image.fromarray(first_camera).resize((64, 64), Image.Resampling.LANCZOS)
                    yield np.asarray(small)[None, :, :, None]

        return Contents(FACTORS, values, pictures())


def matrix(path: Path, dtype: str, row_shape: tuple[int, ...]) -> np.ndarray:
    """NORB's own format: a magic number, the number of axes, at least three sizes, the data."""
    try:
        with gzip.open(path) as file:
            magic, axes = np.frombuffer(file.read(8), "<i4")
            if (magic, axes) != (MAGIC[dtype], 1 + len(row_shape)):
                raise ValueError("its header is not the expected one")
            rows = np.frombuffer(file.read(4 * max(axes, 3)), "<i4")[0]
            return np.frombuffer(file.read(), dtype).reshape(rows, *row_shape)
    except (OSError, EOFError, ValueError) as error:
        raise InputError(f"{path} is not a whole smallNORB file: {error}") from None
