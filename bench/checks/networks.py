"""The contract of a network, tried on small random vectors and pictures."""

from functools import cache

import torch
from torch import Tensor, nn

from ..core.errors import InputError
from ..core.noise import global_generators_kept, seed_global_generators
from ..plugins.options import values_of
from ..plugins.sources import Plugin
from ..train.network import Network
from ..train.network_fit import require_fit
from ..train.settings import TrainSettings
from ..train.setup import Setup
from ..train.step import Step
from .findings import Finding, require, run_checks
from .small_runs import DATA, LATENTS, PICTURES, VECTORS, RandomData

ROWS, OUTPUTS = 2, 2 * LATENTS


def check_network(plugin: Plugin, cls: type[Network]) -> list[Finding]:
    every_data = [PICTURES] if cls.convolutional else DATA

    def setup_for(data: RandomData) -> Setup:
        train = values_of(TrainSettings(data.shape, latents=LATENTS))
        return Setup.of(data.shape, cls(), train, seed=0, bf16=False)

    def new_pair(data: RandomData) -> tuple[nn.Module, nn.Module]:
        setup = setup_for(data)
        seed_global_generators(0)
        return setup.encoder(OUTPUTS), setup.decoder()

    def decoded(encoder: nn.Module, decoder: nn.Module, data: RandomData) -> Tensor:
        seed_global_generators(0)
        z = encoder(data.examples(ROWS))
        return decoder(z.view(ROWS, LATENTS, -1).sum(2))

    pair = cache(new_pair)

    def shapes() -> None:
        require_fit(plugin, setup_for(PICTURES))
        pair(PICTURES)  # a sweep may do without a decoder, but the checks below cannot
        if not cls.convolutional:
            try:
                require_fit(plugin, setup_for(VECTORS))
            except InputError as error:
                hint = "If it is only for pictures, say `convolutional = True`."
                raise InputError(f"{str(error).removesuffix('.')}. {hint}") from None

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

    def jacobians() -> str | None:
        step = Step(torch.zeros(()), 1, lambda _, draw: torch.rand(draw.shape))
        try:
            step.jacobian(pair(PICTURES)[1], torch.randn(ROWS, LATENTS))
        except RuntimeError as reason:
            return f"a method that takes the decoder's Jacobian cannot use it: {reason}"
        return None

    def stacking() -> str | None:
        if cls.says_stackable():
            return None
        return (
            "every method trains on it as plain PyTorch. Say `stackable = True` if its layers "
            "keep all their state in tensors, and stackable methods keep their speed."
        )

    others = [finite_gradients, determinism, hidden_layers, jacobians, stacking]
    with global_generators_kept():
        return run_checks(plugin, shapes, others)
