"""What the linear controls share."""

import numpy as np
import torch
from sklearn.decomposition import PCA
from torch import Tensor

from disbench import Method


class Linear(Method):
    """A linear map of the leading principal components."""

    control = True

    centre: Tensor
    unmixing: Tensor
    mixing: Tensor

    def rotation(self, components: np.ndarray) -> np.ndarray:
        """The (K, K) matrix that turns the whitened components into codes."""
        raise NotImplementedError

    def build(self) -> None:
        """There are no networks."""

    def fit(self, x: Tensor) -> None:
        rows = x.flatten(1).numpy()
        rows = rows if self.setup.images else rows.astype(np.float64)
        pca = PCA(min(self.setup.latents, *rows.shape), random_state=self.setup.seed).fit(rows)
        spread = np.sqrt(pca.explained_variance_)
        # Beyond the data's rank there is only rounding error, so those latents stay at zero.
        rank = int((spread > 1e-5 * spread[0]).sum())
        whitening = pca.components_[:rank].T / spread[:rank]
        unmixing = whitening @ self.rotation((rows - pca.mean_) @ whitening)
        unmixing = np.pad(unmixing, ((0, 0), (0, self.setup.latents - rank)))
        fitted = {"centre": pca.mean_, "unmixing": unmixing, "mixing": np.linalg.pinv(unmixing)}
        for name, array in fitted.items():
            self.register_buffer(name, torch.tensor(array, dtype=torch.float32))

    def encode(self, x: Tensor) -> Tensor:
        return (x.flatten(1) - self.centre) @ self.unmixing

    def decode(self, z: Tensor) -> Tensor:
        return (z @ self.mixing + self.centre).unflatten(1, self.setup.shape)
