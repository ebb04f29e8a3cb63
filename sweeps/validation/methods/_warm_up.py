from torch import Tensor

from disbench import Step

WARM_UP_STEPS = 10_000


def withheld(step: Step) -> Tensor:
    """The share of a term's weight that has yet to be applied."""
    return (1 - (step.index + 1) / WARM_UP_STEPS).relu()
