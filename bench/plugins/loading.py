"""Importing a plug-in from its snapshot."""

import builtins
import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from ..core.errors import InputError, describe
from ..core.files import digest
from .sources import SINGULAR, Plugin, Source, candidates

T = TypeVar("T")


def load_class(plugin: Plugin, base: type[T]) -> type[T]:
    """The one subclass of `base` that the file defines and does not itself extend."""
    # Named after the content, so that an edited plug-in is imported anew in a live process.
    prefix = f"_disbench_{digest(plugin.sources)}"
    if prefix not in sys.modules:
        sys.meta_path.insert(0, _SnapshotImporter(prefix, plugin.sources))
    with blamed_on(plugin):
        module = import_module(f"{prefix}.{plugin.module}")
    defined = {
        cls
        for _, cls in inspect.getmembers(module, inspect.isclass)
        if issubclass(cls, base) and cls.__module__ == module.__name__
    }
    leaves = [cls for cls in defined if not any(cls in other.__mro__[1:] for other in defined)]
    if len(leaves) != 1:
        raise InputError(
            f"{plugin.sources[plugin.module].path} must define one {SINGULAR[plugin.kind]}, "
            f"a subclass of disbench.{base.__name__}; it defines {len(leaves)}"
        )
    return leaves[0]


@contextmanager
def blamed_on(plugin: Plugin) -> Iterator[None]:
    """Turn an exception in a plug-in's code into a message that points at the author's line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(describe(error, plugin.files)) from error


class _SnapshotImporter:
    def __init__(self, prefix: str, sources: dict[str, Source]) -> None:
        self.prefix = prefix
        self.sources = {f"{prefix}.{name}": source for name, source in sources.items()}
        self.folders = {
            name.rsplit(".", up)[0] for name in self.sources for up in range(1, name.count(".") + 1)
        }

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        source = self.sources.get(name)
        if source is None and name not in self.folders:
            return None
        is_package = source is None or Path(source.path).stem == "__init__"
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if source := self.sources.get(module.__name__):
            module.__file__ = source.path
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
            exec(compile(source.text, source.path, "exec"), vars(module))

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        """Send absolute imports of other plug-in files to the snapshot too."""
        binds_the_package = not fromlist and "." in name
        if level == 0 and globals and not (binds_the_package and name.startswith("disbench.")):
            package = globals["__package__"].partition(".")[2]
            for candidate in candidates(name, package):
                full = f"{self.prefix}.{candidate}"
                if full in self.sources or full in self.folders:
                    builtins.__import__(full, fromlist=fromlist)
                    return sys.modules[full.rsplit(".", 0 if fromlist else name.count("."))[0]]
        return builtins.__import__(name, globals, locals, fromlist, level)
