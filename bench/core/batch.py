"""What one training step is given."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor


class Batch(NamedTuple):
    """With a row for each model. Of pairs, the second half holds the partners of the first."""

    x: Tensor
    labels: Tensor | None = None

    def copy(self) -> Batch:
        """For a loss that may write to its input."""
        return self._changed(Tensor.clone)

    def of_model(self, row: int) -> Batch:
        return self._changed(lambda tensor: tensor[row, None])

    def _changed(self, change: Callable[[Tensor], Tensor]) -> Batch:
        return Batch(change(self.x), None if self.labels is None else change(self.labels))
