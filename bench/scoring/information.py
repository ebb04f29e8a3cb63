"""Binning and plug-in mutual information, as in disentanglement_lib."""

import numpy as np
from scipy.special import entr

BINS = 20


def binned(columns: np.ndarray) -> np.ndarray:
    """Each column's equal-width bin, 0 .. BINS - 1. A constant column falls in one bin."""
    labels = np.zeros(columns.shape, np.uint8)
    for index, column in enumerate(columns.T):
        if np.ptp(column) > 0:
            edges = np.linspace(column.min(), column.max(), BINS + 1)
            labels[:, index] = np.searchsorted(edges[1:-1], column, side="right")
    return labels


def entropy(labels: np.ndarray) -> float:
    return float(entr(np.bincount(labels) / len(labels)).sum())


def mutual_information(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """In nats, between each column of labels in `first` (rows) and each in `second` (columns)."""
    information = np.empty((first.shape[1], second.shape[1]))
    others = [(b, entropy(b)) for b in np.ascontiguousarray(second.T, dtype=np.intp)]
    for row, column in enumerate(first.T):
        a = column.astype(np.intp)
        own, count = entropy(a), a.max() + 1
        information[row] = [own + other - entropy(b * count + a) for b, other in others]
    # What is left of an exact zero after rounding would otherwise be ranked and divided by.
    return np.where(information > 1e-12, information, 0.0)
