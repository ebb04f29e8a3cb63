"""Reading a sweep file's YAML, and remembering where each value stood."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from ..core.errors import InputError, unknown
from ..plugins.sources import SHIPPED

STUDIES, BENCHMARKS = SHIPPED / "sweeps", SHIPPED / "benchmarks"
STARTER = STUDIES / "starter"
MOST_BYTES = 2**20
MOST_DEPTH = 20
MOST_VALUES = 200_000  # after aliases are expanded
INTEGER = re.compile(r"[-+]?(0|[1-9](_?\d){0,30})")
DECIMAL = re.compile(r"[-+]?(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][-+]?\d+)?")
WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
Place = tuple[object, ...]


@dataclass(frozen=True)
class Trial:
    """How the command line changes a sweep. Its tables then get a name of their own."""

    seeds: int | None = None
    only: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()  # each is KEY=VALUE


@dataclass
class SweepFile:
    content: Any
    folder: Path  # plug-ins and relative paths are looked for here
    path: Path | None = None
    marks: dict[Place, yaml.Mark] = field(default_factory=dict)
    trial: Trial | None = None

    def located(self, error: InputError) -> InputError:
        """The error, starting with its place in the file."""
        known = [error.at[:n] for n in range(len(error.at), 0, -1) if error.at[:n] in self.marks]
        where = _position(self.path, self.marks[known[0]]) if known else str(self.path or "sweep")
        named = [str(key) for key in error.at if not isinstance(key, int)]
        for setting in self.trial.settings if self.trial and named else ():
            if setting.partition("=")[0].split(".")[: len(named)] == named:
                where = f"--set {setting}"
        keys = ".".join(named)
        return InputError(f"{where}: {keys + ': ' if keys else ''}{error}")


def shipped_studies() -> dict[str, Path]:
    """By name. Those in a folder have plug-ins of their own there."""
    return {path.stem: path for path in sorted(STUDIES.rglob("*.yaml")) if path.parent != STARTER}


def benchmark_names() -> list[str]:
    return sorted(path.stem for path in BENCHMARKS.glob("*.yaml"))


def find_sweep(path: Path) -> SweepFile:
    """The file, or else the shipped study or benchmark of this name."""
    name = str(path)
    if path.is_file() or path.suffix or len(path.parts) > 1:
        return read_sweep(path)
    if name in benchmark_names():
        return SweepFile({"name": name, "benchmark": name}, Path.cwd())
    if name not in shipped_studies():
        names = [*shipped_studies(), *benchmark_names()]
        raise InputError(f"there is no file {name}, and it is an {unknown('study', name, names)}")
    return read_sweep(shipped_studies()[name])


def read_sweep(path: Path) -> SweepFile:
    try:
        with path.open("rb") as stream:
            raw = stream.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(raw) > MOST_BYTES:
        raise InputError(f"{path} is larger than the limit of {MOST_BYTES // 2**20} MiB")
    file = parse_yaml(raw, path)
    if isinstance(file.content, dict) and file.content.get("folder"):
        file.folder = (file.folder / Path(str(file.content["folder"])).expanduser()).resolve()
        if not file.folder.is_dir():
            raise file.located(InputError(f"{file.folder} is not a folder", ("folder",)))
    return file


def parse_yaml(raw: bytes, path: Path) -> SweepFile:
    builder = _Builder(path)
    try:
        root = yaml.compose(raw, _ShallowLoader)
    except yaml.reader.ReaderError:
        raise InputError(f"{path} is not UTF-8 or UTF-16 text; save it as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        problem = " ".join(filter(None, [error.context, error.problem]))
        if "'\\t'" in problem:
            problem = "YAML does not allow a tab here; use spaces"
        elif "\xa0".encode() in raw:
            problem += "; the file holds non-breaking spaces, which YAML takes for text"
        raise InputError(f"{_position(path, error.problem_mark)}: {problem}") from None
    content = None if root is None else builder.build(root, ())
    return SweepFile(content, path.absolute().parent, path, builder.marks)


def _position(path: Path | None, mark: Any) -> str:
    return f"{path}, line {mark.line + 1}, column {mark.column + 1}"


class _ShallowLoader(yaml.BaseLoader):
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MOST_DEPTH:
            problem = f"nested deeper than the limit of {MOST_DEPTH} levels"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


class _Builder:
    """Scalars follow YAML 1.2, in which 1e-3 is a number and `no`, 010 and 1:30 are text."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.marks: dict[Place, yaml.Mark] = {}
        self.values = 0

    def build(self, node: yaml.Node, place: Place, depth: int = 0) -> Any:
        self.values += 1
        if self.values > MOST_VALUES or depth > MOST_DEPTH:
            limits = f"{MOST_VALUES:,} values or {MOST_DEPTH} levels"
            raise self._error(node, f"with its aliases expanded, it passes the limit of {limits}")
        self.marks.setdefault(place, node.start_mark)
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, (*place, n), depth + 1) for n, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place, depth + 1)
        text = node.value
        if getattr(node, "style", None):
            return text
        if INTEGER.fullmatch(text):
            return int(text)
        return float(text) if DECIMAL.fullmatch(text) else WORDS.get(text.lower(), text)

    def _mapping(self, node: yaml.Node, place: Place, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        lines: dict[str, int] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "a key must be a name")
            if key.value in lines:
                raise self._error(
                    key, f"duplicate key {key.value!r}, first on line {lines[key.value]}"
                )
            if "\xa0" in key.value:
                raise self._error(key, "this line holds a non-breaking space; use ordinary spaces")
            lines[key.value] = key.start_mark.line + 1
            if key.value == "<<":
                sources = self.build(value, place, depth)
                for source in sources if isinstance(sources, list) else [sources]:
                    if not isinstance(source, dict):
                        raise self._error(value, "`<<` takes a mapping")
                    merged = source | merged
            else:
                self.marks[*place, key.value] = key.start_mark
                own[key.value] = self.build(value, (*place, key.value), depth)
        return merged | own

    def _error(self, node: yaml.Node, problem: str) -> InputError:
        return InputError(f"{_position(self.path, node.start_mark)}: {problem}")
