"""Saying what a file really is, when it is not what its name says."""

import pickle
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..core.errors import InputError, describe

HEAD_BYTES = 512
WEB_PAGE = "is a web page, such as the error page of a failed download; fetch the file again"
SIGNS = {
    b"<!doctype html": WEB_PAGE,
    b"<html": WEB_PAGE,
    b"<error>": WEB_PAGE,
    b"version https://git-lfs": "is a Git LFS pointer and not the data; run `git lfs pull`",
}


def refuse_impostor(path: Path) -> None:
    with suppress(OSError), path.open("rb") as file:
        head = file.read(HEAD_BYTES).lower()
        if not head:
            raise InputError(f"{path} is empty") from None
        for sign, what in SIGNS.items():
            if sign in head:
                raise InputError(f"{path} {what}") from None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a library raises on a user's file into a message that names the file."""
    try:
        yield
    except Exception as error:
        refuse_impostor(path)
        if isinstance(error, InputError) and str(path) in str(error):
            raise
        reason = error.strerror if isinstance(error, OSError) else None
        # The libraries' own messages advise loading it unsafely.
        if isinstance(error, pickle.UnpicklingError) or re.search(
            "pickle|Python objects", str(error)
        ):
            reason = "it holds more than plain arrays, and pickled objects are never loaded"
        raise InputError(f"cannot read {path}: {reason or describe(error)}") from None
