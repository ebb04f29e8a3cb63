"""The base class of methods that wrap a scikit-learn transformer."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .method import Method

TRUSTED_PACKAGES = ("sklearn.", "scipy.sparse.", "numpy.dtype")


class Transformer(Method):
    """Fitted on flattened training rows, and stored without pickle. It has no decoder."""

    def transformer(self) -> Any:
        """The unfitted estimator, made of scikit-learn's own classes."""
        raise NotImplementedError

    def build(self) -> None:
        self._fitted: Any = None

    def fit(self, x: Tensor) -> None:
        import skops.io

        saved = skops.io.dumps(self.transformer().fit(x.flatten(1).double().numpy()))
        self.register_buffer("saved", torch.frombuffer(bytearray(saved), dtype=torch.uint8))

    def encode(self, x: Tensor) -> Tensor:
        import skops.io

        if self._fitted is None:
            saved = self.get_buffer("saved").numpy().tobytes()
            kinds = skops.io.get_untrusted_types(data=saved)
            self._fitted = skops.io.loads(
                saved, [k for k in kinds if k.startswith(TRUSTED_PACKAGES)]
            )
        codes = self._fitted.transform(x.flatten(1).double().numpy())
        return torch.tensor(np.asarray(codes), dtype=torch.float32)
