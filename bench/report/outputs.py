"""Writing a sweep's output files without touching anything that the user put there."""

import hashlib
import logging
from pathlib import Path

from ..core import files
from ..core.errors import InputError
from ..store.records import Written
from ..store.store import Store

log = logging.getLogger("disbench")
TABLES = ("runs", "settings", "leaderboard", "curves")


class Outputs:
    """A file is ours to replace only while its content is what we last wrote."""

    def __init__(self, store: Store, name: str) -> None:
        self.store, self.name = store, name
        self.path = store.path("written", name)

    @property
    def written(self) -> Written:
        return self.store.read(self.path, Written) or Written()

    def require_free(self) -> None:
        folder = self.store.out / self.name
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is in the way of the report's folder")
        main = [f"{self.name}_{table}.csv" for table in TABLES] + [f"{self.name}/report.html"]
        with self.store.lock("outputs"):
            written = self.written
            for name in main:
                if self._is_users(name, written):
                    raise InputError(
                        f"{self.store.out / name} was put there or edited by someone else. "
                        "Move it, rename the sweep or choose another --out."
                    )

    def are_current(self, made_from: str) -> bool:
        written = self.written
        return written.made_from == made_from and all(
            (self.store.out / n).exists() for n in written.files
        )

    def has_report_of(self, tables: dict[str, bytes]) -> bool:
        """Whether a whole report was written from these very tables."""
        written = self.written
        are_same = all(written.files.get(n) == [_checksum(c)] for n, c in tables.items())
        return are_same and bool(written.made_from) and self.are_current(written.made_from)

    def replace(self, contents: dict[str, bytes], made_from: str = "", only: bool = True) -> None:
        """With `only`, our earlier files that are not among `contents` are removed."""
        with self.store.lock("outputs"):
            written = self.written
            users = {name for name in {*contents, *written.files} if self._is_users(name, written)}
            for name in sorted(users & contents.keys()):
                log.warning("%s is not disbench's, so it is left as it is", self.store.out / name)
            new = {n: [_checksum(c)] for n, c in contents.items() if n not in users}
            # Noted first, so that a file is still known as ours after a crash at any point.
            both = written.files | {n: written.files.get(n, []) + sums for n, sums in new.items()}
            self.store.write(self.path, Written(files=both))
            for name in new:
                files.write(self.store.out / name, contents[name])
            for name in written.files.keys() - new.keys() - users if only else ():
                if not Path(name).is_absolute() and ".." not in Path(name).parts:
                    (self.store.out / name).unlink(missing_ok=True)
            kept = new if only else written.files | new
            self.store.write(self.path, Written(files=kept, made_from=made_from))

    def _is_users(self, name: str, written: Written) -> bool:
        path = self.store.out / name
        if not path.is_file():
            return path.exists()
        return files.file_digest(path) not in written.files.get(name, [])


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
