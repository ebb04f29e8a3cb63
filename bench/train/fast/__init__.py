"""The optional recorder, which trains a stack of models as one graph."""

from .stacked import NotStackable
from .trial import TooLarge, require_room, stack, stacked_bytes

__all__ = ["NotStackable", "TooLarge", "require_room", "stack", "stacked_bytes"]
