"""Random numbers that a loss takes from torch, as `torch.randn_like` and dropout do.

Run alone, a model finds torch's generator seeded from its seed and the step. A stack repeats the
calls for each model under that same seed, and hands the results to its graph as inputs.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Distribution
from torch.overrides import TorchFunctionMode

from .recording import tensors_in

Call = Callable[[], Tensor]
# What these draw depends on their first argument's shape, and not on its values.
NEW = {
    *(torch.rand, torch.randn, torch.randint, torch.randperm),
    *(torch.rand_like, torch.randn_like, torch.randint_like),
}
FILLING = {Tensor.normal_, Tensor.uniform_, Tensor.exponential_, Tensor.bernoulli_}
MASKING = {nn.functional.dropout, nn.functional.dropout1d, nn.functional.dropout2d}


class Noting(TorchFunctionMode):
    """Keeps each call that draws, ready to be made again."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[Call] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if _draws(func, args, kwargs):
            like = [torch.empty_like(tensor) for tensor in tensors_in(args[:1])]
            rest = args[len(like) :]
            self.calls.append(lambda: func(*map(torch.ones_like, like), *rest, **kwargs))
        return func(*args, **kwargs)


@contextmanager
def supplying(results: Sequence[Tensor], x: Tensor) -> Iterator[None]:
    """Answer the noted calls with `results`, in a loss that is being stacked over batches `x`."""
    # Distributions check their arguments by branching. Bad ones still show, as a loss of NaN.
    validating = Distribution._validate_args
    Distribution.set_default_validate_args(False)
    try:
        with _Supplying(list(results), x):
            yield
    finally:
        Distribution.set_default_validate_args(validating)


class _Supplying(TorchFunctionMode):
    def __init__(self, results: list[Tensor], x: Tensor) -> None:
        super().__init__()
        self.results, self.x = results, x

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is torch.empty:  # it may be filled next, so each model needs its own
            empty = func(*args, **kwargs)
            return self.x.new_empty(empty.shape, dtype=empty.dtype, device=empty.device)
        if not _draws(func, args, kwargs):
            return func(*args, **kwargs)
        result = self.results.pop(0)
        if func in MASKING:
            return args[0].mul_(result) if kwargs.get("inplace") else args[0] * result
        return args[0].copy_(result) if func in FILLING else result


def _draws(func: Any, args: Any, kwargs: dict[str, Any]) -> bool:
    if not (func in NEW or func in FILLING or func in MASKING):
        return False
    has_tensor_parameters = tensors_in([args[1:], list(kwargs.values())])
    return not (has_tensor_parameters or kwargs.get("generator") or kwargs.get("requires_grad"))
