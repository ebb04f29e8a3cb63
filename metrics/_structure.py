"""What the metrics of a decoder's structure share."""

# Or `inspect.signature` would look up a name that only type checkers import.
from __future__ import annotations

import math
from typing import TYPE_CHECKING

from disbench import Metric, Sample

if TYPE_CHECKING:
    from disbench import Decoder

JACOBIAN_POINTS = 64


class StructureMetric(Metric):
    """0 where the decoder has the structure. A constant decoder has every structure."""

    needs = "decoder"
    lower_is_better = True
    bounds = (0, math.inf)

    def score(self, sample: Sample) -> float:
        assert sample.decoder
        departure, scale = self.measure(sample.decoder)
        return departure / scale if scale > 0 else 0.0

    def measure(self, decoder: Decoder) -> tuple[float, float]:
        """The departure from the structure, and the scale that it is relative to."""
        raise NotImplementedError
