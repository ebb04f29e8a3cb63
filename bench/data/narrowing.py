"""Choosing rows by their factors: fixed factors, held-out regions and correlation."""

from dataclasses import dataclass

import numpy as np

from ..core.errors import InputError, position_of
from ..core.factors import Factor
from .dataset import Dataset, Value


class Narrowing:
    def __init__(self, dataset: Dataset, factors: list[Factor], values: np.ndarray) -> None:
        self.dataset, self.factors, self.values = dataset, factors, values
        self.fixed = {
            self.column(name): self.number(self.column(name), value)
            for name, value in dataset.fix.items()
        }
        if dataset.vary is not None:
            varied = {self.column(name) for name in dataset.vary}
            if both := sorted(varied & self.fixed.keys()):
                raise InputError(f"{factors[both[0]].name!r} is in both `vary` and `fix`")
            aside = {self.column(name) for name in dataset.side_columns()}
            for column in set(range(len(factors))) - varied - self.fixed.keys() - aside:
                distinct = np.unique(values[:, column])
                self.fixed[column] = distinct[len(distinct) // 2]

    def column(self, name: str) -> int:
        return position_of("factor", name, (factor.name for factor in self.factors))

    def number(self, column: int, value: Value) -> float:
        factor = self.factors[column]
        if not isinstance(value, str):
            return value
        return position_of(f"value of {factor.name}", value, factor.labels)

    def kept_rows(self, can_set: bool) -> np.ndarray:
        """The rows left by `fix` and `vary`. With `can_set`, continuous factors are overwritten."""
        keep = np.ones(len(self.values), bool)
        for column, value in self.fixed.items():
            factor, present = self.factors[column], self.values[:, column]
            if can_set and not factor.size and factor.low <= value <= factor.high:
                present[:] = value
            matches = np.isclose(present, value, rtol=1e-7, atol=0)
            if not matches.any():
                raise InputError(
                    f"{factor.name} is never {value:g}: its values run from "
                    f"{present.min():g} to {present.max():g}"
                )
            keep &= matches
        return np.flatnonzero(keep)

    def varying_columns(self, rows: np.ndarray) -> list[int]:
        """Apart from labels, groups and times that are not scored."""
        scored = [self.column(name) for name in self.dataset.score or []]
        aside = [self.column(name) for name in self.dataset.side_columns()]
        columns = [c for c in range(len(self.factors)) if c in scored or c not in aside]
        return [c for c in columns if np.ptp(self.values[rows, c]) > 0]

    def scored_columns(self, rows: np.ndarray) -> list[int]:
        """Those named in `score`, or else all that vary."""
        varying = self.varying_columns(rows)
        if self.dataset.score is None:
            return [c for c in varying if self.factors[c].name not in self.dataset.unscored]
        columns = list(dict.fromkeys(self.column(name) for name in self.dataset.score))
        if constant := [self.factors[c].name for c in columns if c not in varying]:
            raise InputError(f"{constant[0]!r} is constant, so it cannot be scored")
        return columns

    def is_held_out(self, values: np.ndarray) -> np.ndarray:
        inside = np.full(len(values), bool(self.dataset.hold_out))
        for name, bounds in self.dataset.hold_out.items():
            column = self.column(name)
            ends = bounds if isinstance(bounds, tuple) else (bounds, bounds)
            low, high = (self.number(column, end) for end in ends)
            inside &= (low <= values[:, column]) & (values[:, column] <= high)
        return inside

    def outside_held_out(self, rows: np.ndarray) -> np.ndarray:
        if not self.dataset.hold_out:
            return rows
        inside = self.is_held_out(self.values[rows])
        if inside.all() or not inside.any():
            share = "every" if inside.all() else "no"
            raise InputError(f"`hold_out` covers {share} row; give [low, high] in factor values")
        return rows[~inside]

    def correlation(self, rows: np.ndarray) -> Correlation | None:
        if self.dataset.correlate is None:
            return None
        columns = [self.column(name) for name in self.dataset.correlate]
        pair = self.values[rows][:, columns]
        if len(set(columns)) < 2 or not np.ptp(pair, axis=0).all():
            raise InputError("`correlate` needs two different factors that vary")
        width = self.dataset.correlation_width
        return Correlation(columns, pair.min(0), np.ptp(pair, axis=0), width)


@dataclass(frozen=True)
class Correlation:
    """How often to draw each row, so that two factors move together (Träuble et al. 2021)."""

    columns: list[int]
    lows: np.ndarray
    spans: np.ndarray
    width: float

    def log_weights(self, values: np.ndarray) -> np.ndarray:
        first, second = ((values[:, self.columns] - self.lows) / self.spans).T
        return -(((first - second) / self.width) ** 2) / 2

    def cumulative(self, values: np.ndarray) -> np.ndarray:
        log_weights = self.log_weights(values)
        weights = np.exp(log_weights - log_weights.max())
        return np.cumsum(weights) / weights.sum()
