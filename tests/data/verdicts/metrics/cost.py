from disbench import Metric


class Cost(Metric):
    needs = "codes"
    lower_is_better = True
    bounds = (0.0, float("inf"))

    def score(self, sample):
        return sample.spread[1] / sample.spread[0]
