"""What the harness hands to a loss at each step: the time, noise and Jacobian products."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..core.noise import Draw

# torch's forward mode uses `torch.jit.script` itself, and then warns of that.
warnings.filterwarnings(
    "ignore", "`torch.jit.script` is", module=r"torch\.(_decomp|jit\._recursive)"
)
# Up to this many latents x outputs, a whole Jacobian costs little more than a sample of it.
EXACT_JACOBIAN_ENTRIES = 1024
NOT_A_FUNCTION = (
    "a Jacobian cannot be taken through a layer that updates its state, as batch norm does, or "
    "that is random, as dropout is. Use GroupNorm or LayerNorm in the decoder, and no dropout."
)


class Jacobian(NamedTuple):
    output: Tensor  # (B, ...), the function's value
    columns: Tensor  # (B, M, D), all K columns or M of them drawn without replacement
    picked: Tensor  # (B, M, K), one-hot: the latent of each column

    def select(self, per_latent: Tensor) -> Tensor:
        """From (B, K) values, the (B, M) that belong to the columns."""
        return (self.picked * per_latent.unsqueeze(1)).sum(2)

    def column_sum(self, per_column: Tensor) -> Tensor:
        """From (B, M) values, an unbiased estimate of their sum over all K columns."""
        _, taken, latents = self.picked.shape
        return per_column.sum(1) * (latents / taken)

    def gram_sum(self, per_pair: Tensor) -> Tensor:
        """From (B, M, M) values, an unbiased estimate of their sum over all K x K pairs."""
        _, taken, latents = self.picked.shape
        if taken == 1 < latents:
            raise ValueError("a sum over pairs needs a Jacobian with at least 2 columns")
        pairs = latents * (latents - 1) / max(taken * (taken - 1), 1)
        weights = pairs + (latents / taken - pairs) * torch.eye(taken, device=per_pair.device)
        return (per_pair * weights).sum((1, 2))


class Step:
    """`index` counts from 0 and `progress` runs from 0 to 1. Both are tensors."""

    def __init__(
        self,
        index: Tensor,
        steps: int,
        supply: Callable[[int, Draw], Tensor],
        labels: Tensor | None = None,
    ) -> None:
        self.index = index
        self.progress = index / steps
        self.draws: list[Draw] = []
        self._supply, self._labels = supply, labels

    @property
    def labels(self) -> Tensor:
        """Each example's label, from 0 to `setup.labels` - 1."""
        if self._labels is None:
            raise TypeError("only a method with `sees = Labels()` is given labels")
        return self._labels

    def normal(self, shape: Sequence[int]) -> Tensor:
        return self._draw(Draw("normal", tuple(shape)))

    def uniform(self, shape: Sequence[int], low: float = 0.0, high: float = 1.0) -> Tensor:
        return low + (high - low) * self._draw(Draw("uniform", tuple(shape)))

    def jacobian(
        self, function: Callable[[Tensor], Tensor], z: Tensor, columns: int | None = None
    ) -> Jacobian:
        """The Jacobian of `function` at each row of `z`, in forward mode.

        With `columns`, only that many random columns are taken at each row.
        """
        rows, latents = z.shape
        picked = torch.eye(latents, device=z.device).expand(rows, -1, -1)
        if columns is not None and columns < latents:
            order = self.uniform(z.shape).argsort(1)[:, :columns, None]
            picked = (order == torch.arange(latents, device=z.device)).to(z.dtype)
        # Mapping over the tangents alone evaluates the function itself only once.
        product = torch.vmap(lambda tangent: torch.func.jvp(function, (z,), (tangent,))[:2])
        try:
            outputs, products = product(picked.transpose(0, 1).to(z.dtype))
        except RuntimeError as error:
            # torch's own words speak only of its transforms.
            if any(sign in str(error) for sign in ("mutate a captured", "randomness error")):
                raise RuntimeError(NOT_A_FUNCTION) from error
            raise
        return Jacobian(outputs[0], products.flatten(2).transpose(0, 1), picked)

    def _draw(self, draw: Draw) -> Tensor:
        self.draws.append(draw)
        return self._supply(len(self.draws) - 1, draw)
