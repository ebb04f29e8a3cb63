"""A finished run's model, ready to encode and decode."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load as load_tensors
from torch import Tensor

from ..core.errors import InputError
from ..core.noise import global_generators_kept
from ..plugins.finding import find
from ..plugins.sources import Plugin
from ..store.records import Run
from ..store.store import Store
from ..train.instance import Member, Recipe, on_its_network
from ..train.saved_model import encode, load_model

log = logging.getLogger("disbench")

BATCH = 250


class Model:
    """Works in the data's own units. A tensor gives a tensor, and anything else an array."""

    def __init__(self, plugin: Plugin, run: Run, arrays: bytes) -> None:
        tensors = load_tensors(arrays)
        self.run = run
        self.offset, self.scale = tensors["data/offset"], tensors["data/scale"]
        recipe = Recipe(plugin, run.train, run.shape, run.precision == "bf16", labels=run.labels)
        self._instance = load_model(recipe, Member(run.options, run.kept_seed), tensors)
        self.method = self._instance.model
        if "check/codes" not in tensors and not plugin.shipped:
            log.warning(
                "this model of %s was stored without its codes, so it cannot be checked against "
                "them; the changelog says which such models to discard",
                run.method,
            )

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
        return _like(x, encode(self._instance, batches))

    @torch.no_grad()
    def decode(self, z: Any) -> Any:
        codes = torch.as_tensor(z, dtype=torch.float32)
        with self._instance.running():
            decoded = torch.cat([self.method.decode(batch) for batch in codes.split(BATCH)])
        in_units = decoded if len(self.run.shape) == 3 else decoded * self.scale + self.offset
        return _like(z, in_units)

    def sample(self, count: int, seed: int = 0) -> np.ndarray:
        """Decoded draws from the method's prior."""
        with global_generators_kept(), self._instance.running():
            torch.manual_seed(seed)
            return self.decode(self.method.prior(count).numpy())


def load(run: str, out: str | Path = "results", plugins: str | Path = ".") -> Model:
    """The model with this value in the `run` column. `plugins` is the sweep file's folder."""
    store = Store(Path(out))
    record = store.intact_run(run, thorough=True)
    if record is None:
        raise InputError(f"{store.root} holds no finished, undamaged run {run!r}")
    method = find("methods", record.method, Path(plugins))
    plugin = on_its_network(method, record.train, Path(plugins))
    return Model(plugin, record, store.arrays_path(run).read_bytes())


def _like(given: Any, result: Tensor) -> Any:
    return result if isinstance(given, Tensor) else result.numpy()
