from torch import Tensor

from disbench.datasets.dsprites import DSprites


class ColorDSprites(DSprites):
    """dSprites in a random light colour."""

    citation = "Locatello et al. 2019"

    def nuisance_count(self, shape: tuple[int, ...]) -> int:
        return 3

    def with_nuisance(self, x: Tensor, uniform: Tensor) -> Tensor:
        colours = (1 + uniform) / 2
        return x * colours[:, :, None, None]
