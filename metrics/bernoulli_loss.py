import math

from torch import nn

from disbench import InputError, Metric, Sample

SUREST = 1e-7  # a float32 probability cannot come much nearer to 1


class BernoulliLoss(Metric):
    """Cross-entropy summed over a picture's values: disentanglement_lib's reconstruction loss."""

    title = "Bernoulli loss"
    needs = "decoder"
    lower_is_better = True
    bounds = (0, math.inf)

    sampled: bool = False  # decode draws from the posterior, as disentanglement_lib does

    def check(self, sample: Sample) -> None:
        if len(sample.shape) == 1:
            raise InputError("it is for pictures")

    def score(self, sample: Sample) -> float:
        assert sample.decoder
        pictures = sample.decoder.examples.flatten(1)
        codes = sample.decoder.sampled_codes() if self.sampled else sample.decoder.codes
        chances = sample.decoder(codes).clamp(SUREST, 1 - SUREST)
        total = nn.functional.binary_cross_entropy(chances, pictures, reduction="sum")
        return float(total) / len(pictures)
