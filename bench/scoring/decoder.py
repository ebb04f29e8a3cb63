"""What a metric about the decoder may use."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

BATCH = 250


@dataclass(frozen=True)
class Decoder:
    function: Callable[[Tensor], Tensor]  # (B, K) codes to examples, differentiable
    prior: Callable[[int], Tensor]  # that many random codes
    examples: Tensor  # the first scored rows
    codes: Tensor  # and their codes
    posterior: Callable[[Iterable[Tensor]], Tensor] | None = None  # random codes of these batches

    @torch.no_grad()
    def __call__(self, codes: Tensor) -> Tensor:
        """Decoded examples, flattened."""
        return torch.cat([self.function(batch).flatten(1) for batch in codes.split(BATCH)])

    def sampled_codes(self) -> Tensor:
        """One draw from each example's posterior, or its code if the model has none."""
        return self.posterior(self.examples.split(BATCH)) if self.posterior else self.codes

    @torch.no_grad()
    def column(self, codes: Tensor, latent: int) -> Tensor:
        """A (B, D) Jacobian column, times its latent's spread so that scale cancels."""
        tangent = torch.zeros_like(codes)
        tangent[:, latent] = self.codes[:, latent].std()
        return torch.func.jvp(self.function, (codes.clone(),), (tangent,))[1].flatten(1)

    def jacobian(self, codes: Tensor) -> Tensor:
        """All (B, K, D) columns."""
        return torch.stack([self.column(codes, k) for k in range(codes.shape[1])], dim=1)

    def squared_error(self) -> float:
        """Summed over an example's values, averaged over examples."""
        return float((self(self.codes) - self.examples.flatten(1)).square().sum(1).mean())
