from argparse import Namespace
from pathlib import Path

import joblib
from rich.console import Console

from ..core.errors import InputError, unknown
from ..report.outputs import Outputs
from ..report.publishing import publish
from ..report.terminal import print_leaderboard
from ..store.merging import copy_runs, merged_manifest
from ..store.records import Manifest
from ..store.store import Store
from ..sweep.entries import mapping
from ..sweep.reading import read_sweep


def main(options: Namespace) -> int:
    name, folders = options.name, [path for path in options.sources if not path.is_file()]
    for path in set(options.sources) - set(folders):
        name = name or str(mapping(read_sweep(path).content).get("name") or path.stem)
    out = options.out or (folders[0] if len(folders) == 1 else Path("results"))
    target, stores = Store(out), [Store(folder) for folder in folders or [out]]
    sources = [(store, manifest) for store in stores for manifest in _sweeps(store, name)]
    if len(stores) > 1 and len(sources) > len(stores):
        raise InputError("a folder holds several sweeps; choose the one to pool with --name")
    groups = [sources] if len(stores) > 1 else [[source] for source in sources]
    for group in groups:
        manifest = _gathered(group, target)
        tables = publish(manifest, target, options.jobs or joblib.cpu_count())
        print_leaderboard(Console(), manifest, tables)
        print(f"\nWrote {out / manifest.name / 'report.html'}")
    return 0


def _sweeps(store: Store, name: str | None) -> list[Manifest]:
    manifests = store.manifests()
    if not manifests:
        raise InputError(f"{store.out} holds no stored sweep")
    if name and name not in (names := [manifest.name for manifest in manifests]):
        raise InputError(f"{store.out}: {unknown('sweep', name, names)}")
    return [manifest for manifest in manifests if name in (None, manifest.name)]


def _gathered(sources: list[tuple[Store, Manifest]], target: Store) -> Manifest:
    """Bring the sweeps into `target`, with any sweep of that name that it already holds."""
    name = sources[0][1].name
    foreign = [(store, m) for store, m in sources if store.out.resolve() != target.out.resolve()]
    own = [(target, m) for m in target.manifests() if m.name == name]
    manifest = merged_manifest(sources + own, name) if foreign else sources[0][1]
    target.create()
    Outputs(target, name).require_free()
    if foreign:
        source = own[0][1].source if own and own[0][1].run_keys == manifest.run_keys else []
        target.write(target.path("sweeps", name), manifest.model_copy(update={"source": source}))
    for store, sweep in foreign:
        copy_runs(store, sweep, target)
    return manifest
