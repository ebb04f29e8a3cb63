"""The optional recorder, which trains a stack of models as one graph. Its one call is `stack`."""

from .stacked import NotStackable
from .trial import stack

__all__ = ["NotStackable", "stack"]
