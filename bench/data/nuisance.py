"""Trying a data set's nuisance before any run meets it."""

from numbers import Integral

import torch
from torch import Tensor

from ..core.errors import InputError, WrongReturn
from .dataset import Dataset

BRIGHTEST = 1.001  # which allows for rounding


def numbers_needed(dataset: Dataset, shape: tuple[int, ...]) -> int:
    """For each example. It is 0 where the data set has no nuisance."""
    cls = type(dataset)
    has_count = cls.nuisance_count is not Dataset.nuisance_count
    has_nuisance = cls.with_nuisance is not Dataset.with_nuisance
    if has_count != has_nuisance:
        raise InputError("nuisance_count() and with_nuisance() must be defined together")
    count = dataset.nuisance_count(shape)
    if not isinstance(count, Integral) or int(count) < 0:
        raise WrongReturn(dataset.nuisance_count, "a whole number", count)
    return int(count)


def shape_with_nuisance(dataset: Dataset, clean: Tensor, count: int) -> tuple[int, ...]:
    """That of one example, once the nuisance has been seen to work on these."""
    uniform = torch.rand(len(clean), count, generator=torch.Generator().manual_seed(0))
    x, again = (dataset.with_nuisance(clean.clone(), uniform.clone()) for _ in range(2))
    if not isinstance(x, Tensor):
        raise WrongReturn(dataset.with_nuisance, "a torch tensor", x)
    is_picture = clean.ndim == 4
    keeps_sides = x.ndim == 4 and (len(x), x.shape[2:]) == (len(clean), clean.shape[2:])
    if not (keeps_sides if is_picture else x.shape == clean.shape):
        freedom = ", or that with other channels" if is_picture else ""
        raise WrongReturn(dataset.with_nuisance, f"the shape {tuple(clean.shape)}{freedom}", x)
    if not x.isfinite().all():
        raise InputError("with_nuisance() must return finite numbers")
    if is_picture and not 0 <= x.min() <= x.max() <= BRIGHTEST:
        raise InputError("with_nuisance() must return pictures within [0, 1]")
    if not torch.equal(x, again):
        raise InputError("with_nuisance() must take all its random numbers from `uniform`")
    return tuple(x.shape[1:])
