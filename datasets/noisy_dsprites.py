import math

from torch import Tensor

from disbench.datasets.dsprites import DSprites


class NoisyDSprites(DSprites):
    """White dSprites on a background of random colours."""

    citation = "Locatello et al. 2019"

    def nuisance_count(self, shape: tuple[int, ...]) -> int:
        return 3 * math.prod(shape[1:])

    def with_nuisance(self, x: Tensor, uniform: Tensor) -> Tensor:
        background = uniform.unflatten(1, (3, *x.shape[2:]))
        return x + (1 - x) * background
