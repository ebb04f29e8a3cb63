import torch

from disbench import Decoder
from disbench.metrics._structure import JACOBIAN_POINTS, StructureMetric


class SingularDependence(StructureMetric):
    """How much each Jacobian column's length changes with the other latents, relative to itself."""

    citation = "After Pan, Niu and Zhang 2023, Proposition 2"
    bounds = (0, 1)
    fewest_latents = 2

    def measure(self, decoder: Decoder) -> tuple[float, float]:
        count = min(JACOBIAN_POINTS, len(decoder.codes) // 2)
        here, elsewhere = decoder.codes[:count], decoder.codes[count : 2 * count]
        lengths = decoder.jacobian(here).norm(dim=2).T
        moved = torch.stack(
            [
                decoder.column(torch.where(own, here, elsewhere), latent).norm(dim=1)
                for latent, own in enumerate(torch.eye(here.shape[1], dtype=torch.bool))
            ]
        )
        return float((lengths - moved).norm()), float(torch.hypot(lengths, moved).norm())
