"""The training loop of all methods."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import torch
from torch import Tensor

from ..core.noise import FIT, Noise, derived_seed
from .engines import Engine, Plain, seed_global_generators
from .fast.stacking import NotStackable, stack
from .method import Method, takes_steps
from .setup import Setup

CURVE_POINTS = 100
FIT_ROWS = 10_000
FIT_VALUES = 2**25


class TrainingData(Protocol):
    """All that training sees of a data set. It has no factors."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def batches(self, noise: Noise, step: int, size: int) -> Tensor: ...

    def sample(self, seed: int, most: int) -> Tensor: ...


@dataclass(frozen=True)
class Member:
    """One model of a stack."""

    options: dict[str, Any]
    seed: int


@dataclass
class Outcome:
    model: Method | None = None
    error: Exception | None = None
    curves: dict[str, Tensor] = field(default_factory=dict)

    @property
    def final_loss(self) -> float:
        """The mean loss over the last twentieth of training."""
        if self.error:
            return math.inf
        return sum(float(c[-max(len(c) // 20, 1) :].mean()) for c in self.curves.values())


class Diverged(ArithmeticError):
    pass


def stacks_well(train: dict[str, Any], device: str) -> bool:
    """Stacked convolutions are grouped ones, which a CPU runs slower than one model at a time."""
    return train["network"] != "conv" or device != "cpu"


class Trainer:
    """Trains members that share a method, data and `train` settings, stacked where possible."""

    def __init__(
        self,
        method: type[Method],
        members: list[Member],
        train: dict[str, Any],
        data: TrainingData,
        bf16: bool = False,
        stacking: bool = True,
        device: str = "cpu",
    ) -> None:
        self.method, self.members, self.train, self.data = method, members, train, data
        self.bf16, self.device = bf16, device
        self.steps = train["steps"] if takes_steps(method) else 0
        self.step = 0
        self.errors: dict[int, Exception] = {}
        self.why_unstacked = ""
        self.lanes: list[_Lane] = []
        self.seconds = self.core_seconds = 0.0
        if self.steps:
            everyone = list(range(len(members)))
            together = stacking and stacks_well(train, device)
            with self._timed():
                for group in [everyone] if together else [[member] for member in everyone]:
                    self._assign(group, stacking)

    @property
    def finished(self) -> bool:
        return self.step == self.steps or len(self.errors) == len(self.members)

    def advance(self, seconds: float = math.inf, steps: float = math.inf) -> None:
        """Train until finished, or until `seconds` or `steps` more have passed."""
        deadline, last = time.monotonic() + seconds, self.step + steps
        with self._timed():
            while not self.finished and self.step < last:
                for lane in self.lanes:
                    if not all(member in self.errors for member in lane.members):
                        self._take_step(lane)
                self.step += 1
                if time.monotonic() > deadline:
                    break

    def outcomes(self) -> list[Outcome]:
        """Each member's finished model or its error."""
        outcomes = [Outcome(error=self.errors.get(m)) for m in range(len(self.members))]
        for lane in self.lanes:
            for row, member in enumerate(lane.members):
                outcomes[member].model = lane.engine.models[row]
                outcomes[member].curves = lane.curves(row, self.steps)
        for member, outcome in enumerate(outcomes):
            if outcome.error is None:
                try:
                    with self._timed():
                        outcome.model = self._fit(outcome.model or self.build(member))
                except Exception as error:
                    outcome.error = error
        return outcomes

    def build(self, member: int) -> Method:
        options, seed = self.members[member].options, self.members[member].seed
        seed_global_generators(seed)
        # Initialised on the CPU, so that every device starts from the same weights.
        setup = Setup.of(self.data.shape, self.train, seed, self.bf16)
        return self.method(setup, **options).to(self.device)

    def batches(self, noise: Noise, step: int) -> Tensor:
        return self.data.batches(noise, step, self.train["batch_size"])

    @contextmanager
    def _timed(self) -> Iterator[None]:
        wall, core = time.monotonic(), time.process_time()
        yield
        self.seconds += time.monotonic() - wall
        self.core_seconds += time.process_time() - core

    def _assign(self, members: list[int], stacking: bool) -> None:
        """Stack all members; failing that each setting; then each model; then run them plainly."""
        try:
            if stacking:
                builders = [partial(self.build, member) for member in members]
                engine: Engine = stack(builders, self.train["lr"], self.batches)  # type: ignore[arg-type]
            else:
                engine = Plain(self.build(members[0]), self.train["lr"])
        except NotStackable as reason:
            self.why_unstacked = self.why_unstacked or str(reason)
            settings: dict[str, list[int]] = {}
            for member in members:
                settings.setdefault(repr(self.members[member].options), []).append(member)
            for part in settings.values() if len(settings) > 1 else [[m] for m in members]:
                self._assign(part, stacking=len(members) > 1)
        except (MemoryError, torch.OutOfMemoryError):
            raise
        except Exception as error:
            self.errors[members[0]] = error
        else:
            self.lanes.append(_Lane(engine, members))

    def _take_step(self, lane: "_Lane") -> None:
        engine = lane.engine
        try:
            losses = engine.gradients(self.batches(engine.noise, self.step), self.step)
            progress = self.step / self.steps
            lane.update(engine.models[0].lr_factor(progress, self.train["schedule"]))
        except Exception as error:
            if len(lane.members) > 1:
                raise  # whose fault it is, is unknown; the runner tries smaller stacks
            self.errors[lane.members[0]] = error
            return
        point = self.step * min(CURVE_POINTS, self.steps) // self.steps
        lane.record(point, losses)
        if point != (self.step + 1) * min(CURVE_POINTS, self.steps) // self.steps:
            for row, term in (~lane.totals[point].isfinite()).nonzero().tolist():
                message = f"loss term {engine.terms[term]!r} is not finite by step {self.step + 1}"
                self.errors.setdefault(lane.members[row], Diverged(message))

    def _fit(self, model: Method) -> Method:
        model.cpu().eval()
        if type(model).fit is not Method.fit:
            seed = derived_seed(model.setup.seed, FIT)
            x = self.data.sample(seed, min(FIT_ROWS, FIT_VALUES // model.setup.size))
            seed_global_generators(seed)
            with torch.no_grad():
                model.fit(x)
        return model


class _Lane:
    """An engine with the members that it trains, their learning rates and their loss curves."""

    def __init__(self, engine: Engine, members: list[int]) -> None:
        self.engine, self.members = engine, members
        self.groups = [(g, g["lr"]) for o in engine.optimizers for g in o.param_groups]
        self.totals = torch.zeros(CURVE_POINTS, len(members), 0, device=engine.noise.device)

    def update(self, lr_factor: float) -> None:
        for group, lr in self.groups:
            group["lr"] = lr * lr_factor
            if limit := group.get("clip"):
                for weight in (w for w in group["params"] if w.grad is not None):
                    weight.grad = weight.grad.clamp(-limit, limit)
        for optimizer in self.engine.optimizers:
            optimizer.step()

    def record(self, point: int, losses: Tensor) -> None:
        if new_terms := losses.shape[1] - self.totals.shape[2]:
            self.totals = torch.nn.functional.pad(self.totals, (0, new_terms))
        self.totals[point].add_(losses)

    def curves(self, row: int, steps: int) -> dict[str, Tensor]:
        points = min(CURVE_POINTS, steps)
        counts = (-(torch.arange(points + 1) * -steps // points)).diff()
        means = self.totals[:points, row].cpu() / counts[:, None]
        return dict(zip(self.engine.terms, means.T, strict=False))
