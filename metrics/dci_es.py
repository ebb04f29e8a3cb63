import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from disbench import FactorMean, Metric, Sample

DEPTHS = np.array([1, 2, 3, 4, 8, 10, 12, 14, 16, 18, 20, 32])
TREES = 10


class DCIES(Metric):
    """Explicitness: how soon forests of rising depth reach their best loss on each factor."""

    title = "DCI-ES explicitness"
    citation = "Eastwood et al. 2023"
    bounds = (-1, 1)

    def score(self, sample: Sample) -> float:
        factors = range(len(sample.factors))
        return FactorMean([explicitness(DEPTHS, relative_losses(sample, f)) for f in factors])


def explicitness(capacities: np.ndarray, losses: np.ndarray) -> float:
    """`losses` are shares of the loss of a guess that ignores the codes."""
    best_so_far = np.minimum.accumulate(losses.clip(max=1))
    area = np.trapezoid(best_so_far - best_so_far[-1], capacities)
    return float(1 - 2 * area / np.ptp(capacities))


def relative_losses(sample: Sample, factor: int) -> np.ndarray:
    """At each depth, the squared error of the factor's value, or of its classes' chances."""
    is_class = sample.factors[factor].kind in ("categorical", "cyclic")
    target = sample.classes[:, factor] if is_class else sample.values[:, factor]
    kind = RandomForestClassifier if is_class else RandomForestRegressor
    forest = kind(TREES, max_depth=DEPTHS[-1], random_state=sample.seed)
    forest.fit(sample.codes[sample.train], target[sample.train])
    truth = target[sample.test, None]
    truth = (truth == forest.classes_).astype(float) if is_class else truth
    # A tree that is cut off at some depth is the tree of that depth, so one forest serves for all.
    predictions = np.zeros((len(DEPTHS), *truth.shape))
    for tree in forest.estimators_:
        paths = tree.decision_path(sample.codes[sample.test])
        starts, ends = paths.indptr[:-1], paths.indptr[1:] - 1
        nodes = paths.indices[np.minimum(starts + DEPTHS[:, None], ends)]
        predictions += tree.tree_.value[nodes, 0] / TREES
    return np.square(predictions - truth).sum(2).mean(1) / (truth.var(0).sum() or 1)
