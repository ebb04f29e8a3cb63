"""Applying the sweep's schedule, without overruling a method that has its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from ..core.errors import WrongReturn
from .method import Method

# Kept in each parameter group that follows the sweep's schedule, so they are saved along with it.
FIRST, LATEST = "disbench_first_lr", "disbench_latest_lr"
OWN = "disbench_own_schedule"

Group = dict[str, Any]


def leave_to_schedulers(reachable: list[Any]) -> None:
    """Mark the groups of every torch scheduler among these objects."""
    for scheduler in reachable:
        if isinstance(scheduler, LRScheduler):
            for group in scheduler.optimizer.param_groups:
                group[OWN] = True


def lr_factor(model: Method, progress: float, schedule: str) -> float:
    factor: Any = model.lr_factor(progress, schedule)
    if not hasattr(factor, "__float__"):
        raise WrongReturn(model.lr_factor, "a number", factor)
    return float(factor)


def follow_schedule(groups: list[Group], model: Method, progress: float, schedule: str) -> None:
    """Set this step's rate in the groups whose rate the method has never set."""
    if scheduled := [group for group in groups if not _is_own(group)]:
        factor = lr_factor(model, progress, schedule)
        for group in scheduled:
            group["lr"] = group[LATEST] = group.setdefault(FIRST, float(group["lr"])) * factor


@contextmanager
def own_rates_scaled(groups: list[Group], model: Method, progress: float) -> Iterator[None]:
    """A method that has both a scheduler and an `lr_factor` gets the product of the two.

    It holds for the update only, since many schedulers compute each rate from the last one.
    """
    own = [group for group in groups if _is_own(group) and group.get("lr") is not None]
    factor = lr_factor(model, progress, "constant") if own else 1
    rates = [(group, group["lr"], group["lr"] * factor) for group in own if factor != 1]
    for group, _, scaled in rates:
        group["lr"] = scaled
    yield
    for group, unscaled, scaled in rates:
        if group["lr"] is scaled:  # unless a hook has set the next one
            group["lr"] = unscaled


def groups_of(optimizers: list[Optimizer]) -> list[Group]:
    return [group for optimizer in optimizers for group in optimizer.param_groups]


def clip_gradients(groups: list[Group]) -> None:
    for group in groups:
        if limit := group.get("clip"):
            for weight in group["params"]:
                if weight.grad is not None:
                    weight.grad = weight.grad.clamp(-limit, limit)


def _is_own(group: Group) -> bool:
    has_no_rate = group.get("lr") is None  # some optimisers find their own
    has_scheduler = "initial_lr" in group  # which other libraries' schedulers also set
    was_set = LATEST in group and group["lr"] != group[LATEST]
    if has_no_rate or has_scheduler or was_set:
        group[OWN] = True
    return group.get(OWN, False)
