import numpy as np

from disbench.methods._linear import Linear


class PCA(Linear):
    """The leading principal components, whitened."""

    title = "PCA"
    citation = "Pearson 1901"

    def rotation(self, components: np.ndarray) -> np.ndarray:
        return np.eye(components.shape[1])
