"""The training loop of all methods."""

import inspect
import math
import time
from collections.abc import Callable
from functools import partial

import torch

from ..core.errors import describe
from ..core.noise import FIT, derived_seed, seed_global_generators
from .curves import Curves
from .engine import Engine, TrainingData
from .instance import Instance
from .method import Method, takes_steps
from .plain import Plain
from .state.capturing import StateLost

FIT_ROWS = 10_000
FIT_VALUES = 2**25


class Diverged(ArithmeticError):
    pass


class Trainer:
    """Takes an engine's models through all of their steps."""

    def __init__(self, engine: Engine, data: TrainingData) -> None:
        self.engine, self.data = engine, data
        first = engine.instances[0]
        self.recipe = first.recipe
        self.steps = self.recipe.train["steps"] if takes_steps(type(first.model)) else 0
        self.step = 0
        self.curves = Curves(self.steps, len(engine.instances), self.recipe.device)
        self.errors: dict[int, str] = {}  # by model

    @property
    def finished(self) -> bool:
        return self.step == self.steps or len(self.errors) == len(self.engine.instances)

    def advance(self, seconds: float = math.inf, steps: float = math.inf) -> None:
        """Train until finished, or until `seconds` or `steps` more have passed."""
        deadline, last = time.monotonic() + seconds, self.step + steps
        with self.engine.instances[0].running():
            while not self.finished and self.step < last:
                self._take_step()
                self.step += 1
                if time.monotonic() > deadline:
                    break
        self.engine.require_valid()

    def fit(self, row: int) -> Instance:
        """Make a model that has taken its steps ready to encode, on the CPU."""
        return self._fitted(self.engine.instances[row])

    def fitted_copy(self, row: int) -> Instance:
        """The same for a copy, so that training goes on undisturbed. It may raise StateLost."""
        original = self.engine.instances[row]
        copy = Instance(self.recipe, original.member)
        if isinstance(self.engine, Plain):
            state = self.engine.state()
            state.require_complete()
            if place := Plain(copy).restore(state.copy()):
                raise StateLost(f"{place} cannot be copied")
        else:
            # A recorded model keeps all its state in tensors, though not all in its state dict.
            own, copied = ([*i.model.parameters(), *i.model.buffers()] for i in (original, copy))
            for source, target in zip(own, copied, strict=True):
                target.detach().copy_(source.detach())
        return self._fitted(copy)

    def _fitted(self, instance: Instance) -> Instance:
        model = instance.model
        with instance.running(), torch.no_grad():
            model.cpu().eval()
            if type(model).fit is not Method.fit:
                seed = derived_seed(instance.member.seed, FIT)
                x, labels = self.data.sample(seed, min(FIT_ROWS, FIT_VALUES // model.setup.size))
                seed_global_generators(seed)
                fit: Callable[..., None] = model.fit
                if labels is not None and "labels" in inspect.signature(fit).parameters:
                    fit = partial(fit, labels=labels[0])
                fit(x[0])
        return instance

    def _take_step(self) -> None:
        engine = self.engine
        batch = self.data.batches(engine.noise, self.step, self.recipe.train["batch_size"])
        self.curves.add(self.step, engine.take_step(batch, self.step))
        for model, term in self.curves.not_finite(self.step):
            problem = f"loss term {engine.terms[term]!r} is not finite by step {self.step + 1}"
            self.errors.setdefault(model, describe(Diverged(problem)))
