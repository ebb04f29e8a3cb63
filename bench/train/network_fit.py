"""Trying a network on examples of one shape, before anything trains on it."""

import torch

from ..core.errors import InputError
from ..core.noise import global_generators_kept
from ..plugins.loading import blamed_on
from ..plugins.sources import Plugin
from .final_activation import final_activation
from .network import Network
from .setup import Setup

ROWS = 2  # the fewest that batch norm takes


def require_fit(plugin: Plugin, setup: Setup) -> None:
    try:
        with blamed_on(plugin), global_generators_kept(), torch.enable_grad():
            _try_encoder(setup)
            # A method that brings its own decoder, or has none, needs no more.
            if type(setup.network).decoder is not Network.decoder:
                _try_decoder(setup)
    except InputError as error:
        examples = f"{'pictures' if setup.images else 'vectors'} of shape {setup.shape}"
        raise InputError(f"the network {plugin.name} fails on {examples}: {error}") from error


def _try_encoder(setup: Setup) -> None:
    outputs = 2 * setup.latents  # as a VAE asks, which shows an encoder that ignores `outputs`
    found = tuple(setup.encoder(outputs)(torch.rand(ROWS, *setup.shape)).shape)
    if found != (ROWS, outputs):
        raise InputError(f"encoder() must give (B, outputs), {(ROWS, outputs)}, not {found}")


def _try_decoder(setup: Setup) -> None:
    output = setup.decoder()(torch.randn(ROWS, setup.latents))
    found, wanted = tuple(output.shape), (ROWS, *setup.shape)
    if found != wanted:
        raise InputError(f"decoder() must give (B, *setup.shape), {wanted}, not {found}")
    is_the_picture_itself = setup.images and not setup.bernoulli
    if not is_the_picture_itself and (activation := final_activation(output)):
        meaning = "taken for logits" if setup.images else "compared with standardised vectors"
        raise InputError(f"decoder() must not end in a {activation}, since its output is {meaning}")
