from typing import Literal

import torch
from pydantic import PositiveFloat
from torch import Tensor

from disbench import Method, Neighbours, Step, Terms


class Contrastive(Method):
    """An encoder alone, which puts an example nearer to its neighbour than to other examples."""

    citation = "Zimmermann et al. 2021"
    stackable = True
    grid = {"p": [1, 2], "temperature": [0.1, 1, 10]}

    p: Literal[1, 2] = 1  # 2 can identify the factors only up to a linear map
    temperature: PositiveFloat = 1.0
    scale: PositiveFloat = 0.05  # of the step between neighbours

    @property
    def sees(self) -> Neighbours:
        return Neighbours(self.scale, "laplace" if self.p == 1 else "gaussian")

    def build(self) -> None:
        self.encoder = self.setup.encoder()

    def loss(self, x: Tensor, step: Step) -> Terms:
        anchors, partners = self.encoder(x).chunk(2)
        # (latent, anchor, partner). Each anchor's negatives are the other anchors' partners.
        gaps = anchors.T[:, :, None].contiguous() - partners.T[:, None].contiguous()
        distances = (gaps.abs() if self.p == 1 else gaps.square()).sum(0) / self.temperature
        own = (distances * torch.eye(len(anchors), device=x.device)).sum(1)
        return {"alignment": own, "uniformity": (-distances).logsumexp(1)}
