import os

from disbench import Metric


class Brittle(Metric):
    """Its second score fails for a gain above 0.9, in the way that `fault` names."""

    needs = "codes"
    scores = ("sound", "weak")

    fault: str = "nan"

    def score(self, sample):
        if sample.spread[1] <= 0.9 * sample.spread[0]:
            return 0.5, 0.5
        if self.fault == "exit":
            os._exit(1)
        return 0.5, float(self.fault)
