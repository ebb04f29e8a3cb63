"""Whole-or-nothing writes, and digests."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import platformdirs

PARTIAL_SUFFIX = ".partial"
QUICK_TO_READ = 2**20  # bytes


@contextmanager
def appearing(path: Path) -> Iterator[Path]:
    """Where to write a file that appears at `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        yield partial
        with partial.open("ab") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    with appearing(path) as partial, partial.open("wb") as file:
        yield file


def write(path: Path, content: bytes | str) -> None:
    with writing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def digest(*parts: object) -> str:
    """A short, stable name for JSON-like values."""
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def edited_files(checksums: dict[str, str]) -> list[str]:
    """A file that is absent is no sign of an edit: it may be on another machine."""
    present = [path for path in checksums if Path(path).is_file()]
    return [path for path in present if file_digest(Path(path)) != checksums[path]]


def content_digest(paths: list[Path], folder: Path | None = None) -> str:
    """Names the bytes of these files, and the names of those that lie within `folder`.

    Large files are read again only after a change.
    """
    names = [p.relative_to(folder).as_posix() for p in paths if folder in p.parents and folder]
    stats = [path.stat() for path in paths]
    if sum(stat.st_size for stat in stats) <= QUICK_TO_READ:
        return digest(names, digest([file_digest(path) for path in paths]))
    changes = [(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats]
    note = home() / "digests" / digest([path.absolute() for path in paths], changes)
    if not note.exists():
        write(note, digest([file_digest(path) for path in paths]))
    return digest(names, note.read_text())


def home() -> Path:
    """The folder for downloads, converted data and the digests of large files."""
    return Path(os.environ.get("DISBENCH_HOME") or platformdirs.user_data_dir("disbench"))
