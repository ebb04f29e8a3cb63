"""What a ground-truth factor is."""

from dataclasses import dataclass
from typing import Literal, get_args

FactorKind = Literal["continuous", "ordered", "categorical", "cyclic"]
FACTOR_KINDS: tuple[FactorKind, ...] = get_args(FactorKind)


@dataclass(frozen=True)
class Factor:
    """With `size`, it takes the values 0 .. size - 1; otherwise any from `low` to `high`."""

    name: str
    kind: FactorKind = "continuous"
    size: int | None = None
    low: float = 0.0
    high: float = 1.0
    labels: tuple[str, ...] = ()  # names of the values 0, 1, ...

    @classmethod
    def named(cls, name: str, *labels: str) -> Factor:
        """A categorical factor whose values have names."""
        return cls(name, "categorical", len(labels), labels=labels)
