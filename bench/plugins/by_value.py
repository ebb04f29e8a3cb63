"""Writing out a class or function of a notebook or script, as a module that can be a plug-in.

As text it gets all that a file gets: a stable key, a fresh import for each run, and a way to reach
other processes.
"""

import ast
import inspect
import io
import linecache
import pickle
import symtable
import sys
import textwrap
from collections.abc import Iterator
from typing import Any

from ..core.errors import InputError

MOST_VALUE_BYTES = 2**24
LITERALS = (bool, int, str, bytes, type(None))
REMEDY = "Put it in a file, and import it from there."


class Module:
    """The statements that define some names, with all that they use."""

    def __init__(self) -> None:
        self.statements: list[str] = []
        self.bound: set[str] = set()

    @property
    def text(self) -> str:
        return "\n".join(self.statements) + "\n"

    def bind(self, name: str, value: Any) -> None:
        if name in self.bound:
            return
        self.bound.add(name)
        if inspect.ismodule(value):
            statement = f"import {value.__name__} as {name}"
        elif _is_definition(value) and (module := _importable_from(value)):
            statement = f"from {module} import {value.__name__} as {name}"
        elif _is_definition(value) and name == value.__name__:
            statement = self._definition(value)
        elif _is_definition(value):
            self.bind(value.__name__, value)
            statement = f"{name} = {value.__name__}"
        else:
            statement = f"{name} = {self._expression(name, value)}"
        self.statements.append(statement)

    def _definition(self, value: Any) -> str:
        text, variables = _source_of(value), _variables_around(value)
        for name in dict.fromkeys(_names_used(symtable.symtable(text, "", "exec"))):
            if name in variables:
                self.bind(name, variables[name])
        for node in ast.walk(ast.parse(text)):
            # `import a.b` binds only a.
            module = _module_named(node, variables) if isinstance(node, ast.Attribute) else None
            if module and not module.__name__.startswith(("torch.", "numpy.", "os.")):
                self.statements.append(f"import {module.__name__} as _")
        # Its defaults are those that it has now, whatever has become of the variables in them.
        defaults = vars(value).items() if inspect.isclass(value) else ()
        plain = [(n, v) for n, v in defaults if type(v) in (float, *LITERALS) and n[0] != "_"]
        changed = [f"{value.__name__}.{n} = {v!r}" for n, v in plain if not _says(text, n, v)]
        return "\n".join([text, *changed])

    def _expression(self, name: str, value: Any) -> str:
        if type(value) in LITERALS:
            return repr(value)
        file = io.BytesIO()
        try:
            _Packer(file, self).dump(value)
        except (pickle.PicklingError, TypeError, AttributeError, RuntimeError) as error:
            raise InputError(
                f"it uses {name!r}, which cannot be sent to a worker: {error}"
            ) from None
        if file.tell() > MOST_VALUE_BYTES:
            raise InputError(
                f"it uses {name!r}, which is past the limit of {MOST_VALUE_BYTES >> 20} MiB; "
                "save it to a file, and name that in a hyperparameter of type Path"
            )
        self.bind("_unpacked", unpacked)
        return f"_unpacked({file.getvalue()!r}, globals())"


class _Packer(pickle.Pickler):
    """For values in the user's own memory. Equal values give equal bytes, and so equal keys."""

    def __init__(self, file: io.BytesIO, module: Module) -> None:
        super().__init__(file, protocol=4)
        self.module = module

    def persistent_id(self, value: Any) -> str | None:
        if not _is_definition(value) or not _is_in_session(value):
            return None
        self.module.bind(value.__name__, value)
        return value.__name__

    def reducer_override(self, value: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch and type(value) is torch.Tensor:  # its own pickle holds its address
            return torch.tensor, (value.detach().cpu().numpy(),)
        return NotImplemented


def unpacked(content: bytes, variables: dict[str, Any]) -> Any:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, name: str) -> Any:
            return variables[name]

    return Unpacker(io.BytesIO(content)).load()


def _is_definition(value: Any) -> bool:
    return inspect.isclass(value) or inspect.isfunction(value) or _is_wrapped_function(value)


def _is_wrapped_function(value: Any) -> bool:
    return callable(value) and inspect.isfunction(getattr(value, "__wrapped__", None))


def _is_in_session(value: Any) -> bool:
    return value.__module__ == "__main__" or "<" in value.__qualname__


def _importable_from(value: Any) -> str:
    if _is_in_session(value):
        return ""
    homes = (
        ["disbench", value.__module__]
        if value.__module__.startswith("disbench.")
        else [value.__module__]
    )
    return next(
        (h for h in homes if getattr(sys.modules.get(h), value.__name__, None) is value), ""
    )


def _functions_of(value: Any) -> list[Any]:
    """Those written in its own text, and not by a decorator such as dataclass."""
    members = vars(value).values() if inspect.isclass(value) else [value]
    inner = [getattr(m, "fget", None) or getattr(m, "__func__", m) for m in members]
    functions = [inspect.unwrap(member) for member in inner if _is_definition(member)]
    own = [f for f in functions if inspect.isfunction(f) and f.__module__ == value.__module__]
    return [f for f in own if linecache.getlines(f.__code__.co_filename)]


def _source_of(value: Any) -> str:
    functions = _functions_of(value)
    # A class without functions is looked for in its file, or in the cells from the latest back.
    files = [function.__code__.co_filename for function in functions[:1]]
    own_file = getattr(sys.modules.get(value.__module__), "__file__", None)
    cells = [
        name for name in reversed(linecache.cache) if "ipy" in name and "site-packages" not in name
    ]
    for file in files or ([own_file] if own_file else cells):
        lines = linecache.getlines(file)
        for node in reversed(list(_definitions_in(lines))):
            first = min(part.lineno for part in [node, *node.decorator_list])
            spans = all(
                first <= f.__code__.co_firstlineno <= node.end_lineno for f in functions[:1]
            )
            if node.name == value.__name__ and spans:
                return textwrap.dedent("".join(lines[first - 1 : node.end_lineno]))
    raise InputError(f"the source of {value.__name__} cannot be found. {REMEDY}")


def _definitions_in(lines: list[str]) -> Iterator[Any]:
    try:
        tree = ast.parse("".join(lines))
    except SyntaxError:
        return
    yield from (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef | ast.FunctionDef))


def _variables_around(value: Any) -> dict[str, Any]:
    functions = _functions_of(value)
    variables = dict(functions[0].__globals__ if functions else vars(sys.modules[value.__module__]))
    for function in functions:
        variables |= inspect.getclosurevars(function).nonlocals
    # The bases are those that it was made with, even if a cell has defined their names anew.
    return variables | {base.__name__: base for base in getattr(value, "__bases__", ())}


def _names_used(table: symtable.SymbolTable) -> Iterator[str]:
    for symbol in table.get_symbols():
        may_be_global = symbol.is_global() or table.get_type() == "class"
        if symbol.is_referenced() and may_be_global and not symbol.get_name().startswith("__"):
            yield symbol.get_name()
    for child in table.get_children():
        yield from _names_used(child)


def _module_named(node: ast.expr, variables: dict[str, Any]) -> Any:
    if isinstance(node, ast.Name):
        found = variables.get(node.id)
    elif isinstance(node, ast.Attribute) and (parent := _module_named(node.value, variables)):
        found = sys.modules.get(f"{parent.__name__}.{node.attr}")
    else:
        found = None
    return found if inspect.ismodule(found) else None


def _says(class_text: str, name: str, value: object) -> bool:
    """Whether the class's text gives the attribute this very value."""
    for node in ast.parse(class_text).body[0].body:  # type: ignore[attr-defined]
        targets = getattr(node, "targets", None) or [getattr(node, "target", None)]
        if any(getattr(target, "id", None) == name for target in targets) and node.value:
            return ast.unparse(node.value) == repr(value)
    return False
