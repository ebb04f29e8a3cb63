"""A training step for many models at once, replayed from a recording."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import Any

import torch
from torch import Tensor, nn

from ...core.batch import Batch
from ...core.devices import making_tensors_on
from ...core.noise import GLOBAL_RNG, Noise, seed_of_step, seed_torch
from ...plugins.options import options_of
from .. import adam, rates
from ..instance import Instance
from ..method import Method
from ..plain import Plain
from ..state.capturing import Scope, State, capture
from ..state.restoring import restore
from ..step import Step
from .graph import trace
from .optimizers import stacked_optimizer
from .own_draws import Call, supplying

NO_MODULES = Scope(is_own=lambda module: False)


class NotStackable(Exception):
    """The models would not train as they do alone."""


class Stacked:
    """Runs the loss and its gradient for all models as one recorded graph.

    Each model's weights become views of the stack's, so the models are always current.
    `probe` is a plain copy of the first model that has just computed its gradients.
    With `one_by_one`, each model keeps the kernels that it has alone, in place of vmap's.
    """

    def __init__(
        self,
        instances: list[Instance],
        batch: Batch,
        probe: Plain,
        own_draws: Sequence[Call] = (),
        one_by_one: bool = False,
    ) -> None:
        self.instances, self.own_draws = instances, own_draws
        self.models = [instance.model for instance in instances]
        self.one_by_one = one_by_one or len(instances) == 1
        self.train, self.has_labels = probe.train, batch.labels is not None
        self.terms, self.draws = probe.terms.copy(), probe.draws
        self.noise = self._new_noise()
        self.tensors: dict[str, Tensor] = {}  # every weight and buffer, with a row for each model
        self.groups: list[tuple[Tensor, list[str]]] = []  # flat parameter groups, and their names
        self.optimizers = self._stacked_optimizers(probe)
        self.first_rates = [group["lr"] for group in rates.groups_of(self.optimizers)]
        self.trained = list(self.tensors)
        own = [named_tensors(model) for model in self.models]
        for name in own[0]:
            if name not in self.tensors:
                self.tensors[name] = torch.stack([tensors[name].detach() for tensors in own])
            for tensors, view in zip(own, self.tensors[name], strict=True):
                tensors[name].data = view
        self.varying = {
            n: row.to(batch.x.device) for n, row in _varying_options(self.models).items()
        }
        self.graph = trace(self._losses_and_gradients, self.tensors, self._inputs(batch, 0))
        self.noise = self._new_noise()  # in case the loss wrote over the first draws
        self.has_after_step = type(self.models[0]).after_step is not Method.after_step
        self._at_start: list[State] = []

    def take_step(self, batch: Batch, index: int) -> Tensor:
        losses = self.gradients(batch, index)
        self.update(index)
        return losses

    def gradients(self, batch: Batch, index: int) -> Tensor:
        losses, *gradients = self.graph(*self._inputs(batch, index))
        for (flat, _), gradient in zip(self.groups, gradients, strict=True):
            flat.grad = gradient
        return losses

    def gradients_of(self, row: int) -> dict[str, Tensor]:
        """One model's gradients by name, between `gradients` and `update`."""
        found: dict[str, Tensor] = {}
        for flat, names in self.groups:
            assert flat.grad is not None
            found |= {name: piece[row] for name, piece in self._pieces(flat.grad, names).items()}
        return found

    def update(self, index: int) -> None:
        progress, groups = index / self.train["steps"], rates.groups_of(self.optimizers)
        factors = [model.lr_factor(progress, self.train["schedule"]) for model in self.models]
        largest = max(factors, key=abs)
        for group, lr in zip(groups, self.first_rates, strict=True):
            group["lr"] = lr * largest
        rates.clip_gradients(groups)
        # These optimisers' steps are proportional to the rate, so a slower model's is scaled back.
        slower = {row: factor / largest for row, factor in enumerate(factors) if factor != largest}
        before = {name: self.tensors[name].clone() for name in self.trained if slower}
        for optimizer in self.optimizers:
            adam.step(optimizer)
            for group in optimizer.param_groups:
                group["params"][0].grad = None
        for name, start in before.items():
            for row, share in slower.items():
                self.tensors[name][row] = start[row].lerp(self.tensors[name][row], share)
        if self.has_after_step:
            self._after_step()

    def require_valid(self) -> None:
        for before, now in zip(self._at_start, self._python_states(), strict=True):
            if place := before.difference(now):
                raise NotStackable(f"after_step() changes {place}, which a recording would miss")

    def start_again(self, tensors: dict[str, Tensor]) -> None:
        """From these weights and buffers, with optimisers that have not stepped."""
        for name, tensor in tensors.items():
            self.tensors[name].copy_(tensor)
        for optimizer in self.optimizers:
            optimizer.state.clear()
        self.noise = self._new_noise()
        self._at_start = [state.copy() for state in self._python_states()]

    def state(self) -> State:
        return capture({"tensors": self.tensors, "optimizers": self.optimizers}, NO_MODULES)

    def restore(self, saved: State) -> str | None:
        return restore(saved, {"tensors": self.tensors, "optimizers": self.optimizers}, NO_MODULES)

    def _python_states(self) -> Iterator[State]:
        """What the recording takes to be fixed. Only `after_step` still runs, and can change it."""
        for instance in self.instances if self.has_after_step else []:
            tensors = named_tensors(instance.model)
            learns = {name: tensor.requires_grad for name, tensor in tensors.items()}
            yield instance.state(tensors, requires_grad=learns)

    def _new_noise(self) -> Noise:
        seeds = [instance.member.seed for instance in self.instances]
        return Noise(seeds, self.instances[0].recipe.device)

    @torch.no_grad()
    def _after_step(self) -> None:
        for row, model in enumerate(self.models):
            model.after_step()
            for name, tensor in named_tensors(model).items():
                view = self.tensors[name][row]
                if tensor.data_ptr() != view.data_ptr():  # it was replaced, not changed in place
                    tensor.data = view.copy_(tensor)

    def _stacked_optimizers(self, probe: Plain) -> list[torch.optim.Optimizer]:
        names = {id(weight): name for name, weight in probe.model.named_parameters()}
        optimizers = []
        for optimizer in probe.optimizers:
            flat_groups = []
            for group in optimizer.param_groups:
                # As in ordinary PyTorch, a weight that the loss does not reach is left alone.
                if reached := [names[id(w)] for w in group["params"] if w.grad is not None]:
                    first_rate = group.get(rates.FIRST, group["lr"])
                    flat_groups.append(
                        group | {"params": [self._flatten(reached)], "lr": first_rate}
                    )
            if flat_groups:
                optimizers.append(stacked_optimizer(optimizer, flat_groups))
        return optimizers

    def _flatten(self, names: list[str]) -> Tensor:
        """Put a parameter group in one tensor, so that its optimiser makes one pass."""
        if self.tensors.keys() & set(names):
            raise ValueError("two optimisers share a weight")
        for name in names:
            self.tensors[name] = torch.stack([m.get_parameter(name).detach() for m in self.models])
        flat = torch.cat([self.tensors[name].flatten() for name in names])
        self.tensors |= self._pieces(flat, names)
        self.groups.append((flat, names))
        return flat

    def _pieces(self, flat: Tensor, names: list[str]) -> dict[str, Tensor]:
        pieces = flat.split([self.tensors[name].numel() for name in names])
        return {n: piece.view_as(self.tensors[n]) for n, piece in zip(names, pieces, strict=True)}

    def _inputs(self, batch: Batch, index: int) -> list[Tensor]:
        noise = [self.noise.draw(index, stream, draw) for stream, draw in enumerate(self.draws)]
        x, own = batch.x, []
        if self.own_draws:
            for seed in self.noise.seeds:
                seed_torch(seed_of_step(seed, GLOBAL_RNG, index))
                with making_tensors_on(x.device):
                    own.append([call() for call in self.own_draws])
        noise += map(torch.stack, zip(*own, strict=True))
        labels = [] if batch.labels is None else [batch.labels]
        return [x, x.new_full((), index), *noise, *labels]

    def _losses_and_gradients(
        self, tensors: dict[str, Tensor], inputs: Sequence[Tensor]
    ) -> list[Tensor]:
        x, index, *supplied = inputs
        model, shared = self.models[0], copy(self.models[0].setup)
        if len({other.setup.seed for other in self.models}) > 1:
            del vars(shared)["seed"]  # a loss that reads it would get the first model's

        def losses(tensors: Any, options: Any, x: Tensor, supplied: list[Tensor]) -> Tensor:
            noise, labels = (supplied[:-1], supplied[-1]) if self.has_labels else (supplied, None)
            step = Step(index, model.setup.steps, lambda stream, _: noise[stream], labels)
            own = {name: getattr(model, name) for name in (*options, "setup")}
            vars(model).update(options, setup=shared)
            try:
                with making_tensors_on(x.device), supplying(noise[len(self.draws) :], x):
                    terms = torch.func.functional_call(model, tensors, (x, step))
            finally:
                vars(model).update(own)
            return torch.stack([terms[name] for name in self.terms])

        leaves = {name: tensors[name].detach().requires_grad_() for name in self.trained}
        mapped = _one_by_one(losses) if self.one_by_one else torch.vmap(losses)
        stacked = mapped(tensors | leaves, self.varying, x, supplied)
        gradients = dict(
            zip(leaves, torch.autograd.grad(stacked.sum(), list(leaves.values())), strict=True)
        )
        flat = [torch.cat([gradients[n].flatten() for n in names]) for _, names in self.groups]
        return [stacked.detach(), *flat]


def _one_by_one(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def mapped(tensors: Any, options: Any, x: Tensor, supplied: list[Tensor]) -> Tensor:
        if len(x) == 1:  # which needs no copies
            alone = {name: tensor.squeeze(0) for name, tensor in tensors.items()}
            return function(alone, options, x[0], [tensor[0] for tensor in supplied])[None]
        pieces = {name: tensor.unbind() for name, tensor in tensors.items()}
        losses = []
        for row in range(len(x)):
            own = {name: piece[row] for name, piece in pieces.items()}
            own_options = {name: values[row] for name, values in options.items()}
            losses.append(function(own, own_options, x[row], [t[row] for t in supplied]))
        return torch.stack(losses)

    return mapped


def named_tensors(model: nn.Module) -> dict[str, Tensor]:
    return dict(model.named_parameters()) | dict(model.named_buffers())


def _varying_options(models: list[Method]) -> dict[str, Tensor]:
    values = {name: [getattr(m, name) for m in models] for name in options_of(type(models[0]))}
    return {name: torch.tensor(row) for name, row in values.items() if row.count(row[0]) < len(row)}
