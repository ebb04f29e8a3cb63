import inspect
from argparse import Namespace
from typing import Any

from ..checks.contract import BASES
from ..core.errors import InputError
from ..plugins.finding import available, snapshot
from ..plugins.loading import load_class
from ..plugins.options import ByData, options_of
from ..plugins.sources import KINDS
from ..sweep.reading import benchmark_names, shipped_studies
from ..train.settings import TrainSettings


def main(options: Namespace) -> int:
    for kind in KINDS:
        print(f"{kind.upper()}")
        shared = options_of(BASES[kind])
        _print_defaults("all take", {name: option.default for name, option in shared.items()})
        for name, path in sorted(available(kind, options.plugins).items()):
            try:
                cls: Any = load_class(snapshot(kind, path), BASES[kind])
            except InputError as error:
                print(f"  {name}: cannot be loaded: {error}")
                continue
            summary = " ".join(inspect.cleandoc(cls.__doc__ or "").split())
            citation = f" [{cls.citation}]" if cls.citation else ""
            print(f"  {name}: {summary}{citation}")
            own = {
                n: o.default
                for n, o in options_of(cls).items()
                if n not in shared or o.default != shared[n].default
            }
            _print_defaults("defaults", own)
            if kind == "methods":
                _print_defaults("grid", cls.grid)
        print()
    print("TRAIN")
    _print_defaults("defaults", {n: o.default for n, o in options_of(TrainSettings).items()})
    print(f"\nBENCHMARKS\n  {', '.join(benchmark_names())}\n\nSTUDIES")
    for name, path in shipped_studies().items():
        print(f"  {name}: {path.read_text('utf-8').splitlines()[0].lstrip('# ')}")
    return 0


def _print_defaults(title: str, values: dict[str, Any]) -> None:
    def text(value: Any) -> str:
        if isinstance(value, ByData):
            return f"{value.images} (vectors: {value.vectors})"
        return str(value)

    if values:
        print(
            f"      {title}: "
            + ", ".join(f"{name}={text(value)}" for name, value in values.items())
        )
