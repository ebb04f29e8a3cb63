"""The folder that holds runs, checkpoints and resolved sweeps."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import numpy as np
from filelock import FileLock
from pydantic import ValidationError
from safetensors import safe_open

from ..core import files
from ..core.errors import InputError
from .records import FORMAT, Document, Manifest, Run

D = TypeVar("D", bound=Document)
log = logging.getLogger("disbench")
CHECKSUM_BYTES = 32


class Store:
    def __init__(self, out: Path) -> None:
        self.out = out
        self.root = out / "store"
        self.marker = self.root / "format.json"
        found = self.read(self.marker, Document) if self.marker.exists() else None
        if found and found.format > FORMAT:
            raise InputError(f"{self.root} has format {found.format}; upgrade disbench to open it")

    def create(self) -> None:
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            # Two commands may start at once, so the marker's own partial file does not count.
            present = [p.name for p in self.root.iterdir() if p.suffix != files.PARTIAL_SUFFIX]
            if present and not self.marker.exists():
                raise InputError(
                    f"{self.root} holds files that are not disbench's; use another --out"
                )
            self.write(self.marker, Document())
        except OSError as error:
            raise InputError(f"cannot write to {self.out}: {error.strerror}") from None

    def path(self, kind: str, key: str, suffix: str = ".json") -> Path:
        if Path(key).name != key:
            raise InputError(f"{self.root} holds an invalid key, {key!r}")
        return self.root.joinpath(kind, key[:2] if kind == "runs" else "", key + suffix)

    def lock(self, key: str) -> FileLock:
        return FileLock(self.path("locks", key, ".lock"))

    def read(self, path: Path, kind: type[D]) -> D | None:
        """The document, or None if it is absent or damaged."""
        try:
            return kind.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:
            log.warning("%s is damaged and is ignored", path)
            return None

    def write(self, path: Path, document: Document) -> None:
        files.write(path, document.model_dump_json())

    def manifests(self) -> list[Manifest]:
        found = (self.read(path, Manifest) for path in sorted(self.root.glob("sweeps/*.json")))
        return [manifest for manifest in found if manifest]

    def forget(self, name: str) -> None:
        """Drop a sweep, so that its runs no longer count as used."""
        self.path("sweeps", name).unlink()
        for path in self.stacks_paths():
            if path.stem.rpartition(".")[0] == name:
                path.unlink()

    def stacks_paths(self) -> list[Path]:
        """One for each unfinished command, named NAME.SHARD."""
        return sorted(self.root.glob("stacks/*.json"))

    def run(self, key: str) -> Run | None:
        return self.read(self.path("runs", key), Run)

    def intact_run(self, key: str, thorough: bool = False) -> Run | None:
        """The finished run, if its arrays are as written. They are read only if they changed."""
        run, path = self.run(key), self.arrays_path(key)
        if run is None or run.status != "ok":
            return None
        if path.exists():
            if not thorough and _stat(path) == run.arrays_stat:
                return run
            if files.file_digest(path) == run.arrays_sha256:
                return run
        log.warning("%s is damaged or missing", path)
        return None

    def reusable_run(self, key: str) -> Run | None:
        """The intact run, unless a file that it ran beyond those in its key has been edited."""
        run = self.intact_run(key)
        return None if run is None or files.edited_files(run.other_code) else run

    def arrays_path(self, key: str) -> Path:
        return self.path("runs", key, ".safetensors")

    def arrays(self, key: str, *prefixes: str) -> dict[str, np.ndarray]:
        with safe_open(self.arrays_path(key), "np") as file:
            names = [name for name in file.offset_keys() if name.startswith(prefixes)]
            return {name: file.get_tensor(name) for name in names}

    def save_run(self, key: str, run: Run, arrays: bytes | None) -> None:
        """The record is written last, so a run either exists whole or not at all."""
        with self.lock("records"):
            if arrays is not None:
                files.write(self.arrays_path(key), arrays)
                run.arrays_sha256 = hashlib.sha256(arrays).hexdigest()
                run.arrays_stat = _stat(self.arrays_path(key))
            self.write(self.path("runs", key), run)

    @contextmanager
    def editing(self, path: Path, empty: D) -> Iterator[D]:
        """Read, change and write a document without losing another command's changes."""
        with self.lock("records"):
            document = self.read(path, type(empty)) or empty
            yield document
            self.write(path, document)

    def checkpoint(self, key: str) -> bytes | None:
        path = self.path("checkpoints", key, ".bin")
        if not path.exists():
            return None
        content = path.read_bytes()
        if hashlib.sha256(content[CHECKSUM_BYTES:]).digest() != content[:CHECKSUM_BYTES]:
            log.warning("%s is damaged, so its runs start again", path)
            return None
        return content[CHECKSUM_BYTES:]

    def save_checkpoint(self, key: str, state: bytes | None) -> None:
        path = self.path("checkpoints", key, ".bin")
        if state is None:
            path.unlink(missing_ok=True)
        else:
            files.write(path, hashlib.sha256(state).digest() + state)


def _stat(path: Path) -> tuple[int, int]:
    stat = path.stat()
    return stat.st_size, stat.st_mtime_ns
