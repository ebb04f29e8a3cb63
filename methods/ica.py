import numpy as np

from disbench.methods._linear import Linear, independent_axes


class ICA(Linear):
    """FastICA on the leading principal components."""

    title = "ICA"
    citation = "Hyvärinen 1999"

    def rotation(self, components: np.ndarray) -> np.ndarray:
        return independent_axes(components, self.setup.seed)
