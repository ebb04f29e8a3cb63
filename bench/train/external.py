"""A model that was trained elsewhere, in the place of a method."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from ..core.errors import InputError, WrongReturn
from .method import Method

CHANCE_DEVIATIONS = 6  # beyond which a correlation is no accident, even among a million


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


def require_scored_order(codes: np.ndarray, values: np.ndarray, rows: np.ndarray) -> None:
    """Scored rows are shuffled, so codes in the data's own order would score as noise."""
    as_given, in_own_order = (_closest_link(codes, v) for v in (values, values[np.argsort(rows)]))
    if in_own_order > max(2 * as_given, CHANCE_DEVIATIONS / np.sqrt(len(codes))):
        raise InputError(
            "the codes follow the order of the data's own rows, and the scored rows are shuffled. "
            "Save `codes[disbench.dataset(...).scored.rows]` in their place."
        )


def _closest_link(codes: np.ndarray, values: np.ndarray) -> float:
    """The largest correlation between a latent and a factor."""
    latents, factors = ((x - x.mean(0)) / x.std(0).clip(1e-30) for x in (codes, values))
    return float(np.abs(latents.T @ factors).max(initial=0)) / len(codes)


def _as_codes(output: Any, rows: int, make: Callable[..., Any]) -> Tensor:
    if not isinstance(output, Tensor | np.ndarray) or output.ndim < 2 or len(output) != rows:
        raise WrongReturn(make, "an encoder whose output is (B, K) codes", output, "its output is")
    return torch.as_tensor(output).flatten(1).float().cpu()
