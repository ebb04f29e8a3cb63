"""What a method may be shown in training, beyond single examples."""

from typing import Any, ClassVar, Literal, get_args

from pydantic import ConfigDict, PositiveFloat, PositiveInt
from pydantic.dataclasses import dataclass

# Methods are ranked only against those with the same supervision, in this order.
Supervision = Literal["none", "pairs", "labels"]
SUPERVISIONS: tuple[Supervision, ...] = get_args(Supervision)
STRICT = ConfigDict(extra="forbid")


@dataclass(frozen=True, config=STRICT)
class Examples:
    """Single examples."""

    supervision: ClassVar[Supervision] = "none"


@dataclass(frozen=True, config=STRICT)
class Pairs:
    """Pairs that differ in exactly `changed` factors, or two rows of one of the data's `groups`."""

    supervision: ClassVar[Supervision] = "pairs"

    changed: PositiveInt = 1


@dataclass(frozen=True, config=STRICT)
class Neighbours:
    """Pairs a small step apart, or consecutive rows of the data's `times`."""

    supervision: ClassVar[Supervision] = "pairs"

    scale: PositiveFloat = 0.05  # of a continuous factor's step, as a share of its range
    noise: Literal["laplace", "gaussian"] = "laplace"


@dataclass(frozen=True, config=STRICT)
class Labels:
    """Single examples, each with the number of its class or segment in `step.labels`."""

    supervision: ClassVar[Supervision] = "labels"


Sees = Examples | Pairs | Neighbours | Labels
EXAMPLES = Examples()


def as_record(sees: Sees) -> dict[str, Any]:
    return {"kind": type(sees).__name__, **vars(sees)}


def from_record(record: dict[str, Any]) -> Sees:
    kinds = {kind.__name__: kind for kind in get_args(Sees)}
    fields = {name: value for name, value in record.items() if name != "kind"}
    return kinds[record.get("kind", "Examples")](**fields)
