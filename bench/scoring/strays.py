"""Drawing in the few values that lie far outside the rest of their column."""

import numpy as np

HANDFUL = 10
# A stray lies past the bulk by more than all three of these multiples.
OF_WIDTH = 0.5
OF_TAIL = 8  # so that a long, smooth tail such as a log-normal's is left alone
OF_GAP = 1.5  # so that a quantised column's next level is left alone


def handful_of(rows: int) -> int:
    return min(max(HANDFUL, rows // 1000), rows // 50)


def in_rare_classes(values: np.ndarray) -> np.ndarray:
    """The rows that share a rare value of some factor. To lie far out is then their meaning."""
    rare = np.zeros(len(values), bool)
    for column in values.T:
        _, classes, counts = np.unique(column, return_inverse=True, return_counts=True)
        is_rare = (counts > 1) & (counts <= handful_of(len(values)))
        if counts[~is_rare & (counts > 1)].sum() >= len(values) / 2:  # it has classes at all
            rare |= is_rare[classes]
    return rare


def clip_strays(column: np.ndarray, exempt: np.ndarray) -> np.ndarray:
    """Move each stray, in place, to the farthest value that is none. Returns their rows."""
    most = handful_of(len(column))
    if not most or not np.isfinite(column).all():
        return np.array([], int)
    ordered = np.sort(column)
    bulk = ordered[most:-most]
    least_reach = max(OF_WIDTH * (bulk[-1] - bulk[0]), OF_GAP * np.diff(bulk).max())
    tail = 9 * most
    low = bulk[0] - max(least_reach, OF_TAIL * (bulk[tail] - bulk[0]))
    high = bulk[-1] + max(least_reach, OF_TAIL * (bulk[-1] - bulk[-1 - tail]))
    is_stray = ((column < low) | (column > high)) & ~exempt
    if is_stray.any():
        kept = column[~is_stray]
        column.clip(kept.min(), kept.max(), out=column)
    return np.flatnonzero(is_stray)
