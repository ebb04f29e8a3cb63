"""Deciding, by trial, how far a method's models can be stacked."""

import pickle
import random
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...core.noise import GLOBAL_RNG, Noise, derived_seed
from ...plugins.options import options_of
from ..engines import (
    Plain,
    Stacked,
    making_tensors_on,
    noise_for,
    seed_global_generators,
)
from ..method import Method
from .optimizers import optimizer_settings
from .own_draws import Call, Noting

Builder = Callable[[], Method]
Batches = Callable[[Noise, int], Tensor]
MODULE_INTERNALS = frozenset(vars(nn.Module()))


class NotStackable(Exception):
    """The models would not train as they do alone."""


def stack(builders: list[Builder], lr: float, batches: Batches) -> Stacked:
    """One engine for all the models, or NotStackable with the reason."""
    try:
        models = [build() for build in builders]
        _require_alike(models, lr)
        x = batches(noise_for(models), 0)
        return Stacked(models, lr, x, *_probe(builders[0](), lr, x[:1]))
    except (NotStackable, MemoryError, torch.OutOfMemoryError):
        raise
    except Exception as error:
        if isinstance(error, AttributeError) and error.name == "seed":
            raise NotStackable("loss() reads the seed") from error
        # Whatever is wrong with the method itself will be raised again when it runs alone.
        raise NotStackable(" ".join(str(error).split())) from error


def _probe(model: Method, lr: float, x: Tensor) -> tuple[Plain, list[Call]]:
    """Take a plain step twice, and refuse side effects that a recorded graph would not repeat."""
    probe = Plain(model, lr)
    before = _python_state(model), [id(buffer) for buffer in model.buffers()]
    # Holding the buffers also keeps their ids from being reused.
    at_first = [(buffer, buffer.clone()) for buffer in model.buffers()]
    noted = Noting()
    with _RefuseExports(), noted:
        losses = probe.gradients(x.clone(), 0)
    if before != (_python_state(model), [id(buffer) for buffer in model.buffers()]):
        raise NotStackable("loss() assigns to an attribute; update a buffer in place instead")
    after_step = _next_random_numbers(x)
    seed_global_generators(derived_seed(model.setup.seed, GLOBAL_RNG))
    with making_tensors_on(x.device):
        for call in noted.calls:
            call()
    if after_step != _next_random_numbers(x):
        raise NotStackable(
            "loss() draws random numbers in a way that cannot be stacked; use `step`"
        )
    if any(m._backward_hooks for m in model.modules()) or any(
        weight._backward_hooks for weight in model.parameters()
    ):
        raise NotStackable("the model has backward hooks")
    for buffer, value in at_first:
        buffer.detach().copy_(value)
    again = probe.gradients(x.clone(), 0)
    if not torch.allclose(again, losses, rtol=1e-6, atol=0, equal_nan=True):
        raise NotStackable("loss() depends on something that changes outside the model's tensors")
    return probe, noted.calls


class _RefuseExports(torch.overrides.TorchFunctionMode):
    """Values that leave torch would be recorded as constants."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in ("numpy", "__array__", "__dlpack__", "tolist"):
            raise NotStackable("loss() turns a tensor into an array or a list")
        return func(*args, **(kwargs or {}))


def _next_random_numbers(x: Tensor) -> tuple[float, ...]:
    from_torch = [float(torch.rand((), device=device)) for device in ("cpu", x.device)]
    return *from_torch, np.random.random(), random.random()  # noqa: NPY002


def _require_alike(models: list[Method], lr: float) -> None:
    """The graph is recorded from the first model, so the rest may differ only in tensors."""
    shared = [
        (
            _python_state(model),
            optimizer_settings(model.optimizers(lr)),
            [model.lr_factor(tenth / 10, "cosine") for tenth in range(10)],
        )
        for model in models
    ]
    if shared.count(shared[0]) < len(shared):
        raise NotStackable(
            "the models differ in optimiser settings, or in attributes that are neither "
            "parameters nor buffers"
        )


def _python_state(model: Method) -> list[Any]:
    floats = {name for name in options_of(type(model)) if type(getattr(model, name)) is float}
    return [
        (path, name, _fingerprint(value))
        for path, module in model.named_modules()
        for name, value in vars(module).items()
        if name not in MODULE_INTERNALS and not (module is model and name in {"setup", *floats})
    ]


def _fingerprint(value: Any) -> object:
    if isinstance(value, np.random.Generator | np.random.RandomState | random.Random):
        return pickle.dumps(value)
    return value.tolist() if isinstance(value, Tensor | np.ndarray) else repr(value)
