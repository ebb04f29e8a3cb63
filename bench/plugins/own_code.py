"""Telling the user's own code from libraries, wherever it lies."""

import json
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec
from importlib.metadata import distributions
from pathlib import Path
from types import ModuleType
from typing import Any

from .sources import KINDS, SHIPPED

# Never the user's, even where they are installed from a checkout.
HARNESS_PACKAGES = frozenset({"__main__", "disbench", "numpy", "scipy", "sklearn", "torch"})
LIBRARY_FOLDERS = frozenset({"site-packages", "dist-packages"})
SNAPSHOT_PREFIX = "_disbench_"  # of the package under which a plug-in's files are imported
NOT_OWN = (
    Path(sysconfig.get_path("stdlib")).resolve(),
    *(SHIPPED / part for part in ("bench", *KINDS)),
)
_watchers: list[set[str]] = []
# There are thousands, and every run asks some dozens of times.
_libraries: dict[str, ModuleType] = {}


def location(spec: ModuleSpec | None) -> str | None:
    """A module's file, or the folder of a package that has no __init__.py."""
    if spec is None:
        return None
    if spec.has_location:
        return spec.origin
    return next(iter(spec.submodule_search_locations or ()), None)


@cache
def is_installed(path: str) -> bool:
    """Whether this belongs to Python, to disbench or to a package that an installer put there."""
    file = Path(path).resolve()
    if not LIBRARY_FOLDERS.isdisjoint(file.parts) or any(map(file.is_relative_to, NOT_OWN)):
        return True
    return any(outermost_package(file).parent.glob("*.dist-info"))  # as after pip's --target


def is_plain_own_code(path: str) -> bool:
    """Whether this is the user's, and can be imported more than once, as compiled code cannot."""
    return not is_installed(path) and not _holds_compiled_code(path)


def outermost_package(file: Path) -> Path:
    """The folder of the top-level package that holds a file, or else the file itself."""
    while (file.parent / "__init__.py").is_file() and file.parent != file:
        file = file.parent
    return file


@cache
def installed_from_source() -> frozenset[str]:
    """The top-level modules that pip installed from a folder or a repository (PEP 610)."""
    names: set[str] = set()
    for distribution in distributions():
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        # conda's packages name the folder in which they were built.
        by_conda = (distribution.read_text("INSTALLER") or "").strip() == "conda"
        if origin.keys() & {"dir_info", "vcs_info"} and not by_conda:
            names |= {file.parts[0].partition(".")[0] for file in distribution.files or ()}
    return frozenset(names)


def imported_modules() -> dict[str, ModuleType]:
    """The modules of plain own code that this process has imported, other than from snapshots."""
    found = {}
    for name, module in sys.modules.copy().items():
        if _libraries.get(name) is module or name.startswith(SNAPSHOT_PREFIX):
            continue
        is_plain = name.partition(".")[0] not in HARNESS_PACKAGES and type(module) is ModuleType
        path = location(vars(module).get("__spec__")) if is_plain else None
        if path and is_plain_own_code(path):
            found[name] = module
        else:
            _libraries[name] = module
    return found


@contextmanager
def watching() -> Iterator[set[str]]:
    """Collect the files of own code that are run, by an import or in any other way."""
    _listen()
    executed: set[str] = set()
    own: set[str] = set()
    _watchers.append(executed)
    try:
        yield own
    finally:
        _watchers.pop()
        own |= {path for path in executed if Path(path).is_file() and is_plain_own_code(path)}


@cache
def _listen() -> None:
    def note(event: str, arguments: Any) -> None:
        if event == "exec":
            for executed in _watchers:
                executed.add(getattr(arguments[0], "co_filename", ""))

    sys.addaudithook(note)


@cache
def _holds_compiled_code(path: str) -> bool:
    package = outermost_package(Path(path))
    if package != Path(path):
        return _holds_compiled_code(str(package))
    files = package.rglob("*") if (package / "__init__.py").is_file() else [package]
    return any(file.name.endswith(tuple(EXTENSION_SUFFIXES)) for file in files)
