"""torch's settings and hooks that hold for a whole process, which one run must not leave to
the next."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import torch

SETTINGS: dict[str, tuple[Callable[[], Any], Callable[[Any], None]]] = {
    "default_dtype": (torch.get_default_dtype, torch.set_default_dtype),
    "default_device": (torch.get_default_device, torch.set_default_device),
    "matmul_precision": (torch.get_float32_matmul_precision, torch.set_float32_matmul_precision),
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
    def current(cls) -> "TorchSettings":
        values = {name: get() for name, (get, _) in SETTINGS.items()}
        return cls(values, {name: dict(table) for name, table in HOOK_TABLES.items()})

    def apply(self) -> None:
        for name, (get, change) in SETTINGS.items():
            if get() != self.values[name]:
                change(self.values[name])
        for name, table in HOOK_TABLES.items():
            table.clear()
            table.update(self.hooks[name])
