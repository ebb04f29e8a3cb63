"""Finding a plug-in's file, and all the code that it depends on."""

import re
import sys
from collections.abc import Collection
from dataclasses import replace
from importlib import invalidate_caches
from importlib.machinery import all_suffixes
from importlib.util import find_spec
from pathlib import Path

from ..core.errors import InputError, position_of, unknown
from ..core.files import content_digest
from . import by_value, own_code
from .code_digests import code_digests
from .loading import Import
from .sources import SHIPPED, SINGULAR, Kind, Plugin, Source, candidates, with_parents


def available(kind: Kind, folder: Path | None) -> dict[str, Path]:
    """Plug-in files by name. One in `folder` replaces a shipped one of the same name."""
    roots = [SHIPPED, folder] if folder else [SHIPPED]
    return {
        path.stem: path
        for root in roots
        for path in sorted((root / kind).glob("*.py"))
        if _is_plugin(kind, path)
    }


def _is_plugin(kind: Kind, path: Path) -> bool:
    if path.name.startswith(("_", ".")):
        return False
    # Many projects have a networks/mlp.py of their own, which must not replace the shipped one.
    return kind != "networks" or b"disbench" in path.read_bytes()


def find(kind: Kind, name: str, folder: Path | None = None) -> Plugin:
    """The plug-in with this name as typed: `beta-vae` and `Beta_VAE` are `beta_vae`."""
    return snapshot(kind, file_of(kind, name, folder))


def file_of(kind: Kind, name: str, folder: Path | None) -> Path:
    files = available(kind, folder)
    matches = [known for known in files if plain_name(known) == plain_name(name)]
    if name not in files and len(matches) != 1:
        if kind == "networks" and folder and (own := folder / kind / f"{name}.py").is_file():
            raise InputError(f"{own} is not a plug-in: it must define a disbench.Network")
        raise InputError(unknown(SINGULAR[kind], name, files))
    return files.get(name) or files[matches[0]]


def snapshot(kind: Kind, path: Path) -> Plugin:
    if "." in path.stem:
        raise InputError(f"{path}: a plug-in's name cannot contain a dot")
    folder = path.parent.resolve()
    origin = "shipped" if folder.parent == SHIPPED else "local"
    module = f"{origin}.{folder.name}.{path.stem}"
    plugin = Plugin(kind, path.stem, module, _nearby_sources(module, folder.parent))
    return plugin if plugin.shipped else _with_outside_code(plugin)


def snapshot_of_text(kind: Kind, name: str, text: str, attribute: str, folder: Path) -> Plugin:
    """A plug-in that is in no file. It imports as if it lay in the plug-in folder of its kind."""
    module, source = f"local.{kind}._entry", Source(str(folder.resolve() / f"<{name}>"), text)
    sources = _nearby_sources(module, folder.resolve(), source)
    return _with_outside_code(Plugin(kind, name, module, sources, attribute=attribute))


def snapshot_of_class(kind: Kind, cls: type, folder: Path) -> Plugin:
    module = by_value.Module()
    module.bind(cls.__name__, cls)
    return snapshot_of_text(kind, cls.__name__, module.text, cls.__name__, folder)


def is_available(kind: Kind, name: str, folder: Path) -> bool:
    return any(plain_name(known) == plain_name(name) for known in available(kind, folder))


def plain_name(name: str) -> str:
    """Without the case, hyphens, underscores and spaces that people vary."""
    return re.sub(r"[-_ ]", "", name.lower())


def name_meant(what: str, typed: object, names: Collection[str]) -> str:
    """The name as it was typed, or else the only one with the same plain name."""
    return list(names)[position_of(what, str(typed), names, plain_name)]


def _nearby_sources(module: str, project: Path, own: Source | None = None) -> dict[str, Source]:
    """The module, and what it imports from the plug-in folders and from beside the sweep file."""
    roots = {"shipped": SHIPPED, "local": project}
    sources: dict[str, Source] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        root, *parts = name.split(".")
        file = _module_file(roots[root].joinpath(*parts)) if parts else None
        if name in sources:
            continue
        source = own if own and name == module else file and Source.read(file)
        if not source:
            continue
        sources[name] = source
        for imported, is_relative in source.imports(name):
            meant = [imported] if is_relative else candidates(imported, source.package(name))
            waiting += [parent for candidate in meant for parent in with_parents(candidate)]
    return sources


def _module_file(stem: Path) -> Path | None:
    files = (stem / "__init__.py", stem.with_name(f"{stem.name}.py"))
    return next((file for file in files if file.is_file()), None)


def _with_outside_code(plugin: Plugin) -> Plugin:
    """Add the user's code that lies elsewhere.

    The plug-in is imported first, since it may extend `sys.path` or load a file by its path.
    """
    search_path = sys.path.copy()
    invalidate_caches()
    try:
        trial = Import(plugin)
        with own_code.watching() as executed:
            trial.plugin_module()
        with trial.in_force():
            outside, whole = _outside_sources([*_absolute_imports(plugin), *trial.outside_modules])
    finally:
        sys.path[:] = search_path  # or the next plug-in's key would depend on this one
    sources = plugin.sources.copy()
    for name, source in outside.items():  # these may extend a shipped plug-in too
        for imported, _ in source.imports(name):
            if imported.startswith("disbench."):
                for shipped in candidates(imported, ""):
                    sources |= _nearby_sources(shipped, SHIPPED)
    plugin = replace(plugin, sources=sources, outside=outside)
    by_path = [Source.read(Path(file)) for file in sorted(executed - set(plugin.files))]
    texts = {f"{Path(source.path).name} ({n})": source.text for n, source in enumerate(by_path, 1)}
    return replace(plugin, left_in_place=whole | code_digests(texts))


def _absolute_imports(plugin: Plugin) -> list[str]:
    """What the user's nearby files import, other than each other."""
    known = {parent for name in plugin.sources for parent in with_parents(name)}
    return [
        imported
        for name, source in plugin.sources.items()
        for imported, is_relative in source.imports(name)
        if name.startswith("local.")
        and not is_relative
        and known.isdisjoint(candidates(imported.partition(".")[0], source.package(name)))
    ]


def _outside_sources(waiting: list[str]) -> tuple[dict[str, Source], dict[str, str]]:
    """The own modules that these names lead to, and digests of packages that count as a whole."""
    sources: dict[str, Source] = {}
    whole: dict[str, str] = {}
    seen: set[str] = set()
    while waiting:
        name = waiting.pop()
        top, *parts = name.split(".")
        if name in seen or top in own_code.HARNESS_PACKAGES or top in whole:
            continue
        seen.add(name)
        spec = getattr(sys.modules[top], "__spec__", None) if top in sys.modules else find_spec(top)
        place = own_code.location(spec)
        if spec is None or place is None:
            continue
        if not own_code.is_plain_own_code(place):
            if not own_code.is_installed(place) or top in own_code.installed_from_source():
                whole[top] = _package_digest(own_code.outermost_package(Path(place)))
            continue
        waiting += with_parents(name)
        stems = [Path(folder, *parts) for folder in spec.submodule_search_locations or ()]
        files = map(_module_file, stems) if parts else [Path(place)]
        if file := next((file for file in files if file and file.is_file()), None):
            sources[name] = source = Source.read(file)
            waiting += [imported for imported, _ in source.imports(name)]
    return sources, whole


def _package_digest(package: Path) -> str:
    files = sorted(package.rglob("*")) if package.is_dir() else [package]
    suffixes = tuple(suffix for suffix in all_suffixes() if suffix != ".pyc")
    return content_digest([file for file in files if file.name.endswith(suffixes)], package)
