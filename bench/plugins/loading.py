"""Importing a plug-in from its snapshot."""

import builtins
import inspect
import linecache
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any
from weakref import WeakSet

from ..core.errors import InputError, describe
from ..core.files import digest
from . import own_code
from .options import options_of
from .sources import SINGULAR, Plugin, Source, candidates, with_parents

_shared: dict[str, Import] = {}
_imported_for_plugins: WeakSet[ModuleType] = WeakSet()


def load_class[T](plugin: Plugin, base: type[T]) -> type[T]:
    """The plug-in's class, imported once in a process for as long as its code stays the same."""
    imported = Import(plugin)
    return _shared.setdefault(imported.prefix, imported).plugin_class(base)


@contextmanager
def blamed_on(plugin: Plugin) -> Iterator[None]:
    """Turn an exception in a plug-in's code into a message that points at the author's line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(describe(error, plugin.files)) from error


class Import:
    """One import of a plug-in and of the user's code behind it, which shares no module with any
    other. Each run has its own, so a counter in a module or a class starts afresh."""

    def __init__(self, plugin: Plugin) -> None:
        self.plugin = plugin
        contents = digest(plugin.sources, plugin.outside, plugin.left_in_place)
        self.prefix = own_code.SNAPSHOT_PREFIX + contents
        nearby = {f"{self.prefix}.{name}": source for name, source in plugin.sources.items()}
        self.sources = nearby | plugin.outside
        self.names = {parent for name in self.sources for parent in with_parents(name)}
        self.modules: dict[str, ModuleType] = {}
        self._answers: dict[tuple[object, ...], ModuleType] = {}

    @property
    def outside_modules(self) -> dict[str, ModuleType]:
        return {n: module for n, module in self.modules.items() if not n.startswith(self.prefix)}

    def current_modules(self) -> dict[str, ModuleType]:
        """All that has been imported so far, by names that hold for any import of the plug-in."""
        modules = self._replaceable_modules() if self in sys.meta_path else self.modules
        return {name.removeprefix(self.prefix): modules[name] for name in sorted(modules)}

    def import_also(self, names: Iterable[str]) -> None:
        """Import those of the snapshot's modules that another import's `current_modules` named."""
        with self.in_force():
            for name in names:
                full = self.prefix + name if name.startswith(".") else name
                if full in self.sources:
                    import_module(full)

    def import_libraries(self, prefixes: tuple[str, ...]) -> None:
        """Make the snapshot's imports from these packages, even those inside its functions."""
        for module, source in self.sources.items():
            for imported, _ in source.imports(module):
                if imported.startswith(prefixes):
                    with suppress(ImportError):  # as for a name that is a class, not a module
                        import_module(imported)

    def plugin_module(self, part: Plugin | None = None) -> ModuleType:
        """That of the plug-in, or of a `part` that it carries."""
        name = f"{self.prefix}.{(part or self.plugin).module}"
        if name not in self.modules:
            with blamed_on(self.plugin), self.in_force():
                self.modules[name] = import_module(name)
        return self.modules[name]

    def plugin_class[T](self, base: type[T], part: Plugin | None = None) -> type[T]:
        """The one subclass of `base` that the file defines and does not itself extend."""
        module, plugin = self.plugin_module(part), part or self.plugin
        defined = {
            cls
            for _, cls in inspect.getmembers(module, inspect.isclass)
            if issubclass(cls, base) and cls.__module__ == module.__name__
        }
        leaves = [cls for cls in defined if not any(cls in other.__mro__[1:] for other in defined)]
        if plugin.attribute:
            leaves = [cls for cls in [getattr(module, plugin.attribute)] if issubclass(cls, base)]
        if len(leaves) != 1:
            raise InputError(
                f"{plugin.sources[plugin.module].path} must define one {SINGULAR[plugin.kind]}, "
                f"a subclass of disbench.{base.__name__}; it defines {len(leaves)}"
            )
        with blamed_on(plugin):
            options_of(leaves[0])  # now, while its annotations can be looked up in sys.modules
        return leaves[0]

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """Make imports give this import's modules. The program's own are put back afterwards."""
        if self in sys.meta_path:
            yield
            return
        earlier = self._replaceable_modules()
        for name in earlier:
            del sys.modules[name]
        sys.modules.update(self.modules)
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            sys.path[:] = dict.fromkeys(sys.path)  # a plug-in may extend it at every import
            self.modules = self._replaceable_modules()
            _imported_for_plugins.update(self.modules.values())
            sys.modules.update({n: m for n, m in earlier.items() if m not in _imported_for_plugins})

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if source := self.sources.get(name):
            spec = spec_from_file_location(name, source.path, loader=_Loader(name, source, self))
            if spec and name.startswith(self.prefix) and source.is_package:
                spec.submodule_search_locations = []
            return spec
        if name not in self.names:
            return None
        spec = ModuleSpec(name, None, is_package=True)
        if not name.startswith(self.prefix):
            spec.submodule_search_locations = [self._folder_of(name)]
        return spec

    def import_statement(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        """The `__import__` of the snapshot's modules, for imports inside functions too."""
        package = (globals or {}).get("__package__") or ""
        statement = (name, package, tuple(fromlist or ()), level)
        if statement in self._answers:
            return self._answers[statement]
        nearby = "" if level else self._nearby_module(name, package, bool(fromlist))
        if not (nearby or level or name.partition(".")[0] in self.names):
            return builtins.__import__(name, globals, locals, fromlist, level)
        with self.in_force():
            module = builtins.__import__(nearby or name, globals, locals, fromlist, level)
            if nearby and not fromlist:  # `import a.b` binds a
                module = sys.modules[nearby.rsplit(".", name.count("."))[0]]
        self._answers[statement] = module
        return module

    def _nearby_module(self, name: str, package: str, is_from_import: bool) -> str:
        """The nearby module that an absolute import means, or an empty string."""
        binds_disbench = name.startswith("disbench.") and not is_from_import
        if binds_disbench or not package.startswith(self.prefix):
            return ""
        meant = candidates(name, package.partition(".")[2])
        return next((n for c in meant if (n := f"{self.prefix}.{c}") in self.names), "")

    def _folder_of(self, package: str) -> str:
        """Where an outside package that has no __init__.py lies."""
        name, source = next(
            item for item in self.sources.items() if item[0].startswith(f"{package}.")
        )
        levels = source.package(name).count(".") - package.count(".")
        return str(Path(source.path).parents[levels])

    def _replaceable_modules(self) -> dict[str, ModuleType]:
        found = {name: sys.modules[name] for name in self.names if name in sys.modules}
        return found if self.plugin.shipped else found | own_code.imported_modules()


class _Loader(SourceFileLoader):
    def __init__(self, name: str, source: Source, owner: Import) -> None:
        super().__init__(name, source.path)
        self.source, self.owner = source, owner

    def get_code(self, fullname: str) -> CodeType:
        return _compiled(self.source)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self.owner.import_statement}
        super().exec_module(module)


@lru_cache(1024)
def _compiled(source: Source) -> CodeType:
    if source.path.endswith(">"):  # it is in no file, so tracebacks and debuggers must be told
        linecache.cache[source.path] = (0, None, source.text.splitlines(True), source.path)
    return compile(source.text, source.path, "exec", dont_inherit=True)
