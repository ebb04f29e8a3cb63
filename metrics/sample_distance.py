import torch

from disbench import Decoder
from disbench.metrics._structure import StructureMetric

SAMPLES = 500


class SampleDistance(StructureMetric):
    """How far decoded prior samples fall from the data. At 1 they are as near as real examples."""

    citation = "After Pan, Niu and Zhang 2023, Section 5"

    def measure(self, decoder: Decoder) -> tuple[float, float]:
        data = decoder.examples.flatten(1).unique(dim=0).double()
        generated = decoder(decoder.prior(SAMPLES)).double()
        to_data = torch.cdist(generated, data).amin(1).mean()
        between = torch.cdist(data[:: len(data) // SAMPLES + 1], data).topk(2, largest=False)
        return float(to_data), float(between.values[:, 1].mean())
