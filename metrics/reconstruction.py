import math

from disbench import Metric, Sample


class Reconstruction(Metric):
    """Squared error summed over an example's values, whatever loss the method trained on."""

    needs = "decoder"
    lower_is_better = True
    bounds = (0, math.inf)

    def score(self, sample: Sample) -> float:
        assert sample.decoder
        return sample.decoder.squared_error()
