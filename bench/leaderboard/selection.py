"""Choosing a setting from (settings, seeds) scores. Higher is better, and NaN is not yet run."""

import numpy as np


def by_other_seeds(scores: np.ndarray) -> np.ndarray:
    """For each seed, the setting with the best mean over all the other seeds."""
    present = ~np.isnan(scores)
    known = np.where(present, scores, 0)
    others = present.sum(1, keepdims=True) - present
    # Rounded, or what subtraction leaves of a seed's own score would break ties.
    scale = np.abs(known).max() or 1
    means = ((known.sum(1, keepdims=True) - known) / scale / others.clip(min=1)).round(12)
    merit = np.where(present & (others > 0), means, -np.inf)
    # A seed with no others to ask chooses for itself.
    alone = np.isinf(merit).all(0)
    return np.where(alone, np.where(present, scores, -np.inf), merit).argmax(0)


def by_label_free_score(scores: np.ndarray, finished: np.ndarray) -> np.ndarray:
    """For each seed, the setting with the best mean among those that it has finished."""
    present = ~np.isnan(scores)
    means = np.where(present, scores, 0).sum(1) / present.sum(1).clip(min=1)
    merit = np.where(present.any(1), means, np.finfo(float).min)
    return np.where(finished, merit[:, None], -np.inf).argmax(0)
