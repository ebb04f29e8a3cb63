from dataclasses import replace
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from disbench import Factor
from disbench.datasets._constants import constant
from disbench.datasets.rooms import Rooms

LARGEST_CUBE_FROM_THE_FRONT = (7.0, 0.0, 7.0)


class Hues(Rooms):
    """The view of `rooms` in which only the floor, wall and object hues vary."""

    citation = "After Pan, Niu and Zhang 2023, Fig. 7"
    train = {"latents": 3, "network": "mlp", "lr": 3e-3, "steps": 3000}

    span: Annotated[float, Field(gt=0, le=1)] = 1.0  # the share of the colour circle
    size = 16

    def factors(self) -> list[Factor]:
        hues = super().factors()[:3]
        return hues if self.span == 1 else [replace(hue, kind="ordered") for hue in hues]

    def render(self, values: Tensor) -> Tensor:
        view = constant(LARGEST_CUBE_FROM_THE_FRONT, values.device).expand(len(values), -1)
        return super().render(torch.cat([values * self.span, view], dim=1))
