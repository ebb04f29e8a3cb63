"""A finished run's model, ready to encode and decode."""

import logging
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load as load_tensors
from torch import Tensor

from ..core.errors import InputError
from ..core.noise import global_generators_kept
from ..plugins.finding import available, find, snapshot_of_class
from ..plugins.sources import Plugin
from ..store.records import Run
from ..store.store import Store
from ..train.instance import Member, Recipe, on_its_network
from ..train.saved_model import encode, load_model

log = logging.getLogger("disbench")

BATCH = 250
BRIGHTEST = 10  # leaves room for added noise, and none for pictures that run to 255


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
            if data.numel() and data.max() > BRIGHTEST:
                raise InputError(
                    f"pictures must be uint8 or lie within [0, 1], and these reach {data.max():g}"
                )
            data = data[..., None] if data.ndim == 3 else data
            if data.ndim == 4 and data.shape[1:] != shape:
                data = data.permute(0, 3, 1, 2)
        if data.shape[1:] != shape:
            raise InputError(
                f"expected a batch of shape (B, {', '.join(map(str, shape))}), not {tuple(x.shape)}"
            )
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
    return load_from(Store(Path(out).expanduser()), run, Path(plugins))


def load_from(store: Store, run: str, code: Path | Plugin) -> Model:
    """`code` is the method, or the folder in which to look it up."""
    record = store.intact_run(run, thorough=True)
    if record is None:
        if (failed := store.run(run)) and failed.status == "failed":
            raise InputError(f"the run {run!r} has no model, because it failed: {failed.error}")
        raise InputError(f"{store.root} holds no finished, undamaged run {run!r}")
    if record.external:
        raise InputError("that model was trained elsewhere, and only its codes are stored")
    folder = code if isinstance(code, Path) else Path.cwd()
    method = code if isinstance(code, Plugin) else _method_named(record.method, folder)
    plugin = on_its_network(method, record.train, folder)
    return Model(plugin, record, store.arrays_path(run).read_bytes())


def _method_named(name: str, folder: Path) -> Plugin:
    """A plug-in file, or a class of the running notebook or script."""
    own = getattr(sys.modules["__main__"], name, None)
    if name not in available("methods", folder) and isinstance(own, type):
        return snapshot_of_class("methods", own, folder)
    return find("methods", name, folder)


def _like(given: Any, result: Tensor) -> Any:
    return result if isinstance(given, Tensor) else result.numpy()
