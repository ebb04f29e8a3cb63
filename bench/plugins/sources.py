"""A snapshot of a plug-in's code, and how the modules in it are named."""

import ast
import tokenize
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.util import resolve_name
from pathlib import Path
from typing import Literal

from ..core.errors import InputError
from .code_digests import code_digests

Kind = Literal["methods", "metrics", "datasets", "networks"]
LISTED_KINDS: tuple[Kind, ...] = ("methods", "datasets", "metrics")  # a sweep has a list of each
KINDS: tuple[Kind, ...] = (*LISTED_KINDS, "networks")
SINGULAR = {"methods": "method", "metrics": "metric", "datasets": "data set", "networks": "network"}
SHIPPED = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Source:
    path: str
    text: str

    @classmethod
    def read(cls, file: Path) -> Source:
        try:
            with tokenize.open(file) as stream:
                source = cls(str(file), stream.read())
            ast.parse(source.text)
        except SyntaxError as error:
            raise InputError(f"{file}, line {error.lineno or 1}: {error.msg}") from None
        except UnicodeDecodeError:
            raise InputError(f"{file} is not UTF-8 text") from None
        return source

    @property
    def is_package(self) -> bool:
        return Path(self.path).stem == "__init__"

    def package(self, module: str) -> str:
        """What its relative imports start from, when it is imported under this name."""
        return module if self.is_package else module.rpartition(".")[0]

    def imports(self, module: str) -> list[tuple[str, bool]]:
        """The modules that it may import, at any depth, and whether each import is relative."""
        found = []
        for node in ast.walk(ast.parse(self.text)):
            if isinstance(node, ast.Import):
                found += [(alias.name, False) for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                name = "." * node.level + (node.module or "")
                try:
                    base = resolve_name(name, self.package(module))
                except ImportError:
                    continue  # Python names the line, if it is ever reached
                members = [f"{base}.{alias.name}" for alias in node.names]
                found += [(imported, node.level > 0) for imported in (base, *members)]
            elif name := _named_in_import_call(node):
                found.append((name, False))
        return found


@dataclass(frozen=True)
class Plugin:
    """A snapshot of a plug-in's code.

    Workers run the snapshot, not the files, so the code that is hashed is the code that ran,
    even if a file is edited mid-sweep or the worker is on another machine.
    """

    kind: Kind
    name: str
    module: str
    # From the plug-in folders and beside the sweep, as `shipped.methods.x` or `local.methods.x`.
    sources: dict[str, Source]
    # The user's modules elsewhere, under the names that they are imported by.
    outside: dict[str, Source] = field(default_factory=dict)
    # Digests of the user's code that cannot be carried along, such as a compiled package.
    left_in_place: dict[str, str] = field(default_factory=dict)

    attribute: str = ""  # the name of its class, where the module may hold others
    network: Plugin | None = None  # of a method: see `on`

    def on(self, network: Plugin) -> Plugin:
        """A method together with the network that it trains, which each run imports with it."""
        return replace(
            self,
            sources=self.sources | network.sources,
            outside=self.outside | network.outside,
            left_in_place=self.left_in_place | network.left_in_place,
            network=network,
        )

    @property
    def shipped(self) -> bool:
        return all(name.startswith("shipped.") for name in self.sources)

    @property
    def files(self) -> list[str]:
        return [source.path for source in (self.sources | self.outside).values()]

    @cached_property
    def code(self) -> dict[str, str]:
        """A digest of each module that the plug-in depends on."""
        texts = {name: source.text for name, source in self.outside.items()}
        for name, source in self.sources.items():
            texts[name.removeprefix("local.").replace("shipped.", "disbench.", 1)] = source.text
        return code_digests(texts) | self.left_in_place


def candidates(name: str, package: str) -> list[str]:
    """The modules of `sources` that an absolute import inside `package` could mean."""
    top, _, rest = name.partition(".")
    if top == "disbench":
        return [f"shipped.{rest}"] if rest.partition(".")[0] in KINDS else []
    if top in LISTED_KINDS:
        return [f"{package.partition('.')[0]}.{name}", f"shipped.{name}"]
    # A shipped file must not hide a library of the same name from its neighbours.
    return [f"{package}.{name}", f"local.{name}"] if package.startswith("local") else []


def with_parents(name: str) -> list[str]:
    """Importing a.b.c also imports a and a.b."""
    parts = name.split(".")
    return [".".join(parts[:length]) for length in range(1, len(parts) + 1)]


def _named_in_import_call(node: ast.AST) -> str:
    """The module in a call such as `importlib.import_module("helper")`, or an empty string."""
    match node:
        case ast.Call(
            func=ast.Name(id=function) | ast.Attribute(attr=function),
            args=[ast.Constant(value=str(name)), *_],
        ) if function in ("import_module", "__import__") and not name.startswith("."):
            return name
    return ""
