"""Named arrays in a NumPy, HDF5, MATLAB or torch file. Nothing in them is ever run."""

import math
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from ..core.blocks import BLOCK_BYTES, in_blocks
from ..core.errors import InputError, unknown
from .impostors import reading

HDF5, TORCH = (".h5", ".hdf5", ".hdf"), (".pt", ".pth")
ARRAY_FILES = (".npz", ".npy", ".mat", ".safetensors", *HDF5, *TORCH)
ONLY_KEY = "x"  # of a file that holds one array without a name


class ArrayFile:
    """Its arrays are read only when they are asked for, where the format allows."""

    def __init__(self, path: Path) -> None:
        self.path, self.is_matlab = path, path.suffix.lower() == ".mat"
        with reading(path):
            self._arrays = _arrays_in(path)
        self.keys = list(self._arrays)

    def key(self, given: str | None, *usual: str) -> str | None:
        """The key that was given, whatever its case, or else the first usual one that is there."""
        folded = {key.casefold(): key for key in self.keys}
        if given is None:
            return next((folded[key] for key in usual if key in folded), None)
        if given not in self.keys and given.casefold() not in folded:
            raise InputError(f"{self.path}: {unknown('key', given, self.keys)}")
        return given if given in self.keys else folded[given.casefold()]

    def shape(self, key: str) -> tuple[int, ...]:
        with reading(self.path):
            return npz_blocks(self.path, key)[0] if self._is_zipped else self._arrays[key].shape

    def blocks(self, key: str, axis: int = 0) -> Iterator[np.ndarray]:
        """The examples that lie along the first axis, or along the last one if `axis` is -1."""
        with reading(self.path):
            array = None if self._is_zipped and not axis else self._arrays[key]
            if array is None:
                yield from npz_blocks(self.path, key)[2]
            elif not axis:
                yield from in_blocks(array)
            elif isinstance(array, _Reversed):
                yield from (np.moveaxis(block.T, -1, 0) for block in in_blocks(array.stored))
            else:
                yield from in_blocks(np.moveaxis(array[:], -1, 0))

    def array(self, key: str) -> np.ndarray:
        with reading(self.path):
            return np.asarray(self._arrays[key][:])

    @property
    def _is_zipped(self) -> bool:
        return isinstance(self._arrays, np.lib.npyio.NpzFile)


def as_table(array: np.ndarray) -> pd.DataFrame:
    """An array of text holds its numbers as text too."""

    def decoded(column: pd.Series) -> pd.Series:
        if pd.api.types.is_numeric_dtype(column) or column.dtype.kind == "M":
            return column
        text = column.map(lambda value: value.decode() if isinstance(value, bytes) else value)
        numbers = pd.to_numeric(text, errors="coerce")
        return text if numbers.isna().any() else numbers

    return pd.DataFrame(array).apply(decoded)


def _arrays_in(path: Path) -> Mapping[str, Any]:
    suffix = path.suffix.lower()
    if suffix == ".safetensors":
        from safetensors.numpy import load_file

        return load_file(path)
    if suffix in TORCH:
        import torch

        # Only tensors and plain containers are rebuilt, and anything else is refused.
        return _flattened(torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path)))
    if suffix in (".mat", *HDF5):
        import h5py
        from scipy.io import loadmat

        if suffix == ".mat" and not h5py.is_hdf5(path):
            variables = loadmat(path, simplify_cells=True)
            return _flattened({n: v for n, v in variables.items() if not n.startswith("__")})
        return _in_hdf5(h5py.File(path), is_matlab=suffix == ".mat")
    loaded = np.load(path, "r", allow_pickle=False)
    return {ONLY_KEY: loaded} if isinstance(loaded, np.ndarray) else loaded


def _flattened(value: Any, name: str = "") -> dict[str, np.ndarray]:
    """The arrays within structs, dicts and tuples, under names such as train/x."""
    if hasattr(value, "detach"):
        value = (value.float() if value.is_floating_point() else value).detach().numpy()
    elif hasattr(value, "toarray"):
        value = value.toarray()
    elif isinstance(value, list | tuple) and not all(map(np.isscalar, value)):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return {name or ONLY_KEY: np.atleast_1d(value)}
    parts = (_flattened(item, f"{name}/{key}".lstrip("/")) for key, item in value.items())
    return {key: array for part in parts for key, array in part.items()}


def _in_hdf5(file: Any, is_matlab: bool) -> dict[str, Any]:
    arrays = {}

    def note(name: str, item: Any) -> None:
        if hasattr(item, "shape") and item.shape and not name.startswith("#"):
            arrays[name] = _from_matlab(item) if is_matlab else item

    file.visititems(note)
    return arrays


def _from_matlab(stored: Any) -> Any:
    def texts(characters: Any) -> list[str]:
        return ["".join(map(chr, row)).rstrip() for row in np.atleast_2d(characters[()].T)]

    kind = stored.attrs.get("MATLAB_class")
    if kind == b"char":
        return np.array(texts(stored))
    if kind == b"cell":
        cells = [stored.file[reference] for reference in stored[()].ravel()]
        if all(cell.attrs.get("MATLAB_class") == b"char" for cell in cells):
            return np.array(["".join(texts(cell)) for cell in cells])
    return _Reversed(stored)


class _Reversed:
    """MATLAB stores an array in HDF5 with its axes in reverse."""

    def __init__(self, stored: Any) -> None:
        self.stored, self.shape, self.dtype = stored, stored.shape[::-1], stored.dtype

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self.stored[..., rows].T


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
