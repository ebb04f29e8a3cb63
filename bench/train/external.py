"""A model that was trained elsewhere, in the place of a method."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from ..core.errors import InputError, WrongReturn
from .method import Method


class External(Method):
    """The user's function gives its encoder, or else its codes are read from files."""

    make_encoder: ClassVar[Callable[..., Any] | None] = None

    files: dict[str, Path] = {}  # by seed
    arguments: dict[str, Any] = {}  # for the function

    def build(self) -> None:
        """Its networks are its own."""

    @torch.no_grad()
    def codes_of(self, batches: Iterable[Tensor], rows: int) -> Tensor:
        make, file = type(self).make_encoder, self.files.get(str(self.setup.seed))
        if make is None:
            assert file
            return torch.tensor(codes_from(file, rows))
        encoder = make(*([file] if file else []), **self.arguments)
        if not callable(encoder):
            raise WrongReturn(make, "an encoder, which is a module or a function", encoder)
        if isinstance(encoder, nn.Module):
            self.encoder = encoder.eval()
        return torch.cat([_as_codes(encoder(x), len(x), make) for x in batches])


def codes_from(file: Path, rows: int) -> np.ndarray:
    from ..user_files.codes import read_codes  # which brings pandas into every worker

    codes = read_codes(file)
    if len(codes) != rows:
        raise InputError(
            f"{file} holds {len(codes):,} rows of codes, and the data set has {rows:,} scored "
            "rows. Encode those of `disbench.dataset(...).scored`, in their order."
        )
    return codes.astype(np.float32)


def _as_codes(output: Any, rows: int, make: Callable[..., Any]) -> Tensor:
    if not isinstance(output, Tensor | np.ndarray) or output.ndim < 2 or len(output) != rows:
        raise WrongReturn(make, "an encoder whose output is (B, K) codes", output, "its output is")
    return torch.as_tensor(output).flatten(1).float().cpu()
