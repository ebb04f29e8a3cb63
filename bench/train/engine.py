"""What the training loop asks of whatever takes its steps."""

from typing import Protocol

import torch
from torch import Tensor

from ..core.batch import Batch
from ..core.noise import Noise
from .instance import Instance
from .state.capturing import State

# After one of these, the process may be unfit for any further run.
WORKER_FAULTS = (MemoryError, torch.OutOfMemoryError, torch.AcceleratorError)


class TrainingData(Protocol):
    """All that training sees of a data set. It has no factors."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def batches(self, noise: Noise, step: int, size: int) -> Batch: ...

    def sample(self, seed: int, most: int) -> Batch: ...


class Engine(Protocol):
    """Ordinary PyTorch for one model, or a recorded graph for a stack of them."""

    instances: list[Instance]
    noise: Noise
    terms: list[str]  # the names of the loss terms so far

    def take_step(self, batch: Batch, index: int) -> Tensor:
        """Update each model from its row of the batch, and return the (models, terms) losses."""

    def require_valid(self) -> None:
        """Raise if the steps so far may not be the ones that the method's code describes."""

    def state(self) -> State:
        """All that a later step may depend on."""

    def restore(self, saved: State) -> str | None:
        """Put a state back. Returns the place of something that could not be, or None."""
