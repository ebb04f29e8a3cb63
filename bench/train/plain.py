"""A training step in ordinary PyTorch. This is what a method's code means."""

import inspect
from contextlib import nullcontext, suppress
from functools import partial

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from ..core.batch import Batch
from ..core.devices import making_tensors_on
from ..core.errors import WrongReturn
from ..core.noise import GLOBAL_RNG, Draw, Noise, seed_global_generators, seed_of_step
from . import adam, rates
from .final_activation import requiring_logits
from .instance import Instance
from .method import decodes_logits, takes_steps
from .state.capturing import State, StateLost
from .step import Step


class Plain:
    """Trains one model, running all of its Python at every step."""

    def __init__(self, instance: Instance) -> None:
        self.instances, self.model = [instance], instance.model
        self.train = instance.recipe.train
        self.noise = Noise([instance.member.seed], instance.recipe.device)
        self.terms: list[str] = []
        self.draws: list[Draw] = []  # that the latest step made
        self.optimizers = optimizers_of(instance) if takes_steps(type(self.model)) else []
        self._needs_closure = [_needs_closure(optimizer) for optimizer in self.optimizers]
        if not instance.recipe.plugin.shipped:
            with suppress(StateLost):
                rates.leave_to_schedulers(self.state().objects)

    def take_step(self, batch: Batch, index: int) -> Tensor:
        self.set_rates(index)
        losses = self.gradients(batch.copy() if any(self._needs_closure) else batch, index)
        self.update(batch, index)
        return losses

    def set_rates(self, index: int) -> None:
        groups, progress = rates.groups_of(self.optimizers), index / self.train["steps"]
        rates.follow_schedule(groups, self.model, progress, self.train["schedule"])

    def gradients(self, batch: Batch, index: int) -> Tensor:
        """Fill every `.grad`, and return the (1, terms) losses."""
        seed_global_generators(seed_of_step(self.noise.seeds[0], GLOBAL_RNG, index))
        x, labels = batch
        step = Step(
            x.new_full((), index),
            self.train["steps"],
            lambda stream, draw: self.noise.draw(index, stream, draw)[0].clone(),
            None if labels is None else labels[0],
        )
        is_watched = index == 0 and decodes_logits(self.model)
        watch = requiring_logits(self.model) if is_watched else nullcontext()
        with making_tensors_on(x.device), watch:
            terms = self.model(x[0], step)
        self.terms += [name for name in terms if name not in self.terms]
        self.draws = step.draws
        losses = torch.stack([terms[n] if n in terms else x.new_zeros(()) for n in self.terms])
        _clear_gradients(self.model)
        for group in rates.groups_of(self.optimizers):  # which may hold weights from elsewhere
            for weight in group["params"]:
                weight.grad = None
        losses.sum().backward()
        return losses.detach()[None]

    def update(self, batch: Batch, index: int) -> None:
        groups = rates.groups_of(self.optimizers)
        rates.clip_gradients(groups)
        with rates.own_rates_scaled(groups, self.model, index / self.train["steps"]):
            for optimizer, needs_closure in zip(self.optimizers, self._needs_closure, strict=True):
                if needs_closure:
                    optimizer.step(partial(self._total_loss, batch, index))
                else:
                    adam.step(optimizer)
        with torch.no_grad():
            self.model.after_step()

    def require_valid(self) -> None:
        """Plain PyTorch is the reference, so it always is."""

    def state(self) -> State:
        return self.instances[0].state(optimizers=self.optimizers)

    def restore(self, saved: State) -> str | None:
        return self.instances[0].restore(saved, optimizers=self.optimizers)

    def _total_loss(self, batch: Batch, index: int) -> float:
        return float(self.gradients(batch.copy(), index).sum())


def optimizers_of(instance: Instance) -> list[Optimizer]:
    with instance.running():
        optimizers = instance.model.optimizers(instance.recipe.train["lr"])
    is_list = isinstance(optimizers, list | tuple)
    if not is_list or not all(hasattr(optimizer, "param_groups") for optimizer in optimizers):
        wanted = (
            "a list of optimisers (keep a scheduler in an attribute, and step it in after_step())"
        )
        raise WrongReturn(instance.model.optimizers, wanted, optimizers)
    return list(optimizers)


def _clear_gradients(model: nn.Module) -> None:
    """As `zero_grad`, which spends most of its time on making up each weight's name."""
    if type(model).zero_grad is not nn.Module.zero_grad:
        model.zero_grad()
        return
    modules, seen = [model], {id(model)}
    for module in modules:
        for weight in module._parameters.values():
            if weight is not None:
                weight.grad = None
        for child in module._modules.values():
            if child is not None and id(child) not in seen:
                seen.add(id(child))
                modules.append(child)


def _needs_closure(optimizer: Optimizer) -> bool:
    """As L-BFGS does, to evaluate the loss again."""
    closure = inspect.signature(optimizer.step).parameters.get("closure")
    return closure is not None and closure.default is closure.empty
