"""A store's size, and removing what no sweep uses."""

import re
import time
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import InputError
from ..core.files import PARTIAL_SUFFIX
from .records import Ending, Manifest, Stacks
from .store import Store

# Only files named as the store names them are ever removed.
OWN_NAME = re.compile(
    rf"[0-9a-f]{{24}}(-\d+)?\.(json|safetensors|bin|lock)|\.[0-9a-f]{{32}}\{PARTIAL_SUFFIX}"
)
ABANDONED_AFTER = 3600  # seconds, for a partial file


@dataclass(frozen=True)
class Usage:
    sweeps: dict[str, list[Path]]
    unused: list[Path]


def usage(store: Store, forgotten: str | None = None) -> Usage:
    """The files of each sweep, and those that none uses once one has been `forgotten`."""
    # Listed before the sweeps are read: a sweep that starts meanwhile has none of these files.
    folders = ("runs/*/*", "datasets/*", "checkpoints/*", "locks/*", "endings/*", "underway/*")
    present = [
        p for pattern in folders for p in store.root.glob(pattern) if OWN_NAME.fullmatch(p.name)
    ]
    paths = {name: path for name, path in store.claims("sweeps").items() if name != forgotten}
    manifests = {name: found for name, p in paths.items() if (found := store.read(p, Manifest))}
    if len(manifests) < len(paths):
        raise InputError("a stored sweep is damaged, so its runs are unknown; run it again first")
    used: set[str] = set()
    for name, path in store.claims("stacks").items():
        if name.rpartition(".")[0] != forgotten:
            stacks = (store.read(path, Stacks) or Stacks()).stacks
            used |= {key for stack in stacks for key in (stack.key, stack.continues)}
    sweeps = {}
    endings = [ending.stack for ending in store.documents("endings", Ending)]
    for name, manifest in manifests.items():
        keys = manifest.run_keys | {info.yardstick_key for info in manifest.datasets}
        keys |= {stack.key for stack in endings if not keys.isdisjoint(stack.runs)}
        sweeps[name] = [path for path in present if path.stem in keys]
        used |= keys
    return Usage(
        sweeps, [path for path in present if path.stem not in used and not _in_progress(path)]
    )


def _in_progress(path: Path) -> bool:
    return path.suffix == PARTIAL_SUFFIX and time.time() - path.stat().st_mtime < ABANDONED_AFTER
