"""torch's settings and hooks that hold for a whole process, which one run must not leave to
the next."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from operator import attrgetter
from typing import Any

import torch

Setting = tuple[Callable[[], Any], Callable[[Any], None]]  # how to get it, and how to set it
# General ones first, since setting one changes those below it.
BACKENDS = ["cudnn", "cudnn.conv", "cudnn.rnn", "cuda.matmul", "mkldnn.matmul", "mkldnn.conv"]


def _attribute(owner: Any, name: str) -> Setting:
    return partial(getattr, owner, name), partial(setattr, owner, name)


def _of_older_api(get: Callable[[], Any], change: Callable[[Any], None]) -> Setting:
    """torch refuses to read it once an `fp32_precision` contradicts it. It is then None."""

    def tolerant_get() -> Any:
        try:
            return get()
        except RuntimeError:
            return None

    return tolerant_get, lambda value: None if value is None else change(value)


SETTINGS: dict[str, Setting] = {
    "default_dtype": (torch.get_default_dtype, torch.set_default_dtype),
    "default_device": (torch.get_default_device, torch.set_default_device),
    "matmul_precision": _of_older_api(
        torch.get_float32_matmul_precision, torch.set_float32_matmul_precision
    ),
    "allow_tf32": _of_older_api(*_attribute(torch.backends.cudnn, "allow_tf32")),
    "fp32_precision": _attribute(torch.backends, "fp32_precision"),
    **{name: _attribute(attrgetter(name)(torch.backends), "fp32_precision") for name in BACKENDS},
    "benchmark": _attribute(torch.backends.cudnn, "benchmark"),
    "deterministic": (
        torch.are_deterministic_algorithms_enabled,
        torch.use_deterministic_algorithms,
    ),
    "anomalies": (torch.is_anomaly_enabled, torch.set_anomaly_enabled),
}
# torch has functions that add to these tables, and none that lists or empties them.
HOOK_TABLES = {
    name: table
    for home in ("torch.nn.modules.module", "torch.optim.optimizer")
    for name, table in vars(import_module(home)).items()
    if name.startswith("_global_") and isinstance(table, dict)
}


@dataclass(frozen=True)
class TorchSettings:
    values: dict[str, Any]
    hooks: dict[str, dict[int, Any]]

    @classmethod
    def current(cls) -> TorchSettings:
        values = {name: get() for name, (get, _) in SETTINGS.items()}
        return cls(values, {name: dict(table) for name, table in HOOK_TABLES.items()})

    def apply(self) -> None:
        for name, (get, change) in SETTINGS.items():
            if get() != self.values[name]:
                change(self.values[name])
        for name, table in HOOK_TABLES.items():
            table.clear()
            table.update(self.hooks[name])
