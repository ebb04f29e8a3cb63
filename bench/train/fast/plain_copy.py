"""One of a stack's models, trained in plain PyTorch beside it, step for step."""

import torch
from torch import Tensor

from ...core.batch import Batch
from ..instance import Instance
from ..plain import Plain
from ..rates import groups_of
from . import conditions
from .own_draws import Call
from .stacked import NotStackable, Stacked, named_tensors

# Relative differences that are put down to rounding.
FLOAT32_TOLERANCE, BFLOAT16_TOLERANCE = 0.01, 0.1  # in losses, gradients and buffers' changes
UPDATE_TOLERANCE = 1e-3  # in what two optimisers make of the same gradient
LAST_BITS = 1e-6
# A gradient may also differ by this many times what the last bits of the batch do to it.
NUDGES, NUDGE_MARGIN = 4, 5

Tensors = dict[str, Tensor]


class PlainCopy:
    def __init__(self, instance: Instance, row: int) -> None:
        self.instance, self.row, self.plain = instance, row, Plain(instance)
        self.tolerance = BFLOAT16_TOLERANCE if instance.recipe.bf16 else FLOAT32_TOLERANCE
        state = conditions.python_state(instance)
        conditions.require_nothing_attached(self.plain, state)
        self.python_state = state.copy()
        # Of the latest step:
        self.start: Tensors = {}
        self.losses = torch.empty(0)
        self.own_draws: list[Call] = []

    def require_python_unchanged(self) -> None:
        if place := self.python_state.difference(conditions.python_state(self.instance)):
            raise NotStackable(f"a step changes {place}, which is not a parameter or a buffer")

    def compute_gradients(self, batch: Batch, index: int) -> None:
        self.start = copied(named_tensors(self.plain.model))
        with self.instance.running():
            self.plain.set_rates(index)
            with conditions.noting_draws(self.plain, index, batch.x.device) as self.own_draws:
                self.losses = self.plain.gradients(batch.of_model(self.row).copy(), index)[0]

    def compare_and_update(
        self, stacked: Stacked, losses: Tensor, batch: Batch, index: int
    ) -> None:
        """Compare losses and gradients, and let the plain optimisers step on the recorded ones.

        Adam makes a full step out of a gradient that is only rounding error, so the weights could
        not otherwise be compared closely.
        """
        same_terms = self.plain.terms == stacked.terms
        if not (same_terms and _near(losses[self.row], self.losses, self.tolerance)):
            raise NotStackable("a recorded step gives another loss than a plain one")
        recorded, batch = stacked.gradients_of(self.row), batch.of_model(self.row)
        with self.instance.running():
            self._compare_gradients(recorded, batch, index)
            for name, gradient in recorded.items():
                self.plain.model.get_parameter(name).grad = gradient.clone()
            with conditions.drawing_nothing(batch.x.device):
                self.plain.update(batch, index)

    def compare_tensors(self, stacked: Stacked) -> None:
        """After both have updated: every weight and buffer must have moved alike."""
        for name, tensor in named_tensors(self.plain.model).items():
            plain, found, start = tensor.detach(), stacked.tensors[name][self.row], self.start[name]
            is_trained = name in stacked.trained
            if not is_trained and torch.equal(found, start):
                alike = torch.equal(plain, start)  # however slowly a moving average moves
            else:
                share, start = UPDATE_TOLERANCE if is_trained else self.tolerance, start.double()
                alike = _near(found - start, plain - start, share, LAST_BITS * start.norm())
            if not alike:
                raise NotStackable(f"a recorded step leaves {name} unlike a plain one")
            plain.copy_(found)  # so that rounding does not add up over the steps

    def _compare_gradients(self, recorded: Tensors, batch: Batch, index: int) -> None:
        expected = self._gradients()
        if expected.keys() != recorded.keys():
            raise NotStackable("the models differ in which weights they train")
        # One weight's gradient may be what is left when much larger numbers cancel.
        floor = self.tolerance**2 * torch.stack([g.norm() for g in expected.values()]).norm()
        unlike = [n for n in expected if not _near(recorded[n], expected[n], self.tolerance, floor)]
        nudged = self._nudged_gradients(batch, index) if unlike else []
        for name in unlike:
            scatter = max(float((other[name] - expected[name]).norm()) for other in nudged)
            if not _near(recorded[name], expected[name], self.tolerance, NUDGE_MARGIN * scatter):
                raise NotStackable(f"recording gives {name} another gradient than a plain step")

    def _gradients(self) -> Tensors:
        optimised = {id(w) for group in groups_of(self.plain.optimizers) for w in group["params"]}
        weights = self.plain.model.named_parameters()
        return {n: w.grad for n, w in weights if id(w) in optimised and w.grad is not None}

    def _nudged_gradients(self, batch: Batch, index: int) -> list[Tensors]:
        """How far rounding alone moves them, which for finite differences is several per cent."""
        after_step, found = copied(named_tensors(self.plain.model)), []
        for number in range(1, NUDGES + 1):
            self._put(self.start)
            self.plain.gradients(batch._replace(x=batch.x * (1 - number * LAST_BITS)), index)
            found.append(self._gradients())
        self._put(after_step)
        return found

    def _put(self, values: Tensors) -> None:
        for name, tensor in named_tensors(self.plain.model).items():
            tensor.detach().copy_(values[name])


def copied(tensors: Tensors) -> Tensors:
    return {name: tensor.detach().clone() for name, tensor in tensors.items()}


def _near(found: Tensor, expected: Tensor, share: float, floor: Tensor | float = 0.0) -> bool:
    if not expected.isfinite().all():
        # A setting that diverges does so either way, and is no reason to slow down the others.
        return not found.isfinite().all()
    return bool((found.double() - expected).norm() <= share * expected.double().norm() + floor)
