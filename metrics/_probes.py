"""Logistic regression as the published metrics use it."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression


def logistic(features: np.ndarray, classes: np.ndarray, **options: Any) -> LogisticRegression:
    # Stopping at 100 iterations is part of these metrics' definitions.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return LogisticRegression(**options).fit(features, classes)
