"""What the methods with a linear unmixing share."""

import warnings
from collections.abc import Callable

import numpy as np
import torch
from sklearn.decomposition import PCA, FastICA
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor

from disbench import Method, Setup


def independent_axes(components: np.ndarray, seed: int) -> np.ndarray:
    ica = FastICA(whiten=False, max_iter=1000, random_state=seed)
    # Nearly Gaussian components have no best rotation to converge to, and any will do for them.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return ica.fit(components).components_.T


def unmixing_buffers(
    rows: np.ndarray, setup: Setup, rotation: Callable[[np.ndarray], np.ndarray]
) -> dict[str, Tensor]:
    """`rotation` gives the matrix that turns the whitened principal components into codes."""
    pca = PCA(min(setup.latents, *rows.shape), random_state=setup.seed).fit(rows)
    spread = np.sqrt(pca.explained_variance_)
    # Beyond the data's rank there is only rounding error, so those latents stay at zero.
    rank = int((spread > 1e-5 * spread[0]).sum())
    whitening = pca.components_[:rank].T / spread[:rank]
    unmixing = whitening @ rotation((rows - pca.mean_) @ whitening)
    unmixing = np.pad(unmixing, ((0, 0), (0, setup.latents - rank)))
    fitted = {"centre": pca.mean_, "unmixing": unmixing, "mixing": np.linalg.pinv(unmixing)}
    return {name: torch.tensor(array, dtype=torch.float32) for name, array in fitted.items()}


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
        for name, buffer in unmixing_buffers(rows, self.setup, self.rotation).items():
            self.register_buffer(name, buffer)

    def encode(self, x: Tensor) -> Tensor:
        return (x.flatten(1) - self.centre) @ self.unmixing

    def decode(self, z: Tensor) -> Tensor:
        return (z @ self.mixing + self.centre).unflatten(1, self.setup.shape)
