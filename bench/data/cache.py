"""Converting a stored data set, once, to arrays that every worker maps."""

import json
import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from rich.console import Console
from rich.progress import Progress

from ..core import files
from ..core.errors import InputError, WrongReturn, describe
from ..core.factors import Factor
from ..plugins.options import options_of
from ..plugins.origins import Origin
from ..plugins.sources import Plugin
from ..user_files.impostors import refuse_impostor
from .contents import Contents
from .dataset import Dataset, Stored, fitted_sides, resize
from .mapped import map_examples

log = logging.getLogger("disbench")

RESIZED_VALUES = 2**24  # at once, as floats
MOST_SUSPECTS = 10  # files to look into once a conversion has failed


def files_digest(dataset: Stored, name: str) -> str:
    """Names the data set's files: their bytes, and the names of those in its folder."""
    paths = dataset.files()
    for path in paths:
        if not path.is_file():
            is_download = path.is_relative_to(files.home() / "downloads")
            hint = f" Run `disbench download {name}`." if is_download else ""
            problem = "is a folder, not a file" if path.is_dir() else "does not exist"
            raise InputError(f"{path} {problem}.{hint}")
    has_location = dataset.path or dataset.downloads
    return files.content_digest(paths, dataset.location() if has_location else None)


def converted(
    dataset: Stored, plugin: Plugin, origin: Origin, remind: bool
) -> tuple[list[Factor], np.ndarray, np.ndarray]:
    """The factors, their values and the mapped examples.

    With `remind`, the warnings of an earlier conversion are given again.
    """
    own = options_of(type(dataset)).keys() - options_of(Dataset).keys() | {"size"}
    own |= {name for name in ("labels", "groups", "times") if getattr(dataset, name)}
    slot = files.digest({name: getattr(dataset, name) for name in own})
    folder = files.home() / "converted" / f"{plugin.name}-{slot}"
    # The harness applies the other options after the conversion.
    applied_later = {f"option {name}" for name in options_of(Dataset).keys() - own}
    stamp = files.digest({part: v for part, v in origin.items() if part not in applied_later})
    about, values, examples = folder / "about.json", folder / "values.npy", folder / "examples.raw"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / f"{folder.name}.lock"):
        is_current = _is_current(folder, stamp)
        if not is_current:
            for leftover in folder.glob("*"):
                leftover.unlink()
            try:
                _convert(dataset, folder, stamp)
            except Exception as error:
                for path in dataset.files()[:MOST_SUSPECTS]:
                    refuse_impostor(path)
                if isinstance(error, InputError):
                    raise
                reason = describe(error, () if plugin.shipped else plugin.files)
                raise InputError(f"cannot convert {dataset.location()}: {reason}") from error
        saved = json.loads(about.read_text())
        for warning in saved.get("warnings", []) if is_current and remind else []:
            log.warning("%s", warning)
        factors = [Factor(**f | {"labels": tuple(f["labels"])}) for f in saved["factors"]]
        mapped = map_examples(examples, saved["dtype"], tuple(saved["shape"]))
        return factors, np.load(values), mapped


def _is_current(folder: Path, stamp: str) -> bool:
    if not all((folder / name).exists() for name in ("about.json", "values.npy", "examples.raw")):
        return False
    about = json.loads((folder / "about.json").read_text())
    size = math.prod(about["shape"]) * np.dtype(about["dtype"]).itemsize
    return about["stamp"] == stamp and (folder / "examples.raw").stat().st_size == size


def _convert(dataset: Stored, folder: Path, stamp: str) -> None:
    with _noting_warnings() as warnings:
        contents = dataset.read()
    if not isinstance(contents, Contents):
        raise WrongReturn(dataset.read, "disbench.Contents", contents)
    expected, rows, source = len(contents.values), 0, dataset.location()
    if expected == 0:
        raise InputError(f"{source} holds no examples")
    console = Console(stderr=True)
    with (
        files.writing(folder / "examples.raw") as file,
        Progress(console=console, transient=True, disable=not console.is_terminal) as progress,
    ):
        task = progress.add_task("Converting the data", total=expected)
        for block in _blocks(contents, dataset.size or contents.size):
            # Written, not mapped, so that the converted data never counts as this process's memory.
            file.write(np.ascontiguousarray(block).data)
            rows += len(block)
            progress.update(task, completed=rows)
        if rows != expected:
            raise InputError(f"{source} holds {rows} examples but {expected} rows of factors")
    with files.writing(folder / "values.npy") as file:
        np.save(file, contents.values)
    about = {
        "stamp": stamp,
        "warnings": warnings,
        "shape": [rows, *block.shape[1:]],
        "dtype": block.dtype.name,
        "factors": [asdict(factor) for factor in contents.factors],
    }
    files.write(folder / "about.json", json.dumps(about))


@contextmanager
def _noting_warnings() -> Iterator[list[str]]:
    noted: list[str] = []

    def note(record: logging.LogRecord) -> bool:
        noted.append(record.getMessage())
        return True

    log.addFilter(note)
    try:
        yield noted
    finally:
        log.removeFilter(note)


def _blocks(contents: Contents, size: int | None) -> Iterator[np.ndarray]:
    for block in contents.blocks:
        if block.ndim == 2:
            yield block.astype(np.float64)
        elif block.ndim != 4 or block.dtype != np.uint8:
            raise TypeError(f"blocks must be (n, D) or uint8 (n, H, W, C), not {block.shape}")
        elif size is None or block.shape[1:3] == _sides(block, size, contents.keep_aspect):
            yield block
        else:
            rows = max(RESIZED_VALUES // max(block[0].size, size * size * block.shape[3]), 1)
            for start in range(0, len(block), rows):
                pictures = torch.from_numpy(block[start : start + rows].astype(np.float32))
                resized = resize(
                    pictures.permute(0, 3, 1, 2), _sides(block, size, contents.keep_aspect)
                )
                yield resized.permute(0, 2, 3, 1).round().byte().numpy()


def _sides(block: np.ndarray, size: int, keep_aspect: bool) -> tuple[int, int]:
    return fitted_sides(block.shape[1], block.shape[2], size) if keep_aspect else (size, size)
