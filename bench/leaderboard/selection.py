"""Choosing a setting from (settings, seeds) scores. Higher is better, and NaN is no score."""

import numpy as np


def by_other_seeds(scores: np.ndarray) -> np.ndarray:
    """For each seed, the setting with the best mean over all the other seeds."""
    scores, present = _finite(scores), ~np.isnan(scores)
    known = np.where(present, scores, 0)
    others = present.sum(1, keepdims=True) - present
    # Rounded, or what subtraction leaves of a seed's own score would break ties.
    scale = np.abs(known).max() or 1
    means = ((known.sum(1, keepdims=True) - known) / scale / others.clip(min=1)).round(12)
    merit = np.where(present & (others > 0), means, -np.inf)
    # A seed with no others to ask chooses for itself.
    alone = np.isinf(merit).all(0)
    return np.where(alone, np.where(present, scores, -np.inf), merit).argmax(0)


def by_mean(scores: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """For each column of `allowed`, the allowed setting with the best mean."""
    scores, present = _finite(scores), ~np.isnan(scores)
    means = np.where(present, scores, 0).sum(1) / present.sum(1).clip(min=1)
    merit = np.where(present.any(1), means, np.finfo(float).min)
    return np.where(allowed, merit[:, None], -np.inf).argmax(0)


def _finite(scores: np.ndarray) -> np.ndarray:
    """With -inf replaced by a score so low that fewer failures always give the better mean."""
    finite = scores[np.isfinite(scores)]
    if not len(finite):
        return np.where(np.isneginf(scores), -1.0, scores)
    width = np.ptp(finite) or abs(finite[0]) or 1
    return np.where(np.isneginf(scores), finite.min() - 2 * scores.shape[1] * width, scores)
