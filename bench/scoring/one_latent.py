"""How much of a factor one latent explains by itself."""

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.stats import rankdata

from .metric import Sample

MOST_ARCS = 128


def explained_by_one_latent(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """(latents, factors) shares of variance explained, on the training rows and the test rows.

    The map is monotone for ordered and continuous factors. A category may sit anywhere on the
    latent and a circle may be cut anywhere, so those get a step function.
    """
    shares = np.zeros((2, sample.codes.shape[1], len(sample.factors)))
    targets = [_target(sample, column) for column in range(len(sample.factors))]
    for latent in np.flatnonzero(~sample.constant):
        z = rankdata(sample.codes[:, latent])
        levels, level = np.unique(z[sample.train], return_inverse=True)
        for column, (factor, target) in enumerate(zip(sample.factors, targets, strict=True)):
            if factor.kind in ("categorical", "cyclic"):
                errors = _step_errors(sample, column, z, target)
            else:
                errors = _monotone_errors(sample, z, target, levels, level)
            for part, rows in enumerate((sample.train, sample.test)):
                if spread := _spread(target[rows]):
                    shares[part, latent, column] = max(1 - errors[rows].mean() / spread, 0)
    return shares[0], shares[1]


def _target(sample: Sample, column: int) -> np.ndarray:
    """Class numbers, points on the unit circle as complex numbers, or ranks."""
    values, kind = sample.values[:, column], sample.factors[column].kind
    if kind == "categorical":
        return sample.classes[:, column]
    if kind != "cyclic":
        return rankdata(values)
    # Any unit will do: the circle closes one typical gap after the largest value.
    distinct = len(np.unique(values))
    return np.exp(2j * np.pi * values / (np.ptp(values) * distinct / (distinct - 1)))


def _spread(target: np.ndarray) -> float:
    if target.dtype.kind == "i":  # the variance of one-hot vectors
        return float(1 - np.square(np.bincount(target) / len(target)).sum())
    return float(target.var())


def _monotone_errors(
    sample: Sample, z: np.ndarray, target: np.ndarray, levels: np.ndarray, level: np.ndarray
) -> np.ndarray:
    counts = np.bincount(level)
    means = np.bincount(level, target[sample.train]) / counts
    fits = [isotonic_regression(means, weights=counts, increasing=up).x for up in (True, False)]
    best = min(fits, key=lambda fit: counts @ (fit - means) ** 2)
    return (np.interp(z, levels, best) - target) ** 2


def _step_errors(sample: Sample, column: int, z: np.ndarray, target: np.ndarray) -> np.ndarray:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    z, train = z[:, None], sample.train
    arcs = int(np.clip(2 * np.sqrt(len(train)), 16, MOST_ARCS))
    # One more step than there are values, for the value that the seam runs through.
    steps = sample.classes[:, column].max() + 2 if sample.discrete[column] else arcs
    if target.dtype.kind == "c":
        points = np.column_stack([target.real, target.imag])
        tree = DecisionTreeRegressor(max_leaf_nodes=steps).fit(z[train], points[train])
        return np.square(tree.predict(z) - points).sum(1)
    leaves = DecisionTreeClassifier(max_leaf_nodes=steps).fit(z[train], target[train]).apply(z)
    shares = np.zeros((leaves.max() + 1, target.max() + 1))
    np.add.at(shares, (leaves[train], target[train]), 1)
    shares /= shares.sum(1, keepdims=True).clip(min=1)
    return 1 - 2 * shares[leaves, target] + np.square(shares).sum(1)[leaves]
