import math

from disbench import Metric, Sample


class ActiveLatents(Metric):
    """How many latents vary at least a tenth as much as the one that varies most."""

    needs = "codes"
    lower_is_better = None
    bounds = (0, math.inf)

    def score(self, sample: Sample) -> float:
        return float(sample.active.sum())
