from disbench import Metric


class Gain(Metric):
    needs = "codes"

    def score(self, sample):
        return sample.spread[1] / sample.spread[0]
