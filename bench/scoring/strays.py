"""Drawing in the few values that lie far outside the rest of their column."""

import numpy as np

HANDFUL = 10
# A stray lies past the bulk by more than all three of these multiples.
OF_WIDTH = 0.5
OF_TAIL = 8  # so that a long, smooth tail such as a log-normal's is left alone
OF_GAP = 1.5  # so that a quantised column's next level is left alone
OF_CLASS = 3  # times as far out as most of its rare class, beyond which a value is alone


def handful_of(rows: int) -> int:
    return min(max(HANDFUL, rows // 1000), rows // 50)


def rare_classes(values: np.ndarray) -> list[np.ndarray]:
    """For each rare value of some factor, the rows that share it."""
    found = []
    for column in values.T:
        _, classes, counts = np.unique(column, return_inverse=True, return_counts=True)
        is_rare = (counts > 1) & (counts <= handful_of(len(values)))
        if counts[~is_rare & (counts > 1)].sum() >= len(values) / 2:  # it has classes at all
            found += [np.flatnonzero(classes == number) for number in np.flatnonzero(is_rare)]
    return found


def clip_strays(column: np.ndarray, classes: list[np.ndarray]) -> np.ndarray:
    """Move each stray, in place, to the farthest value that is none. Returns their rows.

    A value that lies far out together with its rare class is none, since that is its meaning.
    """
    most = handful_of(len(column))
    if not most or not np.isfinite(column).all():
        return np.array([], int)
    ordered = np.sort(column)
    bulk = ordered[most:-most]
    least_reach = max(OF_WIDTH * (bulk[-1] - bulk[0]), OF_GAP * np.diff(bulk).max())
    tail = 9 * most
    low = bulk[0] - max(least_reach, OF_TAIL * (bulk[tail] - bulk[0]))
    high = bulk[-1] + max(least_reach, OF_TAIL * (bulk[-1] - bulk[-1 - tail]))
    is_stray = (column < low) | (column > high)
    for rows in classes if is_stray.any() else []:
        distances = np.abs(column[rows] - bulk[len(bulk) // 2])
        usual = np.quantile(distances, 0.5, method="lower")
        is_stray[rows[distances <= OF_CLASS * usual]] = False
    if is_stray.any():
        kept = column[~is_stray]
        column.clip(kept.min(), kept.max(), out=column)
    return np.flatnonzero(is_stray)
