"""The names that methods and metrics have in a paper."""

import re

from ..core.errors import InputError

# What needs no parser, whose import would slow down every command.
SIMPLE_MATHS = re.compile(r"\\(alpha|beta|gamma)")


def own_title(cls: type) -> str:
    """A subclass is another method, so it does not inherit a title."""
    return checked_title(vars(cls).get("title", ""))


def checked_title(title: object) -> str:
    if not isinstance(title, str):
        raise InputError(f"a title is text, not {title!r}")
    parts = title.split("$")
    if len(parts) % 2 == 0:
        raise InputError(f"the title {title!r} opens maths with a $ and does not close it")
    # Matplotlib, which draws the title in figures, knows only the longer names.
    parts[1::2] = [re.sub(r"\\([lg]e)(?![a-zA-Z])", r"\\\1q", maths) for maths in parts[1::2]]
    for maths in parts[1::2]:
        if not SIMPLE_MATHS.fullmatch(maths):
            _require_valid(maths)
    return "$".join(parts)


def _require_valid(maths: str) -> None:
    """It goes into LaTeX as it is, so it must hold nothing but maths."""
    from matplotlib.mathtext import MathTextParser

    try:
        if not maths.isascii() or re.search(r"(?<!\\)[%#&]|\^\^", maths):
            raise ValueError
        MathTextParser("path").parse(f"${maths}$")
    except ValueError:
        raise InputError(f"${maths}$ in the title is not maths that Matplotlib can draw") from None
