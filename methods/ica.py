import numpy as np
from sklearn.decomposition import FastICA

from disbench.methods._linear import Linear


class ICA(Linear):
    """FastICA on the leading principal components."""

    title = "ICA"
    citation = "Hyvärinen 1999"

    def rotation(self, components: np.ndarray) -> np.ndarray:
        ica = FastICA(whiten=False, max_iter=1000, random_state=self.setup.seed)
        return ica.fit(components).components_.T
