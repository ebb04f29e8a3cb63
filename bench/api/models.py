"""A finished run's model, ready to encode and decode."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load as load_tensors
from torch import Tensor

from ..core.errors import InputError
from ..plugins.loading import blamed_on, load_class
from ..plugins.sources import Plugin, find
from ..store.records import Run
from ..store.store import Store
from ..train.method import Method, load_weights
from ..train.setup import Setup

BATCH = 250


class Model:
    """Works in the data's own units. A tensor gives a tensor, and anything else an array."""

    def __init__(self, plugin: Plugin, run: Run, arrays: bytes) -> None:
        tensors = load_tensors(arrays)
        self.run = run
        self.offset, self.scale = tensors["data/offset"], tensors["data/scale"]
        setup = Setup.of(run.shape, run.train, run.seed, bf16=False)
        weights = {
            n.removeprefix("model/"): t for n, t in tensors.items() if n.startswith("model/")
        }
        with torch.random.fork_rng(devices=[]), blamed_on(plugin):
            self.method = load_class(plugin, Method)(setup, **run.options)
            load_weights(self.method, weights)
        self.method.eval()

    def encode(self, x: Any) -> Any:
        """Codes of (N, D) vectors or (N, C, H, W) pictures, as floats within [0, 1] or uint8."""
        data = x if isinstance(x, Tensor) else torch.tensor(np.ascontiguousarray(x))
        shape = self.run.shape
        if len(shape) == 3:
            # Binary pictures are often stored as uint8 zeros and ones.
            data = data / 255 if data.dtype == torch.uint8 and data.max() > 1 else data
            data = data[..., None] if data.ndim == 3 else data
            if data.ndim == 4 and data.shape[1:] != shape:
                data = data.permute(0, 3, 1, 2)
        if data.shape[1:] != shape:
            raise InputError(f"expected examples of shape {shape}, not {tuple(x.shape)}")
        batches = (((batch - self.offset) / self.scale).float() for batch in data.split(BATCH))
        return _like(x, encode(self.method, batches))

    @torch.no_grad()
    def decode(self, z: Any) -> Any:
        codes = torch.as_tensor(z, dtype=torch.float32)
        decoded = torch.cat([self.method.decode(batch) for batch in codes.split(BATCH)])
        in_units = decoded if len(self.run.shape) == 3 else decoded * self.scale + self.offset
        return _like(z, in_units)

    def sample(self, count: int, seed: int = 0) -> np.ndarray:
        """Decoded draws from the method's prior."""
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            return self.decode(self.method.prior(count).numpy())


@torch.no_grad()
def encode(method: Method, batches: Iterable[Tensor]) -> Tensor:
    codes = torch.cat([method.encode(batch) for batch in batches])
    if codes.ndim != 2:
        raise TypeError(f"encode() must return (B, K) codes, not {tuple(codes.shape)}")
    return codes.float()


def load(run: str, out: str | Path = "results", plugins: str | Path = ".") -> Model:
    """The model with this value in the `run` column. `plugins` is the sweep file's folder."""
    store = Store(Path(out))
    record = store.intact_run(run, thorough=True)
    if record is None:
        raise InputError(f"{store.root} holds no finished, undamaged run {run!r}")
    plugin = find("methods", record.method, Path(plugins))
    return Model(plugin, record, store.arrays_path(run).read_bytes())


def _like(given: Any, result: Tensor) -> Any:
    return result if isinstance(given, Tensor) else result.numpy()
