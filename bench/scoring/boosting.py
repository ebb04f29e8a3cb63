"""scikit-learn's gradient boosting, with all of a round's trees grown at once.

The algorithm is the same: 100 rounds of depth-3 least-squares trees, one per class, with Newton
steps in the leaves and a rate of 0.1. Only the search for thresholds differs: see trees.py.
"""

import numpy as np

from .trees import LEAVES, TreeGrower

ROUNDS, RATE = 100, 0.1
TREES_AT_ONCE = 64  # to stay in the cache


def boosted_trees(
    train: np.ndarray, targets: list[np.ndarray], test: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Importances (latents x targets) and test predictions. Integer targets are classes."""
    groups: list[list[_Target]] = [[]]
    for target in map(_Target, targets):
        if groups[-1] and sum(len(t.wanted) for t in [*groups[-1], target]) > TREES_AT_ONCE:
            groups.append([])
        groups[-1].append(target)
    grower = TreeGrower(train, test)
    results = [result for group in groups for result in _boost(grower, group)]
    return np.stack([r[0] for r in results], axis=1), [r[1] for r in results]


class _Target:
    """One factor's loss: squared error, or log loss with one tree for two classes."""

    def __init__(self, values: np.ndarray) -> None:
        self.classes = np.unique(values) if values.dtype.kind == "i" else None
        self.shrinkage = RATE
        if self.classes is None:
            self.centre, self.spread = values.mean(), values.std() or 1.0
            self.wanted = ((values - self.centre) / self.spread)[None].astype(np.float32)
            self.start = np.zeros(1)
            return
        self.wanted = (values == self.classes[:, None]).astype(np.float32)
        self.start = np.log(self.wanted.mean(1))
        if len(self.classes) == 2:
            self.wanted, self.start = self.wanted[1:], np.diff(self.start)
        else:
            self.shrinkage *= 1 - 1 / len(self.classes)

    def derivatives(self, raw: np.ndarray, residual: np.ndarray, curvature: np.ndarray) -> None:
        if self.classes is None:
            np.subtract(self.wanted, raw, out=residual)
            curvature.fill(1)
            return
        binary = len(self.classes) == 2
        top = np.maximum(raw[0], 0) if binary else raw.max(0)
        # The floor keeps clear of subnormal numbers, which are slow.
        p = np.exp(np.maximum(raw - top, -30))
        p /= p[0] + np.exp(-top) if binary else p.sum(0)
        np.subtract(self.wanted, p, out=residual)
        np.multiply(p, 1 - p, out=curvature)

    def predict(self, raw: np.ndarray) -> np.ndarray:
        if self.classes is None:
            return raw[0] * self.spread + self.centre
        binary = len(self.classes) == 2
        return self.classes[(raw[0] > 0).astype(int) if binary else raw.argmax(0)]


def _boost(grower: TreeGrower, targets: list[_Target]) -> list[tuple[np.ndarray, np.ndarray]]:
    rows, (latents, all_rows) = grower.rows, grower.ranks.shape
    ends = np.cumsum([len(target.wanted) for target in targets])
    spans = [slice(end - len(t.wanted), end) for t, end in zip(targets, ends, strict=True)]
    wanted = np.concatenate([target.wanted for target in targets])
    start = np.concatenate([target.start for target in targets]).astype(np.float32)
    raw = np.repeat(start[:, None], all_rows, axis=1)
    shrinkage = np.concatenate([[t.shrinkage] * len(t.wanted) for t in targets])
    residual, curvature = np.empty_like(wanted), np.empty_like(wanted)
    gains = np.zeros((len(wanted), latents))
    for _ in range(ROUNDS):
        for target, span in zip(targets, spans, strict=True):
            target.derivatives(raw[span, :rows], residual[span], curvature[span])
        for tree, leaves in enumerate(grower.grow(residual, gains)):
            leaves = leaves.astype(np.intp)
            slope = np.bincount(leaves[:rows], residual[tree], LEAVES)
            bend = np.bincount(leaves[:rows], curvature[tree], LEAVES)
            steps = np.divide(slope, bend, out=np.zeros(LEAVES), where=bend > 0)
            raw[tree] += (shrinkage[tree] * steps).astype(np.float32).take(leaves)
    totals = [gains[span].sum(0) for span in spans]
    return [
        (total / (total.sum() or 1), target.predict(raw[span, rows:]))
        for total, target, span in zip(totals, targets, spans, strict=True)
    ]
