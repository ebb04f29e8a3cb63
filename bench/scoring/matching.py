"""Rank correlations between latents and factors, and matching the two one to one."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import rankdata

from .metric import FactorMean


def unit_ranks(columns: np.ndarray) -> np.ndarray:
    """Centred ranks of unit length, whose dot products are Spearman correlations."""
    centred = np.empty(columns.T.shape)
    for row, column in zip(centred, columns.T, strict=True):  # one at a time, to spare memory
        row[:] = rankdata(column) - (len(column) + 1) / 2
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    centred /= np.where(lengths > 0, lengths, 1)
    return centred.T


def spearman(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Absolute rank correlations between columns. A constant column correlates with nothing."""
    return np.abs(unit_ranks(first).T @ unit_ranks(second)).clip(max=1)


def matched_mean(scores: np.ndarray, by: np.ndarray | None = None) -> float:
    """The mean over columns after the best one-to-one matching. An unmatched column counts as 0."""
    rows, columns = linear_sum_assignment(scores if by is None else by, maximize=True)
    matched = np.zeros(scores.shape[1])
    matched[columns] = scores[rows, columns]
    return FactorMean(matched, matrix=scores)
