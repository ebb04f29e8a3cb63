"""Digests of Python code that change with what it computes, and not with how it is described."""

import ast
from functools import lru_cache

from ..core.files import digest

# Class attributes that tell the harness about a plug-in, and change none of its results.
DESCRIPTIVE = frozenset(
    {
        "citation",
        "title",
        "grid",
        "control",
        "lower_is_better",
        "bounds",
        "relative_cost",
        "only_for",
    }
)
CACHED_FILES = 4096


def code_digests(texts: dict[str, str]) -> dict[str, str]:
    """For modules that work together. A descriptive name counts if any of them reads it."""
    unread = DESCRIPTIVE.difference(*map(_names_read, texts.values()))
    return {name: _digest(text, unread) for name, text in texts.items()}


@lru_cache(CACHED_FILES)
def _names_read(text: str) -> frozenset[str]:
    names: set[str] = set()
    for node in ast.walk(ast.parse(text)):
        match node:
            case ast.Attribute(attr=name) | ast.Constant(value=str(name)):  # the second for getattr
                names.add(name)
            case ast.ClassDef(body=body):
                for statement in body:
                    if not isinstance(statement, ast.FunctionDef):
                        names |= _variables_read(statement)
    return DESCRIPTIVE & names


def _variables_read(statement: ast.stmt) -> set[str]:
    variables = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
    return {variable.id for variable in variables if isinstance(variable.ctx, ast.Load)}


@lru_cache(CACHED_FILES)
def _digest(text: str, unread: frozenset[str]) -> str:
    tree = ast.parse(text)
    for node in ast.walk(tree):
        match node:
            case ast.ClassDef():
                node.body = [line for line in node.body if _assigned_name(line) not in unread]
            case ast.Raise(exc=ast.Call() as call):
                call.args = [part for part in call.args if not _is_text(part)]
            case ast.Assert():
                node.msg = None
    return digest(_as_lists(tree))


def _assigned_name(statement: ast.stmt) -> str | None:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)]):
            return name
        # With any other annotation it would be an option, or a field of a dataclass.
        case ast.AnnAssign(target=ast.Name(id=name)):
            return name if "ClassVar" in ast.unparse(statement.annotation) else None
    return None


def _is_text(node: ast.expr) -> bool:
    is_literal = isinstance(node, ast.Constant) and isinstance(node.value, str)
    return is_literal or isinstance(node, ast.JoinedStr)


def _as_lists(node: object) -> object:
    """The tree, the same on every version of Python. `ast.dump` and `ast.unparse` are not."""
    if isinstance(node, list):
        return [_as_lists(item) for item in node if not _does_nothing(item)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):
        # Some versions put empty strings between the parts of an f-string.
        parts = [_as_lists(part) for part in node.values]
        return ["f-string", [part for part in parts if part != ascii("")]]
    if not isinstance(node, ast.AST):
        return node
    # New versions add fields, which are empty in code that older ones can read.
    fields = {name: _as_lists(value) for name, value in ast.iter_fields(node)}
    return [type(node).__name__, {name: v for name, v in fields.items() if v not in (None, [])}]


def _does_nothing(node: object) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or isinstance(node, ast.Pass)
