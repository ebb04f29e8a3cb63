"""The contract of a method, tried on small random vectors and pictures."""

import math
from functools import cache, partial
from typing import Any

import torch
from safetensors.torch import load
from torch import Tensor

from ..core.errors import InputError, unknown
from ..core.noise import global_generators_kept
from ..plugins.options import Option, for_data, options_of, values_of
from ..plugins.sources import Plugin
from ..train.arrays import to_bytes
from ..train.checkpoint import restore_trainer, save_trainer
from ..train.instance import Instance
from ..train.method import Method, has_decoder, seen_by, takes_steps
from ..train.saved_model import encode, load_model, save_model
from ..train.state.capturing import StateLost
from ..train.trainer import Trainer
from .findings import Finding, require, run_checks
from .options import any_changes, require_effects
from .small_runs import (
    BATCH,
    LATENTS,
    STEPS,
    RandomData,
    data_for,
    plain_trainer,
    small_recipe,
)
from .stacking import stacking_advice

MOST_SETTINGS = 6


def check_method(plugin: Plugin, cls: type[Method]) -> list[Finding]:
    datasets = data_for(cls)

    def finished(trainer: Trainer) -> tuple[Instance, Tensor]:
        """The model, and everything that training produced as one vector."""
        trainer.advance()
        require(not trainer.errors, trainer.errors.get(0, ""))
        instance = trainer.fit(0)
        codes = encode(instance, [trainer.data.sample(1, BATCH).x[0]])
        parts = [codes, *instance.model.parameters(), trainer.curves.means(0)]
        return instance, torch.cat([part.detach().flatten() for part in parts])

    def new_trainer(data: RandomData, /, **options: Any) -> Trainer:
        return plain_trainer(small_recipe(plugin, data), data, options)

    def trained(data: RandomData, /, **options: Any) -> tuple[Instance, Tensor]:
        return finished(new_trainer(data, **options))

    usual = cache(trained)

    def trains() -> None:
        for data in datasets:
            usual(data)

    def shapes() -> str | None:
        for data in datasets:
            model, x = usual(data)[0].model, data.examples()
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
        for data in datasets:
            require(
                usual(data)[1].isfinite().all(),
                "weights or codes are not finite; look for a root, log or quotient at 0",
            )
        idle = [
            name for name, w in usual(datasets[0])[0].model.named_parameters() if w.grad is None
        ]
        return f"the loss does not reach {', '.join(idle)}" if idle and takes_steps(cls) else None

    def determinism() -> None:
        for data in datasets:
            instance, result = usual(data)
            require(
                torch.equal(trained(data)[1], result),
                "two runs of one seed differ; draw from `step`, or seed with self.setup.seed",
            )
            x = data.examples()
            require(
                torch.equal(encode(instance, [x]), encode(instance, [x])),
                "encode() is random; return the mean, not a sample",
            )

    def hyperparameters_have_an_effect() -> None:
        def differs(data: RandomData, other: dict[str, Any]) -> bool:
            if seen_by(cls, other, data.shape) != seen_by(cls, {}, data.shape):
                return True
            # Giving an option may change the defaults of others, which is no effect of its own.
            options = values_of(usual(data)[0].model) | other
            return not torch.equal(trained(data, **options)[1], usual(data)[1])

        def changes(option: Option) -> bool:
            return any(
                any_changes(option, for_data(option.default, data.shape), partial(differs, data))
                for data in datasets
            )

        require_effects(options_of(cls), changes)

    def citation_and_grid() -> str | None:
        options = options_of(cls)
        for data in datasets:
            grid = {k: for_data(v, data.shape) for k, v in cls.grid.items()}
            if strangers := sorted(grid.keys() - options.keys()):
                name = strangers[0]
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
        for data in datasets:
            instance = usual(data)[0]
            saved = to_bytes(save_model(instance, data.examples()))
            load_model(instance.recipe, instance.member, load(saved))

    def resuming() -> str | None:
        for data in datasets:
            first, second = new_trainer(data), new_trainer(data)
            first.advance(steps=STEPS // 2)
            try:
                restore_trainer(second, load(to_bytes(save_trainer(first))))
            except StateLost as reason:
                return f"an interrupted run would start again, because {reason}"
            require(
                torch.equal(finished(second)[1], usual(data)[1]),
                "a resumed run ends differently; keep no state in files or in other libraries",
            )
        return None

    def stacking() -> str | None:
        return stacking_advice(plugin, cls) if takes_steps(cls) else None

    others = [
        shapes,
        finite_gradients,
        determinism,
        hyperparameters_have_an_effect,
        citation_and_grid,
        save_and_reload,
        resuming,
        stacking,
    ]
    with global_generators_kept():
        return run_checks(plugin, trains, others)
