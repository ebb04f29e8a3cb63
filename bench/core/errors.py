"""Errors that a user can act on."""

import difflib
import dis
import inspect
import linecache
import traceback
import unicodedata
from collections.abc import Callable, Collection, Iterable


class InputError(ValueError):
    """Bad input, found before any work starts. `at` is the path to it in the sweep."""

    def __init__(self, message: str, at: tuple[object, ...] = ()) -> None:
        super().__init__(message)
        self.at = at


class WrongReturn(TypeError):
    """No traceback leads to a function that has returned, so the message names its line."""

    def __init__(
        self, function: Callable[..., object], wanted: str, found: object, link: str = "not"
    ) -> None:
        what = type(found).__name__
        if hasattr(found, "shape"):
            is_tensor = type(found).__module__.startswith("torch")
            shape = f"shape {tuple(found.shape)}"
            what = f"a tensor of {shape}" if is_tensor else f"{shape} as {what}"
        name = getattr(function, "__name__", type(function).__name__)
        super().__init__(f"{_place_of(function)}{name}() must return {wanted}, {link} {what}")


def _place_of(function: Callable[..., object]) -> str:
    """The line that returns, or the first one of a function that returns in several places."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None:
        return ""
    returns = [op.positions for op in dis.get_instructions(code) if op.opname.startswith("RETURN_")]
    lines = {position.lineno for position in returns if position}
    return _place(code.co_filename, lines.pop() if len(lines) == 1 else code.co_firstlineno)


def _place(file: str, line: int | None) -> str:
    # Code from a notebook's cell has no file to look the line up in.
    text = f" (`{linecache.getline(file, line or 0).strip()}`)" if file.endswith(">") else ""
    return f"{file[file.rfind('<') :] if text else file}, line {line}{text}: "


def unknown(what: str, name: object, valid: Iterable[str]) -> str:
    """The message for a name that does not exist, with the nearest one that does."""
    valid = sorted(valid)
    nearest = difflib.get_close_matches(str(name).lower(), valid, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"unknown {what} {name!r}.{hint} Valid: {', '.join(valid) or 'none'}."


def folded(name: object) -> str:
    """A name without what people and systems vary: case, outer spaces and how accents are kept."""
    return unicodedata.normalize("NFKC", str(name)).strip().casefold()


def position_of(
    what: str, name: object, valid: Iterable[object], fold: Callable[[str], str] = folded
) -> int:
    """Where the name stands among the valid ones, as it is or else once both are folded."""
    names = [str(one) for one in valid]
    alike = [position for position, one in enumerate(names) if fold(one) == fold(str(name))]
    if str(name) in names:
        return names.index(str(name))
    if len(alike) != 1:
        raise InputError(unknown(what, name, names))
    return alike[0]


def describe(error: BaseException, own_files: Collection[str] = ()) -> str:
    """One line for an exception, placed at the deepest frame in one of `own_files`."""
    text = " ".join(str(error).split())
    if isinstance(error, InputError | WrongReturn):
        return text
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in own_files]
    place = _place(frames[-1].filename, frames[-1].lineno) if frames else ""
    return f"{place}{type(error).__name__}: {text}"
