"""The folder that holds runs, checkpoints and resolved sweeps."""

import hashlib
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock
from pydantic import ValidationError
from safetensors import safe_open

from ..core import files
from ..core.errors import InputError
from .records import FORMAT, Document, Manifest, Marker, Run

log = logging.getLogger("disbench")
CHECKSUM_BYTES = 32
BY_SWEEP_NAME = ("sweeps", "stacks", "written")  # the other kinds are named by their content
OTHER_FOLDERS = re.compile(r"@\w*-[0-9a-f]{8}@")


class Store:
    """That of an output folder. With `shared`, or once it has been given, that of another one."""

    def __init__(self, out: Path, shared: Path | None = None) -> None:
        self.out, self.own_root = out, out / "store"
        self.marker = self.own_root / "format.json"
        self.about = self._read_marker(self.marker)
        has_lost_its_store = self.about.shared and not (self._holder() / "store").is_dir()
        if shared is not None and (has_lost_its_store or not self._is_at(shared)):
            if not has_lost_its_store:
                self._require_empty(shared)
            is_itself = shared.resolve() == out.resolve()
            self.about = Marker(shared=[] if is_itself else paths_to(shared, out))
        elif has_lost_its_store:
            raise InputError(
                f"{out} uses the store in {self.about.shared[0]}, which is not there. Run the "
                f"sweep with --store and its new place, or with --store {out} to start one here."
            )
        self.root = self._holder() / "store"  # where the runs are
        if self.about.shared and self._read_marker(self.root / "format.json").shared:
            raise InputError(f"{self.root.parent} itself uses another store; name that one")
        self.prefix = _prefix_of(out.resolve()) if self.about.shared else ""

    def _read_marker(self, path: Path) -> Marker:
        found = (self.read(path, Marker) if path.exists() else None) or Marker()
        if found.format > FORMAT:
            raise InputError(
                f"{path.parent} has format {found.format}; upgrade disbench to open it"
            )
        return found

    def _holder(self) -> Path:
        """The output folder whose store this is."""
        places = [self.out / path for path in reversed(self.about.shared)] or [self.out]
        return next((place for place in places if (place / "store").is_dir()), places[-1])

    def _is_at(self, folder: Path) -> bool:
        return folder.resolve() == self._holder().resolve()

    def _require_empty(self, shared: Path) -> None:
        if self.about.shared:
            raise InputError(f"{self.out} already uses the store in {self.about.shared[0]}")
        if any(self.own_root.glob("sweeps/*.json")):
            raise InputError(
                f"{self.out} already has a store of its own. Choose a new --out; `disbench report "
                f"{self.out} --out {shared}` copies its runs to the shared store."
            )

    def create(self) -> None:
        about = self.about.model_copy(update={"format": FORMAT})
        markers = {self.root / "format.json": Marker(), self.marker: about}
        try:
            for path, marker in markers.items():
                folder = path.parent
                folder.mkdir(parents=True, exist_ok=True)
                # Two commands may start at once, so the marker's own partial file does not count.
                present = [p for p in folder.iterdir() if p.suffix != files.PARTIAL_SUFFIX]
                if present and not path.exists():
                    raise InputError(
                        f"{folder} holds files that are not disbench's; use another --out"
                    )
                self.write(path, marker)
        except OSError as error:
            raise InputError(f"cannot write to {self.out}: {error.strerror}") from None

    def path(self, kind: str, key: str, suffix: str = ".json") -> Path:
        if Path(key).name != key:
            raise InputError(f"{self.root} holds an invalid key, {key!r}")
        root = self.own_root if kind in BY_SWEEP_NAME else self.root
        return root.joinpath(kind, key[:2] if kind == "runs" else "", key + suffix)

    def sweep_names(self) -> list[str]:
        """Those of this output folder."""
        stems = [path.stem for path in sorted(self.own_root.glob("sweeps/*.json"))]
        return [stem for stem in stems if not OTHER_FOLDERS.match(stem)]

    def _with_claim(self, path: Path) -> list[Path]:
        """A shared store gets a copy of each sweep and its stacks, so that cleaning spares them."""
        is_claim = self.prefix and path.parent in (
            self.own_root / "sweeps",
            self.own_root / "stacks",
        )
        return (
            [self.root / path.parent.name / (self.prefix + path.name), path] if is_claim else [path]
        )

    def remove(self, path: Path) -> None:
        for place in self._with_claim(path):
            place.unlink(missing_ok=True)

    def documents[D: Document](self, kind: str, model: type[D]) -> list[D]:
        found = (self.read(path, model) for path in sorted(self.root.glob(f"{kind}/*.json")))
        return [document for document in found if document]

    def lock(self, key: str) -> FileLock:
        return FileLock(self.path("locks", key, ".lock"))

    def read[D: Document](self, path: Path, kind: type[D]) -> D | None:
        """The document, or None if it is absent or damaged."""
        try:
            return kind.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:
            log.warning("%s is damaged and is ignored", path)
            return None

    def write(self, path: Path, document: Document) -> None:
        content = document.model_dump_json()
        for place in self._with_claim(path):
            files.write(place, content)

    def manifests(self) -> list[Manifest]:
        found = (self.read(self.path("sweeps", name), Manifest) for name in self.sweep_names())
        return [manifest for manifest in found if manifest]

    def forget(self, name: str) -> None:
        """Drop a sweep, so that its runs no longer count as used."""
        self.remove(self.path("sweeps", name))
        for path in self.own_root.glob("stacks/*.json"):  # each is named NAME.SHARD
            if path.stem.rpartition(".")[0] == name:
                self.remove(path)

    def claims(self, kind: str) -> dict[str, Path]:
        """The sweeps or stacks of all folders that use the store. This one's have plain names."""
        found = {path.stem: path for path in sorted(self.root.glob(f"{kind}/*.json"))}
        if not self.prefix:
            return found
        others = {
            f"{stem} (shared)": p for stem, p in found.items() if not stem.startswith(self.prefix)
        }
        return {path.stem: path for path in sorted(self.own_root.glob(f"{kind}/*.json"))} | others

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
    def editing[D: Document](self, path: Path, empty: D) -> Iterator[D]:
        """Read, change and write a document without losing another command's changes."""
        with self.lock("records"):
            document = self.read(path, type(empty)) or empty
            yield document
            self.write(path, document)

    def checkpoint(self, key: str) -> bytes | None:
        path = self.path("checkpoints", key, ".bin")
        if not path.exists():
            return None
        with path.open("rb") as file:
            content = file.read(max(path.stat().st_size - CHECKSUM_BYTES, 0))
            checksum = file.read()
        if hashlib.sha256(content).digest() != checksum:
            log.warning("%s is damaged, so its runs start again", path)
            return None
        return content

    def save_checkpoint(self, key: str, state: bytes | None) -> None:
        if state is None:
            self.path("checkpoints", key, ".bin").unlink(missing_ok=True)
            return
        with self.writing_checkpoint(key) as path:
            path.write_bytes(state)

    @contextmanager
    def writing_checkpoint(self, key: str) -> Iterator[Path]:
        """Where to write one that is too large to be held in memory a second time."""
        with files.appearing(self.path("checkpoints", key, ".bin")) as partial:
            yield partial
            checksum = bytes.fromhex(files.file_digest(partial))
            with partial.open("ab") as file:
                file.write(checksum)


def paths_to(place: Path, out: Path) -> list[str]:
    """Two paths. One still holds if the results move, and one if both do."""
    paths = [str(place.resolve())]
    with suppress(ValueError):  # on Windows, there is no path from one drive to another
        paths.append(os.path.relpath(place.resolve(), out.resolve()))
    return paths


def _prefix_of(folder: Path) -> str:
    """Its name, for people, and its place, so that a copy never speaks for the original."""
    name = re.sub(r"\W", "_", folder.name, flags=re.ASCII)[:20]
    return f"@{name}-{files.digest(folder)[:8]}@"


def _stat(path: Path) -> tuple[int, int]:
    stat = path.stat()
    return stat.st_size, stat.st_mtime_ns
