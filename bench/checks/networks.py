"""The contract of a network, tried on small random vectors and pictures."""

from functools import cache

import torch
from torch import Tensor, nn

from ..core.noise import global_generators_kept, seed_global_generators
from ..plugins.options import values_of
from ..plugins.sources import Plugin
from ..train.network import Network
from ..train.settings import TrainSettings
from ..train.setup import Setup
from .findings import Finding, require, run_checks
from .small_runs import DATA, LATENTS, PICTURES, RandomData

ROWS, OUTPUTS = 2, 2 * LATENTS


def check_network(plugin: Plugin, cls: type[Network]) -> list[Finding]:
    every_data = [PICTURES] if cls.convolutional else DATA

    def new_pair(data: RandomData) -> tuple[nn.Module, nn.Module]:
        train = values_of(TrainSettings(data.shape, latents=LATENTS))
        setup = Setup.of(data.shape, cls(), train, seed=0, bf16=False)
        seed_global_generators(0)
        return setup.encoder(OUTPUTS), setup.decoder()

    def decoded(encoder: nn.Module, decoder: nn.Module, data: RandomData) -> Tensor:
        seed_global_generators(0)
        z = encoder(data.examples(ROWS))
        require(
            z.shape == (ROWS, OUTPUTS),
            f"encoder() must give {OUTPUTS} `outputs` for each row, not {tuple(z.shape)}",
        )
        return decoder(z.view(ROWS, LATENTS, -1).sum(2))

    pair = cache(new_pair)

    def shapes() -> None:
        for data in every_data:
            found, wanted = tuple(decoded(*pair(data), data).shape), (ROWS, *data.shape)
            require(
                found == wanted, f"decoder() must give (B, *setup.shape), {wanted}, not {found}"
            )

    def finite_gradients() -> None:
        for data in every_data:
            decoded(*pair(data), data).square().sum().backward()
            for name, weight in nn.ModuleList(pair(data)).named_parameters():
                is_finite = weight.grad is None or weight.grad.isfinite().all()
                require(is_finite, f"the gradient of {name} is not finite")

    def determinism() -> None:
        for data in every_data:
            first, second = (decoded(*new_pair(data), data) for _ in range(2))
            require(torch.equal(first, second), "the same seed must give the same weights")

    def hidden_layers() -> str | None:
        try:
            cls().hidden_layers(pair(PICTURES)[1], torch.zeros(ROWS, LATENTS))
        except TypeError as reason:
            return f"a method that penalises hidden layers cannot use it: {reason}"
        return None

    def stacking() -> str | None:
        if cls.says_stackable():
            return None
        return (
            "every method trains on it as plain PyTorch. Say `stackable = True` if its layers "
            "keep all their state in tensors, and stackable methods keep their speed."
        )

    with global_generators_kept():
        return run_checks(plugin, shapes, [finite_gradients, determinism, hidden_layers, stacking])
