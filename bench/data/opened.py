"""An opened data set: its rows for training, and held-out rows with their factors for scoring."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..core import files
from ..core.devices import making_tensors_on
from ..core.errors import InputError, WrongReturn
from ..core.factors import Factor
from ..core.layouts import in_usual_layout
from ..core.noise import NUISANCE, PIXEL_NOISE, RENDERING, Draw, derived_seed, seed_torch
from ..plugins.file_options import named_files
from ..plugins.loading import blamed_on, load_class
from ..plugins.options import values_of
from ..plugins.origins import Origin, code_origin, options_origin
from ..plugins.sources import Plugin
from .cache import converted, files_digest
from .dataset import Dataset, Generated, Stored, resize
from .mapped import take_rows
from .narrowing import Narrowing
from .nuisance import BRIGHTEST, numbers_needed, shape_with_nuisance

# From this size on, a third of the rows, up to this many, is kept from training and scored.
LARGE = 15_000
FEWEST_ROWS = 30
KEPT_IN_MEMORY = 2**27  # bytes of rendered pictures
MOST_RENDERED_TO_PLAN = 50_000  # pictures, each of which is drawn at full size however small
VALUES_AT_ONCE = 2**20
FEW_COLUMNS = 64  # up to which a full singular value decomposition is quick


@dataclass(frozen=True)
class DataSpec:
    """Enough to open the same data in another process."""

    plugin: Plugin
    options: dict[str, Any]
    folder: Path = Path()  # the sweep file's
    identity: str = ""  # what the data must turn out to be, once that is known

    def dataset(self) -> Dataset:
        return load_class(self.plugin, Dataset)(**self.options)


class OpenDataset:
    def __init__(self, spec: DataSpec, *, only_to_plan: bool = False) -> None:
        self.dataset = dataset = spec.dataset()
        # Examples in memory or mapped, at `position[row]`. None where they are rendered on demand.
        self.held: np.ndarray | None = None
        self.offset, self.scale = np.zeros(1), np.ones(1)
        with blamed_on(spec.plugin):
            self.origin = _origin(spec, dataset)
            self.identity = files.digest(self.origin)
            if spec.identity not in ("", self.identity):
                raise InputError(
                    "the data set's files differ from those the sweep was planned with"
                )
            if isinstance(dataset, Stored):
                is_planning = not spec.identity
                factors, self.values, self.held = converted(
                    dataset, spec.plugin, self.origin, is_planning
                )
            elif isinstance(dataset, Generated):
                factors, self.values = _generated(dataset)
            else:
                raise InputError("a data set extends disbench.Generated or disbench.Stored")
            self.narrowing = narrowing = Narrowing(dataset, factors, self.values)
            self.rows = self._split(narrowing)
            self._prepare_examples(only_to_plan)
            self._prepare_nuisance()
        self.all_factors = factors
        self.varying = narrowing.varying_columns(self.rows)
        self.scored_columns = columns = narrowing.scored_columns(self.rows)
        self.factors = [factors[column] for column in columns]
        self.scored_values = self.values[self.scored_rows][:, columns].astype(np.float64)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def images(self) -> bool:
        return len(self.shape) == 3

    @cached_property
    def label_numbers(self) -> np.ndarray:
        """Each row's label, numbered from 0 among the training rows. It is -1 for other rows."""
        numbers = np.full(len(self.values), -1)
        if self.dataset.labels:
            labels = self.values[self.training_rows, self.narrowing.column(self.dataset.labels)]
            numbers[self.training_rows] = np.unique(labels, return_inverse=True)[1]
        return numbers

    @property
    def label_count(self) -> int:
        return int(self.label_numbers.max()) + 1

    @property
    def constant_factors(self) -> list[str]:
        """Those that are so in the data itself, and not by `fix` or `vary`."""
        spans = np.ptp(self.values, axis=0)
        columns = [c for c in np.flatnonzero(spans == 0) if c not in self.narrowing.fixed]
        return [self.all_factors[column].name for column in columns]

    def training_rows_at(self, positions: np.ndarray) -> np.ndarray:
        """From uniform numbers in [0, 1), rows that are distributed as in training."""
        if self.cumulative is None:
            return self.training_rows[(positions * len(self.training_rows)).astype(np.intp)]
        places = np.searchsorted(self.cumulative[:-1], positions)
        return self.training_rows[places]

    def sampled_rows(self, seed: int, most: int) -> np.ndarray:
        """Up to `most` rows, distributed as in training."""
        rng = np.random.default_rng(seed)
        if self.cumulative is None:
            return rng.choice(self.training_rows, min(most, len(self.training_rows)), replace=False)
        return self.training_rows_at(rng.random(most))

    def examples(self, rows: np.ndarray, seed: int = 0) -> Iterator[Tensor]:
        """The rows as a model meets them, noise included, in batches of modest size."""
        if self.held is None:
            return self.examples_at(self.values[rows], seed)
        return self._with_noise(map(self.observe, self._in_batches(rows)), seed)

    def examples_at(self, values: np.ndarray, seed: int) -> Iterator[Tensor]:
        """The same for generated data, at any values of the factors."""
        batches = enumerate(self._in_batches(values))
        return self._with_noise((self.rendered(as_values(b), seed, n) for n, b in batches), seed)

    def _with_noise(self, batches: Iterator[Tensor], seed: int) -> Iterator[Tensor]:
        generator = torch.Generator().manual_seed(seed)
        for x in batches:
            yield in_usual_layout(self.disturbed_by(x, generator))

    def observe(self, rows: np.ndarray) -> Tensor:
        """Noise-free examples: standardised vectors, or pictures within [0, 1]."""
        if self.held is None:
            return self.render(as_values(self.values[rows]))
        return as_floats(torch.from_numpy(take_rows(self.held, self.position[rows])))

    def rendered(self, values: Tensor, seed: int, step: int) -> Tensor:
        """`render` may draw from torch, and must get the same numbers in a resumed run."""
        with torch.random.fork_rng(devices=[values.device] if values.is_cuda else []):
            seed_torch(derived_seed(seed, RENDERING, step))
            x = self.render(values)
        if self.images:
            return x
        return torch.from_numpy(self._standardized(x.numpy()))

    @property
    def is_random(self) -> bool:
        """Whether a row looks different each time that it is drawn."""
        return bool(self._nuisance_count or self.dataset.noise)

    def disturbed(self, x: Tensor, numbers: Callable[[int, Draw], Tensor]) -> Tensor:
        """With nuisance and noise. `numbers` gives a stream's draw for each of the examples."""
        if self._nuisance_count:
            uniform = numbers(NUISANCE, Draw("uniform", (self._nuisance_count,)))
            with making_tensors_on(x.device):
                x = self.dataset.with_nuisance(x, uniform).float()
        if not self.dataset.noise:
            return x
        x = x + self.dataset.noise * numbers(PIXEL_NOISE, Draw("normal", tuple(x.shape[1:])))
        return x.clamp_(0, 1) if self.images else x

    def disturbed_by(self, x: Tensor, generator: torch.Generator | None) -> Tensor:
        return self.disturbed(x, lambda _, draw: draw.sample(len(x), generator))

    def _split(self, narrowing: Narrowing) -> np.ndarray:
        rows = narrowing.kept_rows(can_set=isinstance(self.dataset, Generated))
        if len(rows) < FEWEST_ROWS:
            raise InputError(f"it has {len(rows)} rows, and at least {FEWEST_ROWS} are needed")
        shuffled = np.random.default_rng(0).permutation(rows)
        held = min(len(rows) // 3, LARGE) if len(rows) >= LARGE else 0
        self.scored_rows = shuffled[:held] if held else shuffled
        seen = shuffled if self.dataset.train_on_scored else shuffled[held:]
        if self.dataset.draw_scored:
            pool = rows if self.dataset.train_on_scored else self.scored_rows
            self.scored_rows = np.random.default_rng(0).choice(pool, LARGE)
        self.training_rows = narrowing.outside_held_out(seen)
        self.correlation, self.cumulative = narrowing.correlation(self.training_rows), None
        if self.correlation:
            self.cumulative = self.correlation.cumulative(self.values[self.training_rows])
        return rows

    def _prepare_examples(self, only_to_plan: bool) -> None:
        self.position = np.arange(len(self.values))
        self._shape = tuple(self.observe(self.rows[:2]).shape[1:])
        if self.held is None:
            is_too_large = len(self.rows) * np.prod(self.shape) > KEPT_IN_MEMORY
            is_too_slow = only_to_plan and len(self.rows) > MOST_RENDERED_TO_PLAN
            if self.images and (is_too_large or is_too_slow):
                if only_to_plan:
                    _require_in_range(self.observe(self.scored_rows[:FEWEST_ROWS]))
                return
            # Vectors are rendered once, so a generator may add noise of its own.
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(0)
                blocks = [self._packed(self.observe(b)) for b in self._in_batches(self.rows)]
            self.held = np.concatenate(blocks)
            self.position[self.rows] = np.arange(len(self.rows))
        if not self.images:
            self._standardize(np.asarray(self.held))

    def _prepare_nuisance(self) -> None:
        """It may change the examples' shape, as colour does."""
        self._nuisance_count = count = numbers_needed(self.dataset, self.shape)
        if count:
            clean = self.observe(self.rows[:FEWEST_ROWS])
            self._shape = shape_with_nuisance(self.dataset, clean, count)

    def _standardize(self, vectors: np.ndarray) -> None:
        """Centre, and give the first principal component unit variance."""
        if self.dataset.size:
            raise InputError("`size` applies to pictures, and this data set holds vectors")
        if not np.isfinite(vectors).all():
            row, column = np.argwhere(~np.isfinite(vectors))[0]
            raise InputError(f"row {row + 1}, column {column + 1} is missing or not finite")
        rows = self.training_rows[:LARGE]
        positions = self.position[rows]
        seen = vectors[positions].astype(np.float64)
        if not np.ptp(seen, axis=0).any():
            raise InputError("all of its examples are the same")
        self.offset = seen.mean(0)
        if self.dataset.standardize == "columns":
            self.scale = np.where(np.ptp(seen, axis=0) > 0, seen.std(0), 1.0)
        seen = (seen - self.offset) / self.scale
        if self.dataset.standardize != "centre":
            self.scale = self.scale * _largest_singular_value(seen) / np.sqrt(len(seen))
        self.held = self._standardized(vectors)

    def _standardized(self, vectors: np.ndarray) -> np.ndarray:
        return ((vectors - self.offset) / self.scale).astype(np.float32)

    def render(self, values: Tensor) -> Tensor:
        assert isinstance(self.dataset, Generated)
        with making_tensors_on(values.device):
            x = self.dataset.render(values)
        if not isinstance(x, Tensor) or x.ndim not in (2, 4) or len(x) != len(values):
            raise WrongReturn(self.dataset.render, "a (B, D) or (B, C, H, W) tensor", x)
        return resize(x.float(), self.dataset.size) if x.ndim == 4 else x

    def _packed(self, x: Tensor) -> np.ndarray:
        if not self.images:
            return x.numpy()
        _require_in_range(x)
        return x.permute(0, 2, 3, 1).mul(255).round().byte().numpy()

    def _in_batches(self, rows: np.ndarray) -> list[np.ndarray]:
        size = VALUES_AT_ONCE // max(int(np.prod(self.shape)), 4096 if self.images else 256)
        return np.split(rows, range(max(size, 1), len(rows), max(size, 1)))


def _require_in_range(pictures: Tensor) -> None:
    if not 0 <= pictures.min() <= pictures.max() <= BRIGHTEST:
        raise InputError("render() must return pictures within [0, 1]")


def _generated(dataset: Generated) -> tuple[list[Factor], np.ndarray]:
    factors = dataset.factors()
    if not isinstance(factors, list | tuple) or not all(isinstance(f, Factor) for f in factors):
        raise WrongReturn(dataset.factors, "a list of disbench.Factor", factors)
    values = dataset.rows(np.random.default_rng(0))
    if not isinstance(values, np.ndarray) or values.shape[1:] != (len(factors),):
        raise WrongReturn(dataset.rows, f"an (N, {len(factors)}) array", values)
    return factors, values


def _origin(spec: DataSpec, dataset: Dataset) -> Origin:
    """All that decides the examples and their split."""
    options, origin = values_of(dataset), code_origin(spec.plugin)
    del options["score"]  # it decides only what the codes are compared with
    if isinstance(dataset, Stored):
        del options["path"]  # only the files that are read from it count
        origin["the content of its files"] = files_digest(dataset, spec.plugin.name)
    # An option that is not set is left out, so that adding one to the harness changes no key.
    given = {name: value for name, value in options.items() if value is not None}
    return origin | options_origin(given | named_files(type(dataset), given, spec.folder))


def as_values(values: np.ndarray) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)


def as_floats(held: Tensor) -> Tensor:
    """Pictures are held as uint8 (N, H, W, C)."""
    return held.permute(0, 3, 1, 2).float().div_(255) if held.ndim == 4 else held


def _largest_singular_value(matrix: np.ndarray) -> float:
    """By Lanczos iteration, which stays linear in the size of wide data."""
    if min(matrix.shape) <= FEW_COLUMNS:
        return float(np.linalg.norm(matrix, 2))
    from scipy.sparse.linalg import svds

    start = np.random.default_rng(0).normal(size=min(matrix.shape))
    return float(svds(matrix, k=1, v0=start, return_singular_vectors=False)[0])
