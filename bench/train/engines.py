"""Two ways to take a training step: ordinary PyTorch for one model, or one graph for a stack."""

import random
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..core.noise import GLOBAL_RNG, Draw, Noise, derived_seed
from ..plugins.options import options_of
from .fast.graph import trace
from .fast.optimizers import stacked_optimizer
from .fast.own_draws import Call, supplying
from .method import Method
from .step import Step


class Engine:
    """Trains `models`. `tensors` holds all that changes in them, apart from optimiser state."""

    models: list[Method]
    optimizers: list[torch.optim.Optimizer]
    tensors: dict[str, Tensor]
    terms: list[str]
    noise: Noise

    def gradients(self, x: Tensor, index: int) -> Tensor:
        """Fill every `.grad` from a batch per model, and return the (models, terms) losses."""
        raise NotImplementedError

    def gradient_of(self, row: int) -> Tensor:
        """One model's latest gradient as a vector, in the order of its optimisers' weights."""
        raise NotImplementedError


class Plain(Engine):
    """Runs any method exactly as written."""

    def __init__(self, model: Method, lr: float) -> None:
        self.models = [model]
        self.optimizers = model.optimizers(lr)
        self.noise = noise_for([model])
        self.terms = []
        self.draws: list[Draw] = []

    @property
    def tensors(self) -> dict[str, Tensor]:  # type: ignore[override]
        return self.models[0].state_dict()

    def gradients(self, x: Tensor, index: int) -> Tensor:
        model = self.models[0]
        seed_global_generators(derived_seed(model.setup.seed, GLOBAL_RNG, index))
        step = Step(
            x.new_full((), index),
            model.setup.steps,
            lambda stream, draw: self.noise.draw(index, stream, draw)[0].clone(),
        )
        with making_tensors_on(x.device):
            terms = model(x[0], step)
        self.terms += [name for name in terms if name not in self.terms]
        self.draws = step.draws
        losses = torch.stack([terms.get(name, x.new_zeros(())) for name in self.terms])
        model.zero_grad()
        losses.sum().backward()
        return losses.detach()[None]

    def gradient_of(self, row: int) -> Tensor:
        weights = [w for o in self.optimizers for group in o.param_groups for w in group["params"]]
        return torch.cat([w.grad.flatten() for w in weights if w.grad is not None])


class Stacked(Engine):
    """Runs the loss and its gradient for all models as one recorded graph.

    Each model's weights become views of the stack's, so the models are always current.
    """

    def __init__(
        self,
        models: list[Method],
        lr: float,
        x: Tensor,
        probe: Plain,
        own_draws: Sequence[Call] = (),
    ) -> None:
        self.models, self.own_draws = models, own_draws
        self.noise = noise_for(models)
        self.terms, self.draws = probe.terms, probe.draws
        names = {id(weight): name for name, weight in models[0].named_parameters()}
        # As in ordinary PyTorch, a weight that the loss does not reach is left alone.
        reached = {name for name, w in probe.models[0].named_parameters() if w.grad is not None}
        self.groups: list[tuple[Tensor, list[str]]] = []
        self.tensors = {}
        self.optimizers = []
        for optimizer in models[0].optimizers(lr):
            flat_groups = []
            for group in optimizer.param_groups:
                if trained := [names[id(w)] for w in group["params"] if names[id(w)] in reached]:
                    flat_groups.append(group | {"params": [self._flatten(trained)]})
            if flat_groups:
                self.optimizers.append(stacked_optimizer(optimizer, flat_groups))
        self.trained = list(self.tensors)
        states = [_named_tensors(model) for model in models]
        for name in states[0]:
            if name not in self.tensors:
                self.tensors[name] = torch.stack([state[name].detach() for state in states])
            for state, view in zip(states, self.tensors[name], strict=True):
                state[name].data = view
        self.varying = {name: row.to(x.device) for name, row in _varying_options(models).items()}
        self.graph = trace(self._losses_and_gradients, self.tensors, self._inputs(x, 0))
        self.noise = noise_for(models)  # afresh, in case the loss wrote over the first draws

    def gradients(self, x: Tensor, index: int) -> Tensor:
        losses, *gradients = self.graph(*self._inputs(x, index))
        for (flat, _), gradient in zip(self.groups, gradients, strict=True):
            flat.grad = gradient
        return losses

    def gradient_of(self, row: int) -> Tensor:
        flat = torch.cat([flat.grad for flat, _ in self.groups if flat.grad is not None])
        stacks = flat.split([self.tensors[name].numel() for name in self.trained])
        return torch.cat([stack.view(len(self.models), -1)[row] for stack in stacks])

    def _flatten(self, names: list[str]) -> Tensor:
        """Put a parameter group in one tensor, so that its optimiser makes one pass."""
        if self.tensors.keys() & set(names):
            raise ValueError("two optimisers share a weight")
        stacks = [torch.stack([m.get_parameter(n).detach() for m in self.models]) for n in names]
        flat = torch.cat([stack.flatten() for stack in stacks])
        pieces = flat.split([stack.numel() for stack in stacks])
        for name, stack, piece in zip(names, stacks, pieces, strict=True):
            self.tensors[name] = piece.view_as(stack)
        self.groups.append((flat, names))
        return flat

    def _inputs(self, x: Tensor, index: int) -> list[Tensor]:
        noise = [self.noise.draw(index, stream, draw) for stream, draw in enumerate(self.draws)]
        own = []
        for model in self.models if self.own_draws else ():
            _seed_torch(derived_seed(model.setup.seed, GLOBAL_RNG, index))
            with making_tensors_on(x.device):
                own.append([call() for call in self.own_draws])
        return [x, x.new_full((), index), *noise, *map(torch.stack, zip(*own, strict=True))]

    def _losses_and_gradients(
        self, tensors: dict[str, Tensor], inputs: Sequence[Tensor]
    ) -> list[Tensor]:
        x, index, *noise = inputs
        model, shared = self.models[0], copy(self.models[0].setup)
        if len({other.setup.seed for other in self.models}) > 1:
            del vars(shared)["seed"]  # a loss that reads it would get the first model's

        def losses(tensors: Any, options: Any, x: Tensor, noise: list[Tensor]) -> Tensor:
            step = Step(index, model.setup.steps, lambda stream, _: noise[stream])
            own = {name: getattr(model, name) for name in (*options, "setup")}
            vars(model).update(options, setup=shared)
            try:
                with making_tensors_on(x.device), supplying(noise[len(self.draws) :], x):
                    terms = torch.func.functional_call(model, tensors, (x, step))
            finally:
                vars(model).update(own)
            return torch.stack([terms[name] for name in self.terms])

        leaves = {name: tensors[name].detach().requires_grad_() for name in self.trained}
        mapped = torch.vmap(losses) if len(self.models) > 1 else _map_over_one(losses)
        stacked = mapped(tensors | leaves, self.varying, x, noise)
        gradients = dict(
            zip(leaves, torch.autograd.grad(stacked.sum(), list(leaves.values())), strict=True)
        )
        flat = [torch.cat([gradients[n].flatten() for n in names]) for _, names in self.groups]
        return [stacked.detach(), *flat]


def noise_for(models: list[Method]) -> Noise:
    return Noise([model.setup.seed for model in models], str(next(models[0].parameters()).device))


def making_tensors_on(device: torch.device) -> AbstractContextManager:
    """So that a loss may call `torch.eye(k)` wherever it runs."""
    return nullcontext() if device.type == "cpu" else device


def seed_global_generators(seed: int) -> None:
    """For plug-ins that draw their own random numbers, as dropout does."""
    _seed_torch(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    random.seed(seed)


def _seed_torch(seed: int) -> None:
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(seed)


def _map_over_one(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """vmap for a stack of one, which keeps the faster unbatched kernels."""

    def mapped(tensors: Any, options: Any, x: Tensor, noise: list[Tensor]) -> Tensor:
        alone = {name: tensor.squeeze(0) for name, tensor in tensors.items()}
        return function(alone, options, x[0], [draw[0] for draw in noise])[None]

    return mapped


def _named_tensors(model: nn.Module) -> dict[str, Tensor]:
    return dict(model.named_parameters()) | dict(model.named_buffers())


def _varying_options(models: list[Method]) -> dict[str, Tensor]:
    values = {name: [getattr(m, name) for m in models] for name in options_of(type(models[0]))}
    return {name: torch.tensor(row) for name, row in values.items() if row.count(row[0]) < len(row)}
