"""The codes whose scores are a data set's ceiling and chance level."""

from collections.abc import Sequence

import numpy as np

from ..core.factors import Factor
from .metric import Sample

# The scale of a VAE's unused latents. Some metrics weigh latents by their scale.
SPARE_SCALE = 0.01


def perfect_sample(values: np.ndarray, factors: Sequence[Factor], latents: int) -> Sample:
    """Each factor, standardised, in a latent of its own, and faint noise in any spare latents."""
    spread = values.std(0)
    copies = (values - values.mean(0)) / np.where(spread > 0, spread, 1)
    spare = SPARE_SCALE * np.random.default_rng(1).normal(size=(len(values), latents))
    return Sample(np.column_stack([copies, spare])[:, :latents], values, factors)


def noise_sample(
    values: np.ndarray, factors: Sequence[Factor], latents: int, shape: tuple[int, ...] = ()
) -> Sample:
    codes = np.random.default_rng(1).normal(size=(len(values), latents))
    return Sample(codes, values, factors, shape=shape)
