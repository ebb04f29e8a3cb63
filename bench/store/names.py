"""A sweep's name belongs to the file that first used it, so that no other replaces its tables."""

import logging
from itertools import count
from pathlib import Path

from ..core.errors import InputError
from .records import FORMAT, Manifest
from .store import Store

log = logging.getLogger("disbench")


def require_own_name(store: Store, manifest: Manifest) -> None:
    """Refuse a sweep whose name is another's, unless nothing would be lost."""
    earlier = store.read(store.path("sweeps", manifest.name), Manifest)
    if earlier is None or earlier.format < FORMAT or set(earlier.source) & set(manifest.source):
        return
    keeps_all = (
        earlier.run_keys <= manifest.run_keys and earlier.scores.keys() <= manifest.scores.keys()
    )
    # A file that has gone was renamed. One that is still there may be run again.
    if keeps_all and (earlier.run_keys == manifest.run_keys or not _still_there(earlier)):
        return
    other = f"comes from {earlier.source[0]}" if earlier.source else "was pooled"
    raise InputError(
        f"{store.out} already holds a sweep named {manifest.name!r}, which {other}, and "
        f"{manifest.source[0]} would replace its tables. Give this one a `name:` of its own, or "
        f"another --out. To replace the other one, first run `disbench store {store.out} "
        f"--forget {manifest.name}`."
    )


def save_manifest(store: Store, manifest: Manifest) -> None:
    path = store.path("sweeps", manifest.name)
    with store.lock("records"):
        require_own_name(store, manifest)
        earlier = store.read(path, Manifest)
        if earlier and earlier.format < FORMAT:
            _keep_aside(store, earlier)
        elif earlier and _still_there(earlier) and not set(earlier.source) & set(manifest.source):
            manifest = manifest.model_copy(update={"source": earlier.source})  # a copy of it
        store.write(path, manifest)


def _still_there(manifest: Manifest) -> bool:
    return bool(manifest.source) and Path(manifest.source[0]).exists()


def _keep_aside(store: Store, earlier: Manifest) -> None:
    """Format 1 does not say which file a sweep came from, so it may be another project's."""
    stem = f"{earlier.name}-{earlier.versions['disbench']}"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    name = next(name for name in names if not store.path("sweeps", name).exists())
    store.write(store.path("sweeps", name), earlier.model_copy(update={"name": name}))
    log.warning(
        "the sweep %r that an earlier release stored is kept as %r; "
        "`disbench report %s --name %s` writes its tables",
        *(earlier.name, name, store.out, name),
    )
