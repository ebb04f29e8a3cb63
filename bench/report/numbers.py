"""How scores are written: to enough digits to tell a table's rows apart."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

MISSING = "–"
# Shipped scores keep six digits, and models compute in float32, which holds little more.
USUAL_DIGITS, MOST_EXTRA_DIGITS = 3, 3
ROUNDING = 2e-6  # two means that differ by less than this share of their size count as the same
# Beyond these sizes, numbers are written with an exponent.
TINY, HUGE = 1e-5, 1e7


def dagger(row: Mapping[str, Any], score: str) -> str:
    """The mark on a mean that holds failures."""
    return " †" if row[f"{score}_failed"] else ""


@dataclass(frozen=True)
class Format:
    digits: int = USUAL_DIGITS
    notation: str = "f"

    @classmethod
    def of(cls, table: pd.DataFrame, score: str, ranks: bool = False) -> Format:
        """For a score's column. If it `ranks` the rows, any difference of means beyond
        rounding counts, and otherwise only one that is larger than the standard deviations."""
        rows = table[np.isfinite(table[score])].sort_values(score)
        means, spreads = rows[score].to_numpy(), rows[f"{score}_sd"].fillna(0).to_numpy()
        usual = cls._suiting(means)
        noise = np.maximum(ROUNDING * np.abs(means), 0 if ranks else spreads)
        unlike = [
            (means[a], means[b])
            for a, b in pairwise(range(len(means)))
            if means[b] - means[a] > max(noise[a], noise[b])
        ]
        formats = [cls(usual.digits + n, usual.notation) for n in range(MOST_EXTRA_DIGITS + 1)]
        told_apart = [sum(form(a) != form(b) for a, b in unlike) for form in formats]
        return formats[told_apart.index(max(told_apart))]

    def __call__(self, value: float) -> str:
        if math.isnan(value):
            return MISSING
        if math.isinf(value):
            return "∞" if value > 0 else "-∞"
        return f"{value:z.{self.digits}{self.notation}}"

    def with_spread(self, row: Mapping[str, Any], score: str) -> str:
        spread = row[f"{score}_sd"]
        return self(row[score]) if math.isnan(spread) else f"{self(row[score])} ± {self(spread)}"

    def marked(self, row: Mapping[str, Any], score: str) -> str:
        return self.with_spread(row, score) + dagger(row, score)

    def interval(self, row: Mapping[str, Any], score: str) -> str:
        low, high = row[f"{score}_low"], row[f"{score}_high"]
        return MISSING if math.isnan(low) else f"[{self(low)}, {self(high)}]"

    @classmethod
    def _suiting(cls, means: np.ndarray) -> Format:
        sizes = np.abs(means[means != 0])
        if not len(sizes):
            return cls()
        if not TINY <= sizes.max() < HUGE:
            return cls(2, "e")
        if sizes.min() >= 10:
            return cls(1)
        three_significant = 2 - math.floor(math.log10(sizes.max()))
        return cls(max(USUAL_DIGITS, three_significant))
