import torch

from disbench import Decoder
from disbench.metrics._structure import JACOBIAN_POINTS, StructureMetric


class NonOrthogonality(StructureMetric):
    """The mean absolute cosine between Jacobian columns, weighted by their lengths."""

    title = "Non-orthogonality"
    citation = "After Pan, Niu and Zhang 2023, Proposition 2"
    bounds = (0, 1)
    fewest_latents = 2

    def measure(self, decoder: Decoder) -> tuple[float, float]:
        columns = decoder.jacobian(decoder.codes[:JACOBIAN_POINTS])
        lengths = columns.norm(dim=2, keepdim=True)
        pairs = ~torch.eye(columns.shape[1], dtype=torch.bool)
        overlaps, most = (columns @ columns.mT).abs(), lengths @ lengths.mT
        return float(overlaps[:, pairs].sum()), float(most[:, pairs].sum())
