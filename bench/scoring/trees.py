"""Growing many depth-3 least-squares trees on the same rows at once.

One sparse product gives every tree's histograms. Thresholds are then searched row by row around
the best bin edge and around the node's own borders. Exact trees cut single rows off there, and
histograms alone would credit those gains to the wrong latents.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

DEPTH = 3
LEAVES = 2**DEPTH
BINS = 128
CACHED_CELLS = 2**15  # of a histogram, whose gains are computed in blocks of this size
SHORT_SLICE = 200  # cells of one bin, below which a call costs more than its additions
MANY_LATENTS = 200  # from which the histograms leave the cache, and are better filled cell by cell
# Bin edges this many rows from each end, where exact trees also cut off single rows.
TAILS = np.array([0, 1, 3, 7, 15, 31])


class Cut(NamedTuple):
    """For each node: a latent, and the last position in its sorted order that goes left."""

    latent: np.ndarray
    position: np.ndarray


class Level(NamedTuple):
    """The nodes at one depth: every tree's first, then every tree's second, and so on."""

    inside: np.ndarray  # (nodes, train and test rows)
    sums: np.ndarray  # (bins, latents, nodes) of the residuals, cumulative over bins
    counts: np.ndarray  # likewise, of the rows
    borders: list[Cut]


class TreeGrower:
    def __init__(self, train: np.ndarray, test: np.ndarray) -> None:
        rows, latents = train.shape
        self.bin_rows = rows // (BINS - 2 * len(TAILS)) + 1
        self.rows, self.bins = rows, min(BINS, rows)
        self.count_type = np.uint16 if rows < 2**16 else np.uint32
        self.order = np.argsort(train.T, axis=1, kind="stable").astype(np.int32)
        self.ranks = np.empty((latents, rows + len(test)), self.count_type)
        self.can_cut = np.zeros((latents, rows), bool)  # after each sorted position
        self.bin_ends = np.full((latents, self.bins), rows - 1)
        self.bin_at = np.empty((latents, rows), np.uint8)
        cells = np.empty((rows, latents), np.int32)
        for latent, order in enumerate(self.order):
            ordered = train[order, latent]
            cuts = np.flatnonzero(np.diff(ordered))
            self.can_cut[latent, cuts] = True
            halfway = ordered[cuts] / 2 + ordered[cuts + 1] / 2
            self.ranks[latent, order] = np.searchsorted(cuts, np.arange(rows))
            self.ranks[latent, rows:] = np.searchsorted(halfway, test[:, latent])
            if len(cuts) >= BINS:
                even = np.linspace(0, rows, BINS + 1 - 2 * len(TAILS))[1:-1]
                wanted = np.concatenate([TAILS, even, rows - 2 - TAILS])
                cuts = np.unique(cuts[np.searchsorted(cuts[:-1], wanted)])
            self.bin_ends[latent, : len(cuts)] = cuts
            self.bin_at[latent] = np.searchsorted(cuts, np.arange(rows))
            cells[order, latent] = self.bin_at[latent].astype(np.int32) * latents + latent
        starts = np.arange(0, cells.size + 1, latents)
        ones = np.ones(cells.size, np.uint8)
        membership = sparse.csc_array((ones, cells.ravel(), starts), (self.bins * latents, rows))
        membership = membership.tocsr() if latents >= MANY_LATENTS else membership
        self.membership = {np.dtype(t): membership.astype(t) for t in (np.float32, self.count_type)}
        self.root_counts = self._histograms(np.ones((rows, 1), self.count_type))

    def grow(self, residual: np.ndarray, gains: np.ndarray) -> np.ndarray:
        """The leaf of every row in each of the (trees, rows) residuals' trees.

        Each split's fall in squared error is added to the (trees, latents) `gains`.
        """
        trees = len(residual)
        by_row = np.ascontiguousarray(residual.T)[:, None]
        leaves = np.zeros((trees, self.ranks.shape[1]), np.uint8)
        counts = self.root_counts.repeat(trees, axis=2)
        level = Level(leaves == 0, self._histograms(by_row), counts, [])
        for depth in range(DEPTH):
            tree = np.arange(len(level.inside)) % trees
            cut, gain = self._best_cuts(level, tree, residual)
            np.add.at(gains, (tree, cut.latent), gain)
            last_left = self.ranks[cut.latent, self.order[cut]]
            right = (self.ranks[cut.latent] > last_left[:, None]) & level.inside
            leaves += leaves + right.reshape(-1, *leaves.shape).any(0)
            if depth < DEPTH - 1:
                level = self._children(level, cut, right, by_row)
        return leaves

    def _children(self, level: Level, cut: Cut, right: np.ndarray, by_row: np.ndarray) -> Level:
        masks = np.ascontiguousarray(right[:, : self.rows].T)
        sums = self._histograms(by_row * masks.reshape(self.rows, -1, by_row.shape[2]))
        counts = self._histograms(masks.astype(self.count_type))
        return Level(
            np.concatenate([level.inside ^ right, right]),
            np.concatenate([level.sums - sums, sums], axis=2),
            np.concatenate([level.counts - counts, counts], axis=2),
            [Cut(*np.tile(border, 2)) for border in [*level.borders, cut]],
        )

    def _histograms(self, weights: np.ndarray) -> np.ndarray:
        """From (rows, nodes) to (bins, latents, nodes)."""
        flat = self.membership[weights.dtype] @ weights.reshape(self.rows, -1)
        totals = flat.reshape(self.bins, -1, flat.shape[1])
        if totals[0].size < SHORT_SLICE:
            return totals.cumsum(0, totals.dtype)
        # Adding whole slices is vectorised, and cumsum along a leading axis is not.
        for previous, current in pairwise(totals):
            current += previous
        return totals

    def _best_cuts(
        self, level: Level, trees: np.ndarray, residual: np.ndarray
    ) -> tuple[Cut, np.ndarray]:
        """`trees` says which tree each node is of."""
        nodes = np.arange(len(trees))
        total, size = level.sums[-1, 0], np.maximum(level.counts[-1, 0], 1).astype(np.float32)
        best_latent = _best_latents(level, total, size)
        best = (slice(None), best_latent, nodes)
        coarse = _gain(level.sums[best], level.counts[best].astype(np.float32), total, size)
        best_edge = self.bin_ends[best_latent, coarse.argmax(0)]

        anchors = [Cut(best_latent, best_edge), *level.borders]
        latent, anchor = (np.stack(part, axis=1)[..., None] for part in zip(*anchors, strict=True))
        node, tree = nodes[:, None, None], trees[:, None, None]
        # A window starts where a bin does, so that the histogram holds all that lies before it.
        before = self.bin_at[latent, np.maximum(anchor + 1 - self.bin_rows, 0)].astype(int) - 1
        start = np.where(before >= 0, self.bin_ends[latent, before] + 1, 0)
        # Tied values can make a bin longer than a window, so the edge itself competes below.
        position = np.minimum(start + np.arange(3 * self.bin_rows), self.rows - 1)
        row = self.order.take(latent * self.rows + position)
        inside = level.inside.take(node * level.inside.shape[1] + row)
        sums = (residual.take(tree * self.rows + row) * inside).cumsum(2)
        sums += (before >= 0) * level.sums[before, latent, node]
        counts = inside.cumsum(2, np.float32) + (before >= 0) * level.counts[before, latent, node]
        fine = _gain(sums, counts, total[:, None, None], size[:, None, None])
        fine *= self.can_cut.take(latent * self.rows + position)

        window, offset = np.divmod(fine.reshape(len(nodes), -1).argmax(1), fine.shape[2])
        gain, edge_gain = fine[nodes, window, offset], coarse.max(0)
        refined = gain >= edge_gain
        chosen = np.where(refined, position[nodes, window, offset], best_edge)
        gain = np.maximum(gain, edge_gain) * size
        chosen[gain <= 0] = self.rows - 1
        return Cut(np.where(refined, latent[nodes, window, 0], best_latent), chosen), gain


def _best_latents(level: Level, total: np.ndarray, size: np.ndarray) -> np.ndarray:
    """For each node, the latent with the best bin edge: `_gain` in place, a block at a time."""
    bins, latents, nodes = level.sums.shape
    # Flat rows, since NumPy is slow to broadcast along a short last axis.
    sums, counts = level.sums.reshape(bins, -1), level.counts.reshape(bins, -1)
    sizes, means = np.tile(size, latents), np.tile(total / size, latents)
    best, width = np.zeros_like(means), max(CACHED_CELLS // len(means), 1)
    for start in range(0, bins, width):
        left = counts[start : start + width].astype(np.float32)
        balance = sizes - left
        balance *= left
        # With an empty side, what is divided by this is only rounding error.
        np.maximum(balance, 1, out=balance)
        left *= means
        left -= sums[start : start + width]
        left *= left
        left /= balance
        np.maximum(best, left.max(0), out=best)
    return best.reshape(latents, nodes).argmax(0)


def _gain(sums: np.ndarray, counts: np.ndarray, total: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The fall in squared error over `size`, from the sums and counts that go left."""
    balance = counts * (size - counts)
    np.copyto(balance, np.inf, where=balance <= 0)  # a split with an empty side gains nothing
    gain = sums - counts * (total / size)
    gain *= gain
    gain /= balance
    return gain
