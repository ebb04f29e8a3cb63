"""Whether a plug-in's training could depend on how many steps are still to come."""

import ast
import re

from .sources import Plugin

# The ways to learn the number of steps, and the ways to read an attribute without naming it.
SIGNS = frozenset(
    {
        "steps",
        "progress",
        "lr_factor",
        "vars",
        "asdict",
        "astuple",
        "__dict__",
        "getattr",
        "attrgetter",
        "eval",
    }
)
IN_FORMAT = re.compile(r"\{[^{}]*\.(steps|progress)\b")


def ignores_length(plugin: Plugin) -> bool:
    """It errs towards False, which only costs a fresh start."""
    sources = (plugin.sources | plugin.outside).values()
    nodes = (node for source in sources for node in ast.walk(ast.parse(source.text)))
    return not plugin.left_in_place and SIGNS.isdisjoint(map(_name_in, nodes))


def _name_in(node: ast.AST) -> str:
    match node:
        case ast.Attribute(attr=name) | ast.Name(id=name) | ast.FunctionDef(name=name):
            return name
        case ast.Constant(value=str(text)):
            return found[1] if (found := IN_FORMAT.search(text)) else text
    return ""
