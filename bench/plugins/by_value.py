"""Writing out a class or function of a notebook or script, as a module that can be a plug-in.

As text it gets all that a file gets: a stable key, a fresh import for each run, and a way to reach
other processes.
"""

import ast
import dataclasses
import inspect
import io
import linecache
import math
import pickle
import re
import symtable
import sys
from collections.abc import Iterator
from typing import Any

from ..core.errors import InputError

MOST_VALUE_BYTES = 2**24
LITERALS = (bool, int, str, bytes, type(None))
CELL = re.compile(r"<ipython-input-|ipykernel_\d+")  # in the names of IPython's and Jupyter's cells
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
        node, variables = _definition_of(value), _variables_around(value)
        later = self._fix_attributes(node, value) if isinstance(node, ast.ClassDef) else []
        self._fix_defaults(node, value)
        text = "\n".join([ast.unparse(node), *later])
        for name in dict.fromkeys(_names_used(symtable.symtable(text, "", "exec"))):
            if name in variables:
                self.bind(name, variables[name])
        for part in ast.walk(node):
            # `import a.b` binds only a.
            module = _module_named(part, variables) if isinstance(part, ast.Attribute) else None
            if module and not module.__name__.startswith(("torch.", "numpy.", "os.")):
                self.statements.append(f"import {module.__name__} as _")
        return text

    def _fixed(self, value: Any) -> ast.expr:
        """What a default came to, since the variables in it may have changed by now."""
        if _is_definition(value) or inspect.ismodule(value):
            self.bind(name := f"_value_{len(self.bound)}", value)
            return ast.Name(name)
        return ast.parse(self._expression("a default", value), mode="eval").body

    def _fix_defaults(self, node: Any, value: Any) -> None:
        functions = {function.__name__: function for function in _functions_of(value)}
        for part in node.body if isinstance(node, ast.ClassDef) else [node]:
            if isinstance(part, ast.FunctionDef) and (function := functions.get(part.name)):
                given, by_name = part.args, function.__kwdefaults__ or {}
                given.defaults = [self._fixed(default) for default in function.__defaults__ or ()]
                names = [argument.arg for argument in given.kwonlyargs]
                given.kw_defaults = [
                    self._fixed(by_name[n]) if n in by_name else None for n in names
                ]

    def _fix_attributes(self, node: ast.ClassDef, cls: type) -> list[str]:
        """Returns the statements for attributes that were added after the class was made."""
        if type(cls) is not type or issubclass(cls, tuple) or dataclasses.is_dataclass(cls):
            return []  # its attributes are not what was written
        own = {name: value for name, value in vars(cls).items() if not name.startswith("__")}
        for part in node.body:
            match part:
                case (
                    ast.Assign(targets=[ast.Name(id=name)])
                    | ast.AnnAssign(target=ast.Name(id=name))
                ):
                    is_written_out = isinstance(
                        own.get(name), property | staticmethod | classmethod
                    )
                    is_lambda = isinstance(part.value, ast.Lambda)
                    if name in own and not is_written_out and not is_lambda:
                        part.value = self._fixed(own[name])
                    own.pop(name, None)
        patched = {n: v for n, v in own.items() if not _is_member(v, cls)}
        return [f"{cls.__name__}.{n} = {ast.unparse(self._fixed(v))}" for n, v in patched.items()]

    def _expression(self, name: str, value: Any) -> str:
        if type(value) in LITERALS or (type(value) is float and math.isfinite(value)):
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


def _unwrapped(member: Any) -> Any:
    inner = getattr(member, "fget", None) or getattr(member, "func", None)
    inner = inner or getattr(member, "__func__", member)
    return inspect.unwrap(inner) if _is_definition(inner) else inner


def _is_member(member: Any, cls: type) -> bool:
    return getattr(_unwrapped(member), "__qualname__", "").startswith(f"{cls.__qualname__}.")


def _functions_of(value: Any) -> list[Any]:
    """Those written in its own text, and not by a decorator such as dataclass."""
    members = [value]
    if inspect.isclass(value):
        members = [member for member in vars(value).values() if _is_member(member, value)]
    functions = filter(inspect.isfunction, map(_unwrapped, members))
    own = [function for function in functions if function.__module__ == value.__module__]
    return [function for function in own if linecache.getlines(function.__code__.co_filename)]


def _definition_of(value: Any) -> Any:
    """Its syntax tree."""
    code = next((function.__code__ for function in _functions_of(value)), None)
    # A class without functions is looked for in the cells from the latest back, then in its file.
    cells = [name for name in reversed(linecache.cache) if CELL.search(name)]
    own_file = getattr(sys.modules.get(value.__module__), "__file__", "")
    for file in [code.co_filename] if code else [*cells, own_file]:
        for node in reversed(list(_definitions_in(linecache.getlines(file)))):
            first = min(part.lineno for part in [node, *node.decorator_list])
            holds_code = code is None or first <= code.co_firstlineno <= node.end_lineno
            if node.name == value.__name__ and holds_code:
                return node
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
