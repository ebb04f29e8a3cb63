import torch

from disbench import Decoder
from disbench.metrics._structure import StructureMetric

PAIRS = 250


class NonAdditivity(StructureMetric):
    """The share of the decoder's variance that comes from latents interacting."""

    title = "Non-additivity"
    citation = "After Pan, Niu and Zhang 2023, Eq. 4"
    fewest_latents = 2

    def measure(self, decoder: Decoder) -> tuple[float, float]:
        count = min(PAIRS, len(decoder.codes) // 2)
        a, b = decoder.codes[:count], decoder.codes[count : 2 * count]
        first, second = decoder(a), decoder(b)
        # Swapping one latent between two codes leaves an additive decoder's sum unchanged.
        changes = [
            first + second - decoder(torch.where(one, a, b)) - decoder(torch.where(one, b, a))
            for one in torch.eye(a.shape[1], dtype=torch.bool)
        ]
        interaction = sum(float(change.square().sum()) for change in changes) / 8
        return interaction, float((first - second).square().sum()) / 2
