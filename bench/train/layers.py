"""Layers that methods and networks are built from."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from ..core.layouts import in_usual_layout
from .mapped_layers import MappedLayers
from .tuned import tuned_convolutions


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

    def __init__(self, *layers: nn.Module, bf16: bool = False, any_layout: bool = False) -> None:
        super().__init__(*layers)
        self.bf16, self.any_layout = bf16, any_layout
        for layer in layers:
            if isinstance(layer, nn.Linear | nn.Conv2d | nn.ConvTranspose2d):
                nn.init.xavier_uniform_(layer.weight)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)

    def forward(self, input: Tensor) -> Tensor:
        if self.any_layout:
            return self._through_layers(input)
        return in_usual_layout(self._through_layers(in_usual_layout(input)))

    def _through_layers(self, x: Tensor) -> Tensor:
        # Training only: codes rounded to 8 bits of mantissa would tie, and scores would suffer.
        if not self.training:
            return super().forward(x)
        is_mapped_on_a_gpu = x.is_cuda and torch._C._are_functorch_transforms_active()
        with MappedLayers() if is_mapped_on_a_gpu else tuned_convolutions():
            if not self.bf16:
                return super().forward(x)
            with torch.autocast(x.device.type, torch.bfloat16, cache_enabled=False):
                return super().forward(x).float()
