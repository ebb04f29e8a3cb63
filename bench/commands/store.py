from argparse import Namespace
from collections import defaultdict
from datetime import date
from pathlib import Path

from rich.console import Console
from rich.filesize import decimal

from ..core.errors import InputError, unknown
from ..report.terminal import print_table
from ..store.cleaning import usage
from ..store.store import Store


def main(options: Namespace) -> int:
    store, console = Store(options.out), Console()
    if not store.marker.exists():
        raise InputError(f"{options.out} holds no store")
    # The folder that holds a shared store may also forget the sweeps of those that use it.
    names = store.sweep_names() if store.prefix else list(store.claims("sweeps"))
    if options.forget and options.forget not in names:
        raise InputError(unknown("sweep", options.forget, names))
    found = usage(store, options.forget)
    everything = [path for path in store.root.rglob("*") if path.is_file()]
    groups = found.sweeps | {"(unused)": found.unused, "(whole store)": everything}
    rows = [[name, str(len(_records(paths))), _size(paths)] for name, paths in groups.items()]
    print_table(console, ["sweep", "runs", "size"], rows)

    removed: list[Path] = []
    if options.clean and found.unused:
        print("\nNo sweep uses these:")
        print_table(console, ["method", "runs", "size", "newest"], _by_method(store, found.unused))
        are_only_locks = all(path.suffix == ".lock" for path in found.unused)
        if not (options.yes or are_only_locks or _confirmed()):
            print("Nothing was removed or forgotten. --yes removes without asking.")
            return 1
        # A sweep may have started to use some of them while the question waited.
        removed = sorted(set(found.unused) & set(usage(store, options.forget).unused))
    if options.forget:
        store.forget(options.forget)
    if options.clean:
        print(f"Removed {len(_records(removed))} runs, {_size(removed)} in all.")
    for path in removed:
        path.unlink(missing_ok=True)
    return 0


def _confirmed() -> bool:
    try:
        return input("Remove them? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        print()
        return False


def _by_method(store: Store, unused: list[Path]) -> list[list[str]]:
    runs = {path.stem: store.run(path.stem) for path in _records(unused)}
    groups = defaultdict(list)
    for path in unused:
        run = runs.get(path.stem)
        groups[run.method if run else "(checkpoints, locks and data summaries)"].append(path)
    return [
        [name, str(len(_records(paths))), _size(paths), _newest(paths)]
        for name, paths in sorted(groups.items())
    ]


def _records(paths: list[Path]) -> list[Path]:
    return [path for path in paths if path.suffix == ".json" and path.parent.parent.name == "runs"]


def _size(paths: list[Path]) -> str:
    return decimal(sum(path.stat().st_size for path in paths))


def _newest(paths: list[Path]) -> str:
    return date.fromtimestamp(max(path.stat().st_mtime for path in paths)).isoformat()
