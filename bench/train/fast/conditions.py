"""What a recording assumes, checked before one is made. These catch slips in a class that says it
is stackable. They cannot prove that it is, which is why a class has to say so."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from ...core.devices import making_tensors_on
from ...core.noise import GLOBAL_RNG, derived_seed, seed_global_generators
from ...plugins.options import options_of
from ..adam import has_hooks
from ..instance import Instance
from ..plain import Plain
from ..state.capturing import State
from ..torch_settings import HOOK_TABLES
from .optimizers import optimizer_settings
from .own_draws import Call, Noting
from .stacked import NotStackable, named_tensors


def python_state(instance: Instance) -> State:
    """All of a model's state but its weights, buffers, seed and `float` hyperparameters."""
    model = instance.model
    floats = {n: v for n in options_of(type(model)) if type(v := getattr(model, n)) is float}
    vars(model).update(dict.fromkeys(floats))
    try:
        state = instance.state(named_tensors(model) | {"setup": model.setup})
    finally:
        vars(model).update(floats)
    state.require_complete()
    return state


def require_alike(instances: list[Instance], copies: list[Plain]) -> None:
    """The graph is recorded from the first model, so the rest may differ only in tensors."""
    first = python_state(instances[0])
    for other in instances[1:]:
        if place := first.difference(python_state(other)):
            raise NotStackable(f"{place} differs between the models, and is not a buffer")
    settings = [optimizer_settings(copy.optimizers) for copy in copies]
    if settings.count(settings[0]) < len(settings):
        raise NotStackable("the models differ in their optimisers' settings")


def require_nothing_attached(copy: Plain, state: State) -> None:
    """A stack has optimisers and gradients of its own, which the method's code cannot reach."""
    for optimizer in copy.optimizers:
        if has_hooks(optimizer):
            raise NotStackable("its optimiser has a hook or a scheduler")
    if any(isinstance(value, Optimizer) for value in state.objects):
        raise NotStackable("it keeps its optimiser, as for a scheduler; use lr_factor() instead")
    with copy.instances[0].running():
        has_global_hooks = any(HOOK_TABLES.values())
    modules, weights = copy.model.modules(), copy.model.parameters()
    if (
        has_global_hooks
        or any(module._backward_hooks or module._backward_pre_hooks for module in modules)
        or any(weight._backward_hooks or weight._post_accumulate_grad_hooks for weight in weights)
    ):
        raise NotStackable("it has backward hooks or global ones")


@contextmanager
def noting_draws(copy: Plain, index: int, device: torch.device) -> Iterator[list[Call]]:
    """Around a plain step: the draws that it makes from torch, which a stack must repeat."""
    noted = Noting()
    with _RefuseSideDoors(), noted:
        yield noted.calls
    after_step = _next_random_numbers(device)
    seed_global_generators(derived_seed(copy.noise.seeds[0], GLOBAL_RNG, index))
    with making_tensors_on(device):
        for call in noted.calls:
            call()
    if after_step != _next_random_numbers(device):
        raise NotStackable(
            "loss() draws random numbers in a way that cannot be stacked; use `step`"
        )


@contextmanager
def drawing_nothing(device: torch.device) -> Iterator[None]:
    """Around a plain update, since a stack does not seed each model's."""
    seed_global_generators(0)
    expected = _next_random_numbers(device)
    seed_global_generators(0)
    yield
    if _next_random_numbers(device) != expected:
        raise NotStackable("after_step() draws random numbers")


class _RefuseSideDoors(torch.overrides.TorchFunctionMode):
    """A recording would hold these values as constants, and run a hook's Python only once."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in ("numpy", "__array__", "__dlpack__", "tolist"):
            raise NotStackable("loss() turns a tensor into an array or a list")
        if func is Tensor.register_hook:
            raise NotStackable("loss() puts a hook on a tensor")
        return func(*args, **(kwargs or {}))


def _next_random_numbers(device: torch.device) -> tuple[float, ...]:
    from_torch = [float(torch.rand((), device=where)) for where in ("cpu", device)]
    return *from_torch, np.random.random(), random.random()  # noqa: NPY002
