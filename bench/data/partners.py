"""Ways to propose a partner for a training row. pairs.py decides which proposals stand."""

from typing import NamedTuple

import numpy as np

from ..core.errors import InputError
from ..core.supervision import Neighbours, Pairs
from .dataset import LARGEST_GRID, Generated
from .opened import OpenDataset

NO_ROW = -1
REDRAWS = 32  # of a step that leaves a factor's range, or of a value that is not new
MOST_GRID_VALUES = 1024  # of a stored factor, for it to be an axis of a grid
SURELY_DEPENDENT = 6  # standard errors of a correlation


class Proposals(NamedTuple):
    rows: np.ndarray  # NO_ROW where the partner is no training row
    values: np.ndarray
    valid: np.ndarray


class Groups:
    """Another training row of the same group."""

    renders = False

    def __init__(self, data: OpenDataset, column: str) -> None:
        self.data = data
        self.group = data.values[:, data.narrowing.column(column)]
        self.rows = data.training_rows[np.argsort(self.group[data.training_rows], kind="stable")]
        self.groups = self.group[self.rows]

    def propose(self, rng: np.random.Generator, anchors: np.ndarray) -> Proposals:
        rows = _any_match(rng, self.rows, self.groups, self.group[anchors])
        return Proposals(rows, self.data.values[rows], rows != anchors)


class Times:
    """The next row in time, within a group if there are groups, where it is a training row too."""

    renders = False

    def __init__(self, data: OpenDataset, column: str) -> None:
        self.data, column_of = data, data.narrowing.column
        if data.all_factors[column_of(column)].kind == "categorical":
            raise InputError(f"`times` takes numbers or dates like 2024-12-31, unlike {column!r}")
        time, group = data.values[:, column_of(column)], np.zeros(len(data.values))
        if data.dataset.groups:
            group = data.values[:, column_of(data.dataset.groups)]
        ordered = np.lexsort((time, group))
        earlier, later = ordered[:-1], ordered[1:]
        same_group = group[earlier] == group[later]
        if (same_group & (time[earlier] == time[later])).any():
            raise InputError(
                f"two rows share a value of {column!r}, so their order is unknown; "
                "if there are several sequences, name the column that tells them apart as `groups`"
            )
        follows = same_group & np.isin(later, data.training_rows)
        self.following = np.full(len(data.values), NO_ROW)
        self.following[earlier[follows]] = later[follows]

    def propose(self, rng: np.random.Generator, anchors: np.ndarray) -> Proposals:
        rows = self.following[anchors]
        return Proposals(rows, self.data.values[rows], rows != NO_ROW)


class Moves:
    """The anchor with some of its factors moved: looked up on a grid, or else rendered anew."""

    def __init__(self, data: OpenDataset, sees: Pairs | Neighbours) -> None:
        self.data, self.sees = data, sees
        self.columns = np.array(data.varying, int)
        # A label is never moved, and must not change by accident either.
        labels = [data.narrowing.column(name) for name in [data.dataset.labels] if name]
        self.levels = {c: np.unique(data.values[data.rows, c]) for c in data.varying + labels}
        self.renders = _has_rows_between(data)
        self._require_movable()
        # The rows to find partners among, or else the rows that no partner may be.
        known = data.training_rows
        if self.renders:
            known = np.setdiff1d(data.scored_rows, data.training_rows)
        self.multipliers = np.random.default_rng(0).integers(
            2**64, size=len(self.levels), dtype="u8"
        )
        cells = self._cells(data.values[known])
        order = np.argsort(cells, kind="stable")
        self.known, self.cells = known[order], cells[order]

    def propose(self, rng: np.random.Generator, anchors: np.ndarray) -> Proposals:
        start = self.data.values[anchors].astype(np.float64)
        if isinstance(self.sees, Pairs):
            values, fewest_changes = self._redrawn(rng, start, self.sees), self.sees.changed
        else:
            values, fewest_changes = self._stepped(rng, start, self.sees), 1
        valid = (values != start).sum(1) >= fewest_changes
        rows = _any_match(rng, self.known, self.cells, self._cells(values))
        if not self.renders:
            return Proposals(rows, values, valid & (rows != NO_ROW))
        valid &= (rows == NO_ROW) & ~self.data.narrowing.is_held_out(values)
        return Proposals(np.full(len(rows), NO_ROW), values, valid)

    def _redrawn(self, rng: np.random.Generator, start: np.ndarray, sees: Pairs) -> np.ndarray:
        """Each chosen factor takes its value in another row, and so keeps its distribution."""
        values, rows = start.copy(), self.data.rows
        chosen = self.columns[rng.random((len(start), len(self.columns))).argsort(1)]
        for column in chosen[:, : sees.changed].T:
            waiting = np.arange(len(start))
            for _ in range(REDRAWS):
                places, donors = (waiting, column[waiting]), rng.choice(rows, len(waiting))
                values[places] = self.data.values[donors, column[waiting]]
                waiting = waiting[values[places] == start[places]]
                if not len(waiting):
                    break
        return values

    def _stepped(self, rng: np.random.Generator, start: np.ndarray, sees: Neighbours) -> np.ndarray:
        values = start.copy()
        for column in self.columns:
            factor, levels = self.data.all_factors[column], self.levels[column]
            if factor.kind == "categorical":
                continue
            is_cyclic = factor.kind == "cyclic"
            if self.renders and not factor.size:
                span = factor.high - factor.low
                shares = (start[:, column] - factor.low) / span
                steps = _steps(rng, shares, 1, sees.scale, sees.noise, is_cyclic, whole=False)
                values[:, column] += span * steps
            else:
                # SlowVAE's rule: a factor of n values moves by a step of scale ln n.
                places, count = np.searchsorted(levels, start[:, column]), len(levels)
                steps = _steps(rng, places, count, np.log(count), sees.noise, is_cyclic, whole=True)
                values[:, column] = levels[places + steps.astype(int)]
        return values

    def _cells(self, values: np.ndarray) -> np.ndarray:
        """A hash of each row's factors, since a grid of many factors overflows any numbering."""
        cells = np.zeros(len(values), np.uint64)
        for column, multiplier in zip(self.levels, self.multipliers, strict=True):
            place = np.searchsorted(self.levels[column], values[:, column]).astype(np.uint64)
            is_level = self.levels[column].take(place, mode="clip") == values[:, column]
            cells += (2 * place + is_level) * multiplier
        return cells

    def _require_movable(self) -> None:
        data, count = self.data, len(self.columns)
        column = "groups" if isinstance(self.sees, Pairs) else "times"
        if not count:
            raise InputError(f"it has no factors to make pairs by; name a column as `{column}`")
        if isinstance(self.sees, Pairs) and self.sees.changed > count:
            raise InputError(f"it has {count} factors, so {self.sees.changed} cannot change")
        for c in [] if self.renders else self.columns:
            if len(self.levels[c]) > min(MOST_GRID_VALUES, len(data.rows) // 2):
                raise InputError(
                    f"its rows do not lie on a grid, since few share a value of "
                    f"{data.all_factors[c].name!r}; name a column as `{column}`"
                )
        if self.renders and _are_dependent(data.values[data.rows][:, self.columns]):
            raise InputError("its factors depend on each other, so one cannot be moved alone")


def _has_rows_between(data: OpenDataset) -> bool:
    """Whether it is generated, and its rows are only a sample of what it can render."""
    sizes = [data.all_factors[column].size or np.inf for column in range(len(data.all_factors))]
    return isinstance(data.dataset, Generated) and np.prod(sizes, dtype=float) > LARGEST_GRID


def _are_dependent(values: np.ndarray) -> bool:
    """By the correlations of their ranks, and of the ranks' distances from the middle."""
    rows, count = values.shape
    ranks = np.column_stack([np.searchsorted(np.sort(column), column) for column in values.T])
    jitter = np.random.default_rng(0).random((rows, 2 * count))  # so that no column is constant
    features = np.hstack([ranks, abs(ranks - ranks.mean(0))]) + jitter
    across_factors = np.tile(~np.eye(count, dtype=bool), (2, 2))
    correlations = np.asarray(np.corrcoef(features.T))[across_factors]
    return bool((abs(correlations) > SURELY_DEPENDENT / np.sqrt(rows)).any())


def _any_match(
    rng: np.random.Generator, rows: np.ndarray, sorted_keys: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    """For each wanted key, a random one of the rows that have it."""
    first = np.searchsorted(sorted_keys, wanted)
    count = np.searchsorted(sorted_keys, wanted, side="right") - first
    offsets: np.ndarray = rng.random(len(wanted)) * count
    chosen: np.ndarray = first + offsets.astype(np.intp)
    found = np.full(len(wanted), NO_ROW)
    has_match = count > 0
    positions = chosen[has_match]
    found[has_match] = rows[positions]
    return found


def _steps(
    rng: np.random.Generator,
    places: np.ndarray,
    end: float,
    scale: float,
    noise: str,
    is_cyclic: bool,
    whole: bool,
) -> np.ndarray:
    """Steps that keep `places` within [0, end), by going round a circle or by drawing again."""
    draw = rng.laplace if noise == "laplace" else rng.normal
    steps, waiting = np.zeros(len(places)), np.arange(len(places))
    for _ in range(REDRAWS):
        drawn = draw(0, scale, len(waiting))
        moved = places[waiting] + (drawn.round() if whole else drawn)
        moved = moved % end if is_cyclic else moved
        inside = (moved >= 0) & (moved < end)
        steps[waiting[inside]] = (moved - places[waiting])[inside]
        waiting = waiting[~inside]
        if not len(waiting):
            break
    return steps
