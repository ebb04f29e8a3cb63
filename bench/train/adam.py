"""A fused Adam's step without torch's Python around it, which takes longer than a small update."""

from typing import Any

import torch
from torch import Tensor
from torch.optim import Adam, AdamW, Optimizer

from .torch_settings import HOOK_TABLES

ONE = torch.ones((), dtype=torch.float32, device="cpu")


def step(optimizer: Optimizer) -> None:
    """The same as `optimizer.step()` to the last bit, for any optimiser."""
    if not _is_bare_adam(optimizer):
        optimizer.step()
        return
    groups = optimizer.param_groups
    reached = [[w for w in group["params"] if w.grad is not None] for group in groups]
    states = [[optimizer.state.get(weight) for weight in weights] for weights in reached]
    if all(map(_is_usual, groups, reached, states, strict=True)):
        with torch.no_grad():
            for group, weights, own in zip(groups, reached, states, strict=True):
                _update(group, weights, own)
    else:
        optimizer.step()


def has_hooks(optimizer: Optimizer) -> bool:
    """A scheduler counts, since it wraps `step`."""
    hooks = optimizer._optimizer_step_pre_hooks or optimizer._optimizer_step_post_hooks
    return bool(hooks) or "step" in vars(optimizer)


def _is_bare_adam(optimizer: Optimizer) -> bool:
    is_adam = type(optimizer) in (Adam, AdamW)
    return is_adam and not has_hooks(optimizer) and not any(HOOK_TABLES.values())


def _is_usual(group: dict[str, Any], weights: list[Any], states: list[Any]) -> bool:
    """torch makes a weight's state at its first step, and sorts weights of several kinds."""
    has_numbers = all(type(number) is float for number in (group["lr"], *group["betas"]))
    is_simple = group["fused"] and has_numbers and not group["amsgrad"]
    are_alike = all(w.is_cpu and w.dtype is torch.float32 and not w.grad.is_sparse for w in weights)
    return bool(is_simple and weights and are_alike and all(states))


def _update(group: dict[str, Any], weights: list[Any], states: list[Any]) -> None:
    counts: list[Tensor] = [state["step"] for state in states]
    torch._foreach_add_(counts, [ONE] * len(counts))
    kernel = torch._fused_adamw_ if group["decoupled_weight_decay"] else torch._fused_adam_
    kernel(
        weights,
        [weight.grad for weight in weights],
        [state["exp_avg"] for state in states],
        [state["exp_avg_sq"] for state in states],
        [],
        counts,
        lr=group["lr"],
        beta1=group["betas"][0],
        beta2=group["betas"][1],
        weight_decay=group["weight_decay"],
        eps=group["eps"],
        amsgrad=False,
        maximize=group["maximize"],
    )
