"""Options that name files. A file's content matters to a result, and its place does not."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from ..core.errors import InputError
from ..core.files import content_digest
from .options import options_of

CONTENT = "content: "


def with_paths_from(folder: Path, value: Any) -> Any:
    """An option's value, with its relative paths taken from `folder`."""

    def resolved(leaf: Any) -> Any:
        return (folder / leaf.expanduser()).resolve() if isinstance(leaf, Path) else leaf

    return _map_leaves(resolved, value)


def named_files(cls: type, options: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The options that name files or folders, with a digest of the content in place of each path.

    Plain text counts too where it names a file, from `folder` or from the current one.
    """

    def keyed(leaf: Any) -> Any:
        if isinstance(leaf, Path):
            return CONTENT + _digest_of(leaf) if leaf.exists() else f"no file {leaf.name}"
        if isinstance(leaf, str) and (paths := _paths_named_by(leaf, folder)):
            return f"{leaf}, {CONTENT}{' '.join(dict.fromkeys(map(_digest_of, paths)))}"
        return leaf

    found = {}
    for name, given in options.items():
        value = options_of(cls)[name].validate(given)
        if (by_content := _map_leaves(keyed, value)) != value:
            found[name] = to_jsonable_python(by_content)
    return found


def require_same_files(
    cls: type, options: dict[str, Any], folder: Path, planned: dict[str, Any]
) -> None:
    """So that no result is stored under the key of a file that has since been replaced."""
    # A path where there was nothing is one that the plug-in may have written to.
    inputs = {name: options[name] for name, value in planned.items() if CONTENT in str(value)}
    found = named_files(cls, inputs, folder)
    if changed := [name for name in inputs if found.get(name) != planned[name]]:
        raise InputError(
            f"the file behind {changed[0]} is missing, or differs from the one that the sweep "
            "was planned with"
        )


def _map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _map_leaves(function, item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_map_leaves(function, item) for item in value)
    return function(value)


def _paths_named_by(text: str, folder: Path) -> list[Path]:
    # A bare word such as "norm" or "results" is a choice, even beside a folder of that name.
    if "/" not in text.strip("/") and "." not in text.strip("."):
        return []
    try:
        paths = [start / Path(text).expanduser() for start in (folder, Path.cwd())]
        return [path for path in paths if path.is_file() or ("/" in text and path.is_dir())]
    except OSError, RuntimeError:  # too long for a path, or a ~ that is nobody's
        return []


def _digest_of(path: Path) -> str:
    if not path.is_dir():
        return content_digest([path] if path.is_file() else [])

    def is_content(file: Path) -> bool:
        parts = file.relative_to(path).parts
        return file.is_file() and not any(part.startswith((".", "__pycache__")) for part in parts)

    return content_digest(sorted(filter(is_content, path.rglob("*"))), path)
