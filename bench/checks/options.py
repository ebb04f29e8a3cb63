"""Whether each option does anything."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, get_args, get_origin

from ..core.errors import InputError
from ..plugins.options import Option
from .findings import require


def require_effects(options: dict[str, Option], changes: Callable[[Option], bool]) -> None:
    idle = [name for name, option in options.items() if not changes(option)]
    require(not idle, f"changing {', '.join(idle)} changes nothing; use it or remove it")


def other_values(option: Option, value: Any) -> Iterator[Any]:
    """Valid values unlike `value`. There may be none, for a type that cannot be guessed."""
    candidates: list[Any] = []
    if get_origin(option.annotation) is Literal:
        candidates = list(get_args(option.annotation))
    elif isinstance(value, bool):
        candidates = [not value]
    elif isinstance(value, int | float):
        candidates = [value / 2 if isinstance(value, float) else value // 2, value + 2, value + 0.5]
    for candidate in candidates:
        try:
            if option.validate(candidate) != value:
                yield candidate
        except InputError:
            continue


def any_changes(option: Option, value: Any, differs: Callable[[dict[str, Any]], bool]) -> bool:
    others = list(other_values(option, value))
    return not others or any(differs({option.name: other}) for other in others)
