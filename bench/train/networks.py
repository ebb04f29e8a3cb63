"""The networks that all methods share."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

CONV_SIZES = (16, 32, 64)


def mlp(inputs: int, outputs: int, width: int, depth: int) -> nn.Sequential:
    """SiLU keeps the Jacobian smooth, which the geometric methods need."""
    layers: list[nn.Module] = []
    for before, after in pairwise([inputs] + [width] * depth):
        layers += [nn.Linear(before, after), nn.SiLU()]
    return nn.Sequential(*layers, nn.Linear(width if depth else inputs, outputs))


class CoordinateMLP(nn.Module):
    """One MLP per coordinate: (B, K) to (B, K, outputs), where [:, j] depends on z_j alone."""

    def __init__(self, coordinates: int, outputs: int, width: int, depth: int) -> None:
        super().__init__()
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        for before, after in pairwise([1] + [width] * depth + [outputs]):
            bound = before**-0.5
            self.weights.append(torch.empty(coordinates, before, after).uniform_(-bound, bound))
            self.biases.append(torch.empty(coordinates, 1, after).uniform_(-bound, bound))

    def forward(self, z: Tensor) -> Tensor:
        hidden = z.T.unsqueeze(2)
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            hidden = (nn.functional.silu(hidden) if layer else hidden) @ weight + bias
        return hidden.transpose(0, 1)


class MixedPrecision(nn.Sequential):
    """Layers that may compute in bfloat16. Weights and outputs stay float32."""

    def __init__(self, *layers: nn.Module, bf16: bool = False) -> None:
        super().__init__(*layers)
        self.bf16 = bf16
        for layer in layers:
            if isinstance(layer, nn.Linear | nn.Conv2d | nn.ConvTranspose2d):
                nn.init.xavier_uniform_(layer.weight)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)

    def forward(self, input: Tensor) -> Tensor:
        # Training only: codes rounded to 8 bits of mantissa would tie, and scores would suffer.
        if not (self.bf16 and self.training):
            return super().forward(input)
        with torch.autocast(input.device.type, torch.bfloat16, cache_enabled=False):
            return super().forward(input).float()


class Unflatten(nn.Module):
    """(B, H*W*C) to (B, C, H, W) with channels last in memory, where convolutions are fastest."""

    def forward(self, flat: Tensor) -> Tensor:
        return flat.unflatten(1, (4, 4, -1)).permute(0, 3, 1, 2)


class ChannelsLast(nn.Module):
    """Say through the strides that channels are last, which is ambiguous with only one."""

    def forward(self, pictures: Tensor) -> Tensor:
        _, channels, height, width = pictures.shape
        flat = pictures.permute(0, 2, 3, 1).flatten(1)
        return flat.unflatten(1, (height, width, channels)).permute(0, 3, 1, 2)


class Flatten(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return maps.permute(0, 2, 3, 1).flatten(1)


def _conv_widths(shape: tuple[int, ...]) -> list[int]:
    """Locatello et al.'s widths. Smaller pictures leave out the outermost layers."""
    halvings = int(math.log2(shape[1] // 4))
    return [shape[0], *[32, 32, 64, 64][-halvings:]]


def conv_encoder(shape: tuple[int, ...], outputs: int, bf16: bool) -> MixedPrecision:
    layers: list[nn.Module] = [ChannelsLast()]
    for before, after in pairwise(_conv_widths(shape)):
        layers += [nn.Conv2d(before, after, 4, 2, 1), nn.ReLU()]
    dense = [Flatten(), nn.Linear(1024, 256), nn.ReLU(), nn.Linear(256, outputs)]
    return MixedPrecision(*layers, *dense, bf16=bf16)


def conv_decoder(inputs: int, shape: tuple[int, ...], bf16: bool) -> MixedPrecision:
    layers: list[nn.Module] = [nn.Linear(inputs, 256), nn.ReLU(), nn.Linear(256, 1024), Unflatten()]
    for before, after in pairwise(reversed(_conv_widths(shape))):
        layers += [nn.ReLU(), nn.ConvTranspose2d(before, after, 4, 2, 1)]
    return MixedPrecision(*layers, bf16=bf16)
