import pickle
import zipfile
from typing import ClassVar

import torch

from disbench import Contents, Factor, InputError, Stored, grid_values


class Faces3D(Stored):
    """3DFaces from basel_face_renders.pth, which only its authors give out."""

    citation = "Paysan et al. 2009; Chen et al. 2018"
    unscored = ("identity",)
    grid: ClassVar[list[Factor]] = [
        Factor("identity", "categorical", 50),
        Factor("azimuth", "ordered", 21),
        Factor("elevation", "ordered", 11),
        Factor("lighting", "ordered", 11),
    ]

    def read(self) -> Contents:
        path, values = self.location(), grid_values(self.grid)
        try:
            faces = torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
        except pickle.UnpicklingError:
            raise InputError(
                f"{path} is not a plain tensor file, and nothing else is loaded"
            ) from None
        if not isinstance(faces, torch.Tensor) or faces.numel() != len(values) * 64 * 64:
            raise InputError(f"{path} is not one tensor of {len(values)} faces of 64x64 pixels")
        parts = faces.reshape(-1, 64, 64, 1).split(1000)
        return Contents(
            self.grid, values, (p.float().round().clamp(0, 255).byte().numpy() for p in parts)
        )
