from typing import Annotated, Any

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn

from disbench import Method, Step, Terms, by_data


class QLAE(Method):
    """Each latent is rounded to one of a few learned values, under strong weight decay."""

    title = "QLAE"
    citation = "Hsu et al. 2023"
    stackable = True
    grid = {
        "weight_decay": [0.01, 0.1, 1],
        "commitment": by_data(images=[0.001, 0.01], vectors=[0.01, 0.25]),
    }

    levels: Annotated[int, Field(ge=2)] = 10
    commitment: NonNegativeFloat = by_data(images=0.01, vectors=0.25)  # on both of its terms
    weight_decay: NonNegativeFloat = 0.1

    def build(self) -> None:
        super().build()
        self.values = nn.Parameter(
            torch.linspace(-0.5, 0.5, self.levels).repeat(self.setup.latents, 1)
        )

    def optimizers(self, lr: float) -> list[torch.optim.Optimizer]:
        decayed = [w for name, w in self.named_parameters() if name.endswith("weight")]
        spared = [w for name, w in self.named_parameters() if not name.endswith("weight")]
        groups: list[dict[str, Any]] = [
            {"params": decayed, "weight_decay": self.weight_decay, "clip": 1.0},
            {"params": spared, "weight_decay": 0.0},
        ]
        return [torch.optim.AdamW(groups, lr, fused=True)]

    def nearest(self, z: Tensor) -> Tensor:
        # Not by `gather`, whose gradient a GPU sums in an order that changes from run to run.
        level = (z[:, :, None] - self.values).abs().argmin(2, keepdim=True)
        return (self.values * (level == torch.arange(self.levels, device=z.device))).sum(2)

    def encode(self, x: Tensor) -> Tensor:
        return self.nearest(self.encoder(x))

    def prior(self, count: int) -> Tensor:
        return self.values.detach().T.gather(
            0, torch.randint(self.levels, (count, self.setup.latents))
        )

    def loss(self, x: Tensor, step: Step) -> Terms:
        z = self.encoder(x)
        rounded = self.nearest(z)
        output = self.decoder(z + (rounded - z).detach())
        return {
            # The paper's weights go with a mean over pixels.
            "reconstruction": self.reconstruction(output, x) / self.setup.size,
            "quantization": self.commitment * (z.detach() - rounded).square().mean(1),
            "commitment": self.commitment * (z - rounded.detach()).square().mean(1),
        }
