"""The contract of a method, tried on small random vectors and pictures."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from safetensors.torch import load
from torch import Tensor

from ..core.errors import InputError, unknown
from ..core.noise import ROWS, Draw, Noise
from ..plugins.options import Option, for_data, options_of, values_of
from ..plugins.sources import Plugin
from ..train.checkpoint import restore_state, save_state, to_bytes
from ..train.engines import Plain
from ..train.method import Method, has_decoder, load_weights, takes_steps
from ..train.settings import TrainSettings
from ..train.trainer import Member, Trainer
from .findings import Finding, require, run_checks
from .options import any_changes, require_effects

LATENTS, BATCH, STEPS = 4, 16, 6
MOST_SETTINGS = 6
TOLERANCE = 1e-3  # of the gradient's length, between a stack and one model alone


@dataclass(frozen=True)
class RandomData:
    shape: tuple[int, ...]

    @property
    def images(self) -> bool:
        return len(self.shape) == 3

    def batches(self, noise: Noise, step: int, size: int) -> Tensor:
        return self._spread(noise.draw(step, ROWS, Draw("uniform", (size, *self.shape))))

    def sample(self, seed: int, most: int) -> Tensor:
        return self._spread(
            torch.rand(min(most, 100), *self.shape, generator=torch.Generator().manual_seed(seed))
        )

    def _spread(self, uniform: Tensor) -> Tensor:
        # Wide vectors give codes that leave a bounded box, so that its penalty shows.
        return uniform.clone() if self.images else 40 * uniform - 20


VECTORS, PICTURES = DATA = RandomData((6,)), RandomData((3, 16, 16))


def trainer_of(
    cls: type[Method], data: RandomData, members: list[Member], stacking: bool = False
) -> Trainer:
    train = TrainSettings(data.images, latents=LATENTS, batch_size=BATCH, steps=STEPS, width=16)
    return Trainer(cls, members, values_of(train), data, stacking=stacking)


def stacking_error(cls: type[Method], data: RandomData, members: list[Member]) -> float | str:
    """How far a stack's losses and gradients lie from the plain ones, or why it cannot stack."""
    stacked, plain = (trainer_of(cls, data, members, stacking) for stacking in (True, False))
    if any(isinstance(lane.engine, Plain) for lane in stacked.lanes):
        return stacked.why_unstacked
    worst = 0.0
    for step in (0, STEPS - 1):
        for lane in stacked.lanes:
            losses = lane.engine.gradients(stacked.batches(lane.engine.noise, step), step)
            for row, member in enumerate(lane.members):
                alone = plain.lanes[member].engine
                expected = alone.gradients(plain.batches(alone.noise, step), step)[0]
                pairs = [
                    (losses[row], expected),
                    (lane.engine.gradient_of(row), alone.gradient_of(0)),
                ]
                worst = max(
                    worst, *(float((a - b).norm() / b.norm().clamp(min=1e-12)) for a, b in pairs)
                )
    return worst


def check_method(plugin: Plugin, cls: type[Method]) -> list[Finding]:
    def finished(trainer: Trainer) -> tuple[Method, Tensor]:
        """The model, and everything that training produced as one vector."""
        trainer.advance()
        outcome = trainer.outcomes()[0]
        if outcome.error or outcome.model is None:
            raise outcome.error or AssertionError
        with torch.no_grad():
            codes = outcome.model.encode(trainer.data.sample(1, BATCH))
        parts = [codes, *outcome.model.parameters(), *outcome.curves.values()]
        return outcome.model, torch.cat([part.detach().flatten() for part in parts])

    def trained(data: RandomData, **options: Any) -> tuple[Method, Tensor]:
        return finished(trainer_of(cls, data, [Member(options, 0)]))

    usual = cache(trained)

    def trains() -> None:
        for data in DATA:
            usual(data)

    def shapes() -> str | None:
        for data in DATA:
            model, x = usual(data)[0], data.sample(1, BATCH)
            z = model.encode(x)
            require(
                z.shape == (BATCH, LATENTS),
                f"encode() must give (B, setup.latents), {(BATCH, LATENTS)}, not {tuple(z.shape)}",
            )
            if not has_decoder(model):
                return "it has no decoder, so it gets no decoder metrics or pictures"
            for name, decoded in (
                ("decode(z)", model.decode(z)),
                ("decode(prior(n))", model.decode(model.prior(BATCH))),
            ):
                require(
                    decoded.shape == x.shape,
                    f"{name} must be {tuple(x.shape)}, not {tuple(decoded.shape)}",
                )
        return None

    def finite_gradients() -> str | None:
        for data in DATA:
            require(
                usual(data)[1].isfinite().all(),
                "weights or codes are not finite; look for a root, log or quotient at 0",
            )
        idle = [name for name, w in usual(VECTORS)[0].named_parameters() if w.grad is None]
        return f"the loss does not reach {', '.join(idle)}" if idle and takes_steps(cls) else None

    def determinism() -> None:
        for data in DATA:
            model, result = usual(data)
            require(
                torch.equal(trained(data)[1], result),
                "two runs of one seed differ; draw from `step`, or seed with self.setup.seed",
            )
            x = data.sample(1, BATCH)
            require(
                torch.equal(model.encode(x), model.encode(x)),
                "encode() is random; return the mean, not a sample",
            )

    def hyperparameters_have_an_effect() -> None:
        def changes(option: Option) -> bool:
            return any(
                any_changes(
                    option,
                    for_data(option.default, data.images),
                    lambda other, data=data: (
                        not torch.equal(trained(data, **other)[1], usual(data)[1])
                    ),  # type: ignore[misc]
                )
                for data in DATA
            )

        require_effects(options_of(cls), changes)

    def citation_and_grid() -> str | None:
        options = options_of(cls)
        for data in DATA:
            grid = {k: for_data(v, data.images) for k, v in cls.grid.items()}
            for name in grid.keys() - options.keys():
                raise InputError(
                    f"{unknown('grid key', name, options)} Write `{name}: float = 1.0`."
                )
            size = math.prod(len(options[name].values(values)) for name, values in grid.items())
            require(
                size <= MOST_SETTINGS,
                f"its grid has {size} settings, and every method gets at most {MOST_SETTINGS}",
            )
        return None if cls.citation else "it has no `citation`"

    def save_and_reload() -> None:
        for data in DATA:
            (model, result), x = usual(data), data.sample(1, BATCH)
            # Under another seed, so that anything random that was not saved shows.
            copy = trainer_of(cls, data, [Member({}, 1)]).build(0)
            load_weights(copy, load(to_bytes(model.state_dict())))
            require(
                torch.equal(copy.eval().encode(x), model.encode(x)),
                "a reloaded model encodes differently; keep its state in parameters or buffers",
            )
            first, second = (trainer_of(cls, data, [Member({}, 0)]) for _ in range(2))
            first.advance(steps=STEPS // 2)
            restore_state(second, save_state(first, {}))
            require(
                torch.equal(finished(second)[1], result),
                "a resumed run ends differently; keep running state in buffers",
            )

    def stacking() -> str | None:
        for data in DATA if takes_steps(cls) else ():
            error = stacking_error(cls, data, [Member({}, 0), Member({}, 1)][: 2 - data.images])
            if isinstance(error, str):
                return f"it runs one model at a time, which is slower: {error}"
            require(
                error < TOLERANCE,
                f"stacked gradients are off by {error:.1g}; does loss() use outside state?",
            )
        return None

    others = [
        shapes,
        finite_gradients,
        determinism,
        hyperparameters_have_an_effect,
        citation_and_grid,
        save_and_reload,
        stacking,
    ]
    return run_checks(plugin, trains, others)
