from torch import nn

from disbench import Network, Setup, mlp


class MLP(Network):
    """`depth` hidden layers of `width` SiLU units each way, on the flattened example."""

    stackable = True

    def encoder(self, setup: Setup, outputs: int) -> nn.Module:
        return nn.Sequential(nn.Flatten(), *mlp(setup.size, outputs, setup.width, setup.depth))

    def decoder(self, setup: Setup) -> nn.Module:
        layers = mlp(setup.latents, setup.size, setup.width, setup.depth)
        return nn.Sequential(*layers, nn.Unflatten(1, setup.shape))
