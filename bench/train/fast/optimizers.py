"""Optimisers over a stack of models."""

from typing import Any

from torch import optim

# These update each number from its own history alone, so models that share one stay independent.
ELEMENTWISE = (
    optim.Adam,
    optim.AdamW,
    optim.SGD,
    optim.RMSprop,
    optim.Adagrad,
    optim.Adadelta,
    optim.Adamax,
    optim.NAdam,
    optim.RAdam,
)


def stacked_optimizer(template: optim.Optimizer, groups: list[dict[str, Any]]) -> optim.Optimizer:
    """An optimiser like `template` over other parameter groups."""
    kind = type(template)
    if kind not in ELEMENTWISE:
        raise ValueError(f"{kind.__name__} is not known to be an element-wise optimiser")
    return kind(groups)


def optimizer_settings(optimizers: list[optim.Optimizer]) -> list[object]:
    return [
        (type(optimizer), group | {"params": len(group["params"])})
        for optimizer in optimizers
        for group in optimizer.param_groups
    ]
