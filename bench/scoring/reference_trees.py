"""scikit-learn's boosted trees, the estimator that defines DCI."""

import numpy as np
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor


def reference_trees(
    train: np.ndarray, targets: list[np.ndarray], test: np.ndarray, seed: int
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Importances (latents x targets) and test predictions. Integer targets are classes."""
    importances, predictions = [], []
    for target in targets:
        is_class = target.dtype.kind == "i"
        estimator = GradientBoostingClassifier if is_class else GradientBoostingRegressor
        trees = estimator(random_state=seed).fit(train, target)
        # Trees that never split leave 0/0.
        with np.errstate(invalid="ignore"):
            importances.append(np.nan_to_num(trees.feature_importances_))
        predictions.append(trees.predict(test))
    return np.stack(importances, axis=1), predictions
