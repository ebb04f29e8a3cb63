"""The base class of metrics, and the sample that they share."""

# Or `inspect.signature` would look up a name that only type checkers import.
from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from ..core.errors import InputError, WrongReturn
from ..core.factors import Factor
from ..plugins.options import Configurable
from .information import BINS, binned, entropy, mutual_information
from .strays import clip_strays, rare_classes

if TYPE_CHECKING:
    from .decoder import Decoder

FEWEST_ROWS = 50
MOST_CLASSES = 256
FEWEST_ROWS_PER_CLASS = 4
ACTIVE_SHARE = 0.1


class Sample:
    """Codes with their factors. What several metrics need is computed once.

    A handful of far outliers in a column are clipped, since one would stretch every bin and scale.
    """

    def __init__(
        self,
        codes: np.ndarray,
        values: np.ndarray,
        factors: Sequence[Factor],
        seed: int = 0,
        decoder: Decoder | None = None,
        peers: Sequence[Sample] = (),
        *,
        shape: tuple[int, ...] = (),
        clip: bool = True,
    ) -> None:
        if not np.isfinite(codes).all():
            row, latent = np.argwhere(~np.isfinite(codes))[0]
            raise InputError(f"the codes are not finite, first in row {row}, latent {latent}")
        # A latent that moves only in its last bits is rounding error around a constant.
        self._precision, resolution = codes.dtype, np.finfo(codes.dtype).eps
        self.codes = np.array(codes, np.float64, order="F")
        self.values, self.factors = np.array(values, np.float64), list(factors)
        self.stray_rows = self._clip_strays() if clip else []
        self._given = (codes, values) if self.stray_rows else None
        low, high = self.codes.min(0), self.codes.max(0)
        self.constant = high - low <= 2 * resolution * np.maximum(abs(low), abs(high))
        self.codes[:, self.constant] = 0
        self.shape = shape  # of one example, where that is known
        self.seed, self.decoder, self.peers = seed, decoder, peers
        shuffled = np.random.default_rng(seed).permutation(len(codes))
        self.train, self.test = np.split(shuffled, [2 * len(codes) // 3])

    def _clip_strays(self) -> list[int]:
        kinds = [factor.kind for factor in self.factors]
        measured = [self.values[:, n] for n, kind in enumerate(kinds) if kind != "categorical"]
        columns, classes = [*self.codes.T, *measured], rare_classes(self.values)
        return sorted({int(row) for column in columns for row in clip_strays(column, classes)})

    @cached_property
    def unclipped(self) -> Sample:
        """With every value as it was given."""
        if self._given is None and not self.peers:
            return self
        codes, values = self._given or (self.codes.astype(self._precision), self.values)
        peers = [peer.unclipped for peer in self.peers]
        return Sample(
            codes,
            values,
            self.factors,
            self.seed,
            self.decoder,
            peers,
            shape=self.shape,
            clip=False,
        )

    def subset(self, rows: int | None) -> Sample:
        """The codes and factors of at most so many rows, chosen at random."""
        if rows is None or rows >= len(self.codes):
            return self
        chosen = np.concatenate([self.train, self.test])[:rows]
        codes = self.codes[chosen].astype(self._precision)
        return Sample(codes, self.values[chosen], self.factors, self.seed, clip=False)

    @cached_property
    def spread(self) -> np.ndarray:
        """Each latent's standard deviation."""
        return self.codes.std(0)

    @cached_property
    def active(self) -> np.ndarray:
        """The latents that vary at least a tenth as much as the one that varies most."""
        return ~self.constant & (self.spread >= ACTIVE_SHARE * self.spread.max())

    @cached_property
    def standardized(self) -> np.ndarray:
        return (self.codes - self.codes.mean(0)) / np.where(self.constant, 1, self.spread)

    @cached_property
    def discrete(self) -> np.ndarray:
        """For each factor, whether its values repeat enough to be classes."""
        most = min(MOST_CLASSES, max(len(self.values) // FEWEST_ROWS_PER_CLASS, BINS))
        return np.array(
            [
                factor.kind == "categorical"
                or len(np.unique(column)) <= (BINS if factor.kind == "continuous" else most)
                for factor, column in zip(self.factors, self.values.T, strict=True)
            ],
            bool,
        )

    @cached_property
    def classes(self) -> np.ndarray:
        """(N, F) class numbers. A factor that is not discrete is binned like a latent."""
        columns = np.where(self.discrete, self.values, binned(self.values))
        return np.column_stack([np.unique(c, return_inverse=True)[1] for c in columns.T])

    @cached_property
    def entropies(self) -> np.ndarray:
        return np.array([entropy(column) for column in self.classes.T])

    @cached_property
    def information(self) -> np.ndarray:
        """(K, F) mutual information between binned latents and factor classes."""
        # Bin edges in the codes' own precision, as the published implementation has them.
        return mutual_information(binned(self.codes.astype(self._precision)), self.classes)


class FactorMean(float):
    """A score that is a mean over the factors, and that keeps each factor's own value."""

    by_factor: list[float]
    matrix: np.ndarray | None

    def __new__(
        cls, by_factor: Any, mean: float | None = None, matrix: np.ndarray | None = None
    ) -> FactorMean:
        """`mean` is for a score that weighs the factors unequally, and `matrix` is the
        latent-by-factor table that it was made from."""
        score = super().__new__(cls, np.mean(by_factor) if mean is None else mean)
        score.by_factor = [float(value) for value in np.ravel(by_factor)]
        score.matrix = matrix
        return score


class NotFinite(ArithmeticError):
    """Some of a metric's scores are not finite. The others stand."""

    def __init__(self, scores: dict[str, float]) -> None:
        self.finite = {name: value for name, value in scores.items() if math.isfinite(value)}
        lost = {name: value for name, value in scores.items() if name not in self.finite}
        super().__init__(", ".join(f"{name} is not finite ({v})" for name, v in lost.items()))


class Metric(Configurable):
    """Annotated class attributes with defaults are options."""

    needs: ClassVar[Literal["factors", "codes", "decoder", "seeds"]] = "factors"
    scores: ClassVar[tuple[str, ...]] = ()  # of a metric with several, each after "NAME_"
    lower_is_better: ClassVar[bool | None] = False  # None for one that only describes
    bounds: ClassVar[tuple[float, float]] = (0.0, 1.0)
    fewest_latents: ClassVar[int] = 1
    fewest_factors: ClassVar[int] = 1

    outliers: Literal["clip", "keep"] = "clip"  # "keep" is disentanglement_lib's rule

    def score(self, sample: Sample) -> float | Sequence[float]:
        """One number, or one for each of `scores`."""
        raise NotImplementedError

    def check(self, sample: Sample) -> None:
        """Raise InputError if these factors cannot be scored. A sweep then shows a dash."""

    def score_names(self, name: str) -> list[str]:
        return [f"{name}_{score}" for score in self.scores] or [name]


def why_unscorable(metric: Metric, sample: Sample) -> str:
    """Why the metric does not apply to a sample like this one, or an empty string."""
    sample = sample.unclipped if metric.outliers == "keep" else sample
    rows, latents = sample.codes.shape
    if rows < FEWEST_ROWS:
        return f"it needs at least {FEWEST_ROWS} rows, and there are {rows}"
    if latents < metric.fewest_latents:
        return f"it compares latents, so it needs {metric.fewest_latents} or more"
    try:
        if metric.needs == "factors":
            _require_factors(sample, metric.fewest_factors)
        metric.check(sample)
    except InputError as error:
        return str(error)
    return ""


def require_scorable(name: str, metric: Metric, sample: Sample) -> None:
    if reason := why_unscorable(metric, sample):
        raise InputError(f"{name} cannot be scored: {reason}")


def evaluate(name: str, metric: Metric, sample: Sample) -> dict[str, float]:
    """Each score by name. One that the metric gave as a FactorMean stays one."""
    sample = sample.unclipped if metric.outliers == "keep" else sample
    require_scorable(name, metric, sample)
    names, given = metric.score_names(name), metric.score(sample)
    numbers = np.atleast_1d(given)
    if numbers.dtype.kind not in "fiu" or numbers.shape != (len(names),):
        raise WrongReturn(metric.score, f"one number for each of {names}", given)
    scores = dict(zip(names, map(float, numbers), strict=True))
    for score, value in zip(names, given if isinstance(given, Sequence) else [given], strict=False):
        if isinstance(value, FactorMean) and len(value.by_factor) == len(sample.factors):
            scores[score] = value
    if not all(map(math.isfinite, scores.values())):
        raise NotFinite(scores)
    return scores


def _require_factors(sample: Sample, fewest: int) -> None:
    if not sample.factors:
        raise InputError("it needs factors, and the data has none")
    if len(sample.factors) < fewest:
        raise InputError(f"it compares factors, so it needs {fewest} or more")
    for factor, column in zip(sample.factors, sample.values.T, strict=True):
        if not np.isfinite(column).all():
            raise InputError(f"factor {factor.name!r} has missing or infinite values")
        if np.ptp(column[sample.train]) == 0 or np.ptp(column[sample.test]) == 0:
            nearly = " or nearly so" if np.ptp(column) else ""
            raise InputError(f"factor {factor.name!r} is constant{nearly}; leave it out")
        if factor.kind == "categorical":
            count = len(np.unique(column))
            if count > min(4 * MOST_CLASSES, len(column) // 2):
                raise InputError(
                    f"factor {factor.name!r} has {count} categories in {len(column)} rows, "
                    "too many to learn; is it an identifier?"
                )
