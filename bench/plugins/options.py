"""Typed options, which a plug-in declares as annotated class attributes."""

import inspect
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar, cast, get_origin
from weakref import WeakKeyDictionary

from pydantic import ConfigDict, TypeAdapter, ValidationError

from ..core.errors import InputError, unknown
from ..core.supervision import Sees

USUAL_PIXELS = 64 * 64  # the size for which papers state their weights


@dataclass(frozen=True)
class ByData:
    images: Any
    vectors: Any


def by_data[T](*, images: T, vectors: T) -> T:
    """A default or a grid that differs between image and vector data."""
    return cast(T, ByData(images, vectors))


@dataclass(frozen=True)
class ByPixels:
    usual: Any  # a number or a list of them
    inverse: bool
    unless: tuple[str, ...]

    def scaled(self, pixels: int) -> Any:
        ratio = USUAL_PIXELS / pixels if self.inverse else pixels / USUAL_PIXELS
        if isinstance(self.usual, list):
            return [float(f"{value * ratio:.4g}") for value in self.usual]
        return float(f"{self.usual * ratio:.4g}")

    def __str__(self) -> str:
        return f"{self.usual} x {'4096/pixels' if self.inverse else 'pixels/4096'}"


def by_pixels[T](usual: T, *, inverse: bool = False, unless: Sequence[str] = ()) -> T:
    """A default or a grid that is `usual` at 64x64, and proportional to the number of pixels.

    It is not scaled for vectors, or when the user gives an option that `unless` names.
    """
    return cast(T, ByPixels(usual, inverse, tuple(unless)))


def for_data(value: Any, shape: tuple[int, ...], given: Collection[str] = ()) -> Any:
    """A default or a grid for examples of this shape. `given` are the options that the user set."""
    images = len(shape) == 3
    if isinstance(value, ByData):
        value = value.images if images else value.vectors
    if not isinstance(value, ByPixels):
        return value
    is_scaled = images and set(value.unless).isdisjoint(given)
    return value.scaled(shape[1] * shape[2]) if is_scaled else value.usual


@dataclass(frozen=True)
class Option:
    name: str
    annotation: Any
    default: Any
    adapter: TypeAdapter

    def validate(self, value: object) -> Any:
        try:
            checked = self.adapter.validate_python(value)
        except ValidationError as error:
            reason = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise InputError(f"{self.name} cannot be {value!r}: {reason}") from None
        if isinstance(value, bool) and type(checked) in (int, float):
            raise InputError(f"{self.name} must be a number, not {value!r}")
        return checked

    def values(self, given: object) -> list[Any]:
        """The values to sweep: a list is an axis, unless the option itself takes a list."""
        try:
            return [self.validate(given)]
        except InputError:
            if not isinstance(given, list):
                with suppress(InputError):  # one name where a list is expected
                    return [self.validate([given])]
            if not isinstance(given, list) or not given:
                raise
        values = [self.validate(value) for value in given]
        if len(set(map(repr, values))) < len(values):
            raise InputError(f"{self.name} lists a value twice")
        return values


# Weakly held, since every run imports its method's class anew.
_options: WeakKeyDictionary[type, dict[str, Option]] = WeakKeyDictionary()


class Configurable:
    """Annotated class attributes that have a default are options."""

    citation: ClassVar[str] = ""
    title: ClassVar[str] = ""  # for papers. It is not inherited, and may hold $maths$.

    def __init__(self, **options: Any) -> None:
        self.configure(options)

    def configure(self, options: dict[str, Any], shape: tuple[int, ...] = ()) -> None:
        declared = options_of(type(self))
        if strangers := sorted(options.keys() - declared.keys()):
            raise InputError(unknown("option", strangers[0], declared))
        for name, option in declared.items():
            value = options.get(name, for_data(option.default, shape, options))
            setattr(self, name, option.validate(value))


def options_of(cls: type) -> dict[str, Option]:
    if cls not in _options:
        _options[cls] = _declared(cls)
    return _options[cls]


def _declared(cls: type) -> dict[str, Option]:
    annotations: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        if issubclass(base, Configurable):
            for name, annotation in inspect.get_annotations(base, eval_str=True).items():
                if get_origin(annotations.get(name)) is not ClassVar:
                    annotations[name] = annotation
    config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)
    return {
        name: Option(name, annotation, getattr(cls, name), TypeAdapter(annotation, config=config))
        for name, annotation in annotations.items()
        if get_origin(annotation) is not ClassVar
        and hasattr(cls, name)
        and not name.startswith("_")
        and not isinstance(getattr(cls, name), Sees)  # `sees: Pairs = Pairs()` is a declaration
    }


def values_of(configured: Configurable) -> dict[str, Any]:
    """Every option's value, as JSON types."""
    return {
        name: option.adapter.dump_python(getattr(configured, name), mode="json")
        for name, option in options_of(type(configured)).items()
    }
