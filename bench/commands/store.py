from argparse import Namespace
from pathlib import Path

from rich.console import Console
from rich.filesize import decimal

from ..core.errors import InputError, unknown
from ..report.terminal import print_table
from ..store.cleaning import usage
from ..store.store import Store


def main(options: Namespace) -> int:
    store = Store(options.out)
    if not store.marker.exists():
        raise InputError(f"{options.out} holds no store")
    if options.forget:
        names = [path.stem for path in store.root.glob("sweeps/*.json")]
        if options.forget not in names:
            raise InputError(unknown("sweep", options.forget, names))
        store.path("sweeps", options.forget).unlink()
    found = usage(store)
    unused = "(removed)" if options.clean else "(unused)"
    rows = [_row(name, paths) for name, paths in [*found.sweeps.items(), (unused, found.unused)]]
    if options.clean:
        for path in found.unused:
            path.unlink(missing_ok=True)
    rows.append(_row("(whole store)", [path for path in store.root.rglob("*") if path.is_file()]))
    print_table(Console(), ["sweep", "runs", "size"], rows)
    return 0


def _row(name: str, paths: list[Path]) -> list[str]:
    runs = sum(path.suffix == ".json" and path.parent.parent.name == "runs" for path in paths)
    return [name, str(runs), decimal(sum(path.stat().st_size for path in paths))]
