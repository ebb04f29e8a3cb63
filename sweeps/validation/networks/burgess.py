from itertools import pairwise

from torch import nn

from disbench import Network, Setup
from disbench.networks.conv import ChannelsLast, Flatten, Unflatten

CHANNELS, DENSE, SIDE = 32, 256, 4
FLAT = CHANNELS * SIDE * SIDE


class Burgess(Network):
    """The pair for 64x64 pictures on which the published learning curves were measured."""

    citation = "Burgess et al. 2018, as in YannDubs/disentangling-vae"
    convolutional = True
    stackable = True

    def encoder(self, setup: Setup, outputs: int) -> nn.Module:
        layers: list[nn.Module] = [ChannelsLast()]
        for before in [setup.shape[0]] + [CHANNELS] * 3:
            layers += [nn.Conv2d(before, CHANNELS, 4, 2, 1), nn.ReLU()]
        layers.append(Flatten())
        for before, after in pairwise([FLAT, DENSE, DENSE]):
            layers += [nn.Linear(before, after), nn.ReLU()]
        return initialised(*layers, nn.Linear(DENSE, outputs))

    def decoder(self, setup: Setup) -> nn.Module:
        layers: list[nn.Module] = []
        for before, after in pairwise([setup.latents, DENSE, DENSE]):
            layers += [nn.Linear(before, after), nn.ReLU()]
        layers += [nn.Linear(DENSE, FLAT), Unflatten(SIDE, SIDE)]
        for after in [CHANNELS] * 3 + [setup.shape[0]]:
            layers += [nn.ReLU(), nn.ConvTranspose2d(CHANNELS, after, 4, 2, 1)]
        return initialised(*layers)


def initialised(*layers: nn.Module) -> nn.Module:
    for layer in layers:
        if isinstance(layer, nn.Linear | nn.Conv2d | nn.ConvTranspose2d):
            nn.init.kaiming_uniform_(layer.weight, nonlinearity="relu")
    return nn.Sequential(*layers)
