"""Errors that a user can act on."""

import difflib
import traceback
from collections.abc import Collection, Iterable


class InputError(ValueError):
    """Bad input, found before any work starts. `at` is the path to it in the sweep."""

    def __init__(self, message: str, at: tuple[object, ...] = ()) -> None:
        super().__init__(message)
        self.at = at


def unknown(what: str, name: object, valid: Iterable[str]) -> str:
    """The message for a name that does not exist, with the nearest one that does."""
    valid = sorted(valid)
    nearest = difflib.get_close_matches(str(name).lower(), valid, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"unknown {what} {name!r}.{hint} Valid: {', '.join(valid) or 'none'}."


def describe(error: BaseException, own_files: Collection[str] = ()) -> str:
    """One line for an exception, placed at the deepest frame in one of `own_files`."""
    text = " ".join(str(error).split())
    if isinstance(error, InputError):
        return text
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in own_files]
    place = f"{frames[-1].filename}, line {frames[-1].lineno}: " if frames else ""
    return f"{place}{type(error).__name__}: {text}"
