"""Importing large libraries."""

import gc
from functools import cache
from importlib import import_module


@cache
def import_for_good(name: str) -> None:
    """Import a module out of the garbage collector's sight, in a process that is disbench's own.

    Walking torch's objects takes a quarter of its import, and 0.2 s at every full collection.
    """
    gc.disable()
    try:
        import_module(name)
    finally:
        gc.freeze()
        gc.enable()
