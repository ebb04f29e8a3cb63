"""Finding a plug-in's file and the files that it imports, without running any of them."""

import ast
import re
import tokenize
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.util import resolve_name
from pathlib import Path
from typing import Literal

from ..core.errors import InputError, unknown
from ..core.files import digest

Kind = Literal["methods", "metrics", "datasets"]
KINDS: tuple[Kind, ...] = ("methods", "datasets", "metrics")
SINGULAR = {"methods": "method", "metrics": "metric", "datasets": "data set"}
HARNESS = Path(__file__).resolve().parent.parent
SHIPPED = HARNESS.parent
# The part of the harness whose code decides what a plug-in of each kind produces.
STAGE = {"methods": "train", "metrics": "scoring", "datasets": "data"}


@dataclass(frozen=True)
class Source:
    path: str
    text: str


@dataclass(frozen=True)
class Plugin:
    """A snapshot of a plug-in's code.

    Workers run the snapshot, not the files, so the code that is hashed is the code that ran,
    even if a file is edited mid-sweep or the worker is on another machine. Modules are named
    `shipped.methods.x` or `local.methods.x`.
    """

    kind: Kind
    name: str
    module: str
    sources: dict[str, Source]

    @property
    def files(self) -> list[str]:
        return [source.path for source in self.sources.values()]

    @cached_property
    def code_digest(self) -> str:
        """Changes with the code that the plug-in depends on, but not with comments."""
        codes = sorted(_bare_code(source.text) for source in self.sources.values())
        return digest(codes, _stage_digest(STAGE[self.kind]))


def available(kind: Kind, folder: Path | None) -> dict[str, Path]:
    """Plug-in files by name. One in `folder` replaces a shipped one of the same name."""
    roots = [SHIPPED, folder] if folder else [SHIPPED]
    return {
        path.stem: path
        for root in roots
        for path in sorted((root / kind).glob("*.py"))
        if not path.name.startswith(("_", "."))
    }


def match_name(kind: Kind, name: str, folder: Path | None) -> str:
    """The file's name for a name as typed: `beta-vae` and `Beta_VAE` are `beta_vae`."""
    names = available(kind, folder)
    matches = [known for known in names if _folded(known) == _folded(name)]
    if name in names:
        return name
    if len(matches) != 1:
        raise InputError(unknown(SINGULAR[kind], name, names))
    return matches[0]


def find(kind: Kind, name: str, folder: Path | None = None) -> Plugin:
    name = match_name(kind, name, folder)
    return snapshot(kind, available(kind, folder)[name])


def snapshot(kind: Kind, path: Path) -> Plugin:
    if "." in path.stem:
        raise InputError(f"{path}: a plug-in's name cannot contain a dot")
    path = path.parent.resolve() / path.name
    roots = {"shipped": SHIPPED, "local": path.parent.parent}
    origin = "shipped" if path.parent.parent == SHIPPED else "local"
    module = f"{origin}.{path.parent.name}.{path.stem}"
    sources: dict[str, Source] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        root, *parts = name.split(".")
        stem = roots[root].joinpath(*parts)
        for file in (stem / "__init__.py", stem.parent / f"{stem.name}.py"):
            if parts and name not in sources and file.is_file():
                sources[name], tree = _parse(file)
                package = name if file.stem == "__init__" else name.rpartition(".")[0]
                waiting += _imported(tree, package)
    return Plugin(kind, path.stem, module, sources)


def candidates(name: str, package: str) -> list[str]:
    """The plug-in modules that an absolute import inside `package` could mean."""
    top, _, rest = name.partition(".")
    if top == "disbench":
        return [f"shipped.{rest}"] if rest.partition(".")[0] in KINDS else []
    if top in KINDS:
        return [f"{package.partition('.')[0]}.{name}", f"shipped.{name}"]
    # A shipped file must not hide a library of the same name from its neighbours.
    return [f"{package}.{name}", f"local.{name}"] if package.startswith("local") else []


def _imported(tree: ast.AST, package: str) -> list[str]:
    found: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            found += [m for alias in node.names for m in candidates(alias.name, package)]
        elif isinstance(node, ast.ImportFrom):
            name = "." * node.level + (node.module or "")
            modules = [resolve_name(name, package)] if node.level else candidates(name, package)
            found += modules + [f"{m}.{alias.name}" for m in modules for alias in node.names]
    # Importing a.b.c also runs a.b's __init__.py.
    return [name.rsplit(".", up)[0] for name in found for up in range(name.count("."))]


def _parse(file: Path) -> tuple[Source, ast.AST]:
    try:
        with tokenize.open(file) as stream:
            text = stream.read()
        return Source(str(file), text), ast.parse(text)
    except SyntaxError as error:
        raise InputError(f"{file}, line {error.lineno or 1}: {error.msg}") from None
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text") from None


def _folded(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower())


@cache
def _bare_code(text: str) -> str:
    tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [
                statement
                for statement in node.body
                if not (
                    isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
                )
            ]
    return ast.unparse(tree)


@cache
def _stage_digest(stage: str) -> str:
    files = sorted((HARNESS / stage).glob("*.py"))
    return digest([_bare_code(file.read_text(encoding="utf-8")) for file in files])
