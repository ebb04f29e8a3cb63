"""Describing every object that can be reached from some roots."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from ...core.files import digest
from ..arrays import json_tensor, json_value
from .kinds import describe, identity

MOST_VALUES = 1_000_000  # numbers, texts and objects, apart from those within arrays
MOST_OBJECTS = 100_000
LITERALS = (type(None), bool, int, float, str)

# {"kind", "facts", "parts"}. A part is a literal, [the number of a node], {"named": name} for an
# object that is saved elsewhere, or {"text": digest} for a text that is left out.
Node = dict[str, Any]


class StateLost(Exception):
    """Some of the state cannot be saved or put back. The message says which."""


@dataclass(frozen=True)
class Scope:
    """How far a capture goes."""

    is_own: Callable[[ModuleType | dict[str, Any]], bool]
    named: Mapping[str, Any] = field(default_factory=dict)  # objects that are saved elsewhere
    # Texts that building the model gives again. They may be secrets, so they are never written.
    known_texts: Collection[str] = frozenset()


@dataclass
class State:
    nodes: list[Node]  # the first holds the roots
    contents: dict[int, Tensor]  # the bytes of storages and arrays, by node
    objects: list[Any] = field(default_factory=list)  # behind the nodes, in a fresh capture
    texts: set[str] = field(default_factory=set)

    def tensors(self) -> dict[str, Tensor]:
        contents = {str(number): content for number, content in self.contents.items()}
        return contents | {"nodes": json_tensor(self.nodes)}

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor]) -> State:
        contents = {int(name): content for name, content in tensors.items() if name != "nodes"}
        return cls(json_value(tensors["nodes"]), contents)

    def copy(self) -> State:
        """A capture's contents are the live tensors. Those of a copy stay as they are now."""
        return State(self.nodes, {n: content.clone() for n, content in self.contents.items()})

    def place(self, number: int) -> str:
        """The shortest way from a root to a node, written like a Python expression."""
        places = {0: ""}
        for parent, node in enumerate(self.nodes):
            for slot, part in node["parts"].items():
                if isinstance(part, list):
                    places.setdefault(part[0], places[parent] + slot)
        return _readable(places[number])

    def require_complete(self) -> None:
        for number, node in enumerate(self.nodes):
            if node["kind"] == "opaque":
                raise StateLost(f"{self.place(number)} is {node['facts']}, whose state is hidden")

    def difference(self, other: State) -> str | None:
        """The place of the first thing that differs, or None if nothing does."""
        for number, (ours, theirs) in enumerate(zip(self.nodes, other.nodes, strict=False)):
            if not _same(ours, theirs):
                mine, others = ours["parts"], theirs["parts"]
                slots = [s for s in mine | others if not _same(mine.get(s, ()), others.get(s, ()))]
                same_kind = (ours["kind"], ours["facts"]) == (theirs["kind"], theirs["facts"])
                return _readable(self.place(number) + (slots[0] if slots and same_kind else ""))
            content = self.contents.get(number)
            if content is not None and not torch.equal(content.cpu(), other.contents[number].cpu()):
                return self.place(number)
        return None


def capture(roots: dict[str, Any], scope: Scope) -> State:
    """Breadth first and in a fixed order, so that equal states give equal descriptions."""
    state = State([], {}, [roots])
    names = {id(value): name for name, value in scope.named.items()}
    numbers: dict[object, int] = {}

    def reference(value: Any) -> Any:
        if type(value) is str:
            state.texts.add(value)
            return {"text": digest(value)} if value in scope.known_texts else value
        if type(value) in LITERALS:
            return value
        if id(value) in names:
            return {"named": names[id(value)]}
        key = identity(value)
        if key in numbers:
            return [numbers[key]]
        if key is not None:
            numbers[key] = len(state.objects)
        state.objects.append(value)
        return [len(state.objects) - 1]

    state.nodes.append(_node("fixed", "roots", {n: reference(root) for n, root in roots.items()}))
    values = 0
    while len(state.nodes) < len(state.objects):
        found = describe(state.objects[len(state.nodes)], scope.is_own)
        values += len(found.parts)
        if values > MOST_VALUES or len(state.objects) > MOST_OBJECTS:
            limits = f"{MOST_OBJECTS:,} Python objects or {MOST_VALUES:,} values"
            raise StateLost(f"it holds more than {limits}")
        if found.content is not None:
            state.contents[len(state.nodes)] = found.content
        parts = {slot: reference(part) for slot, part in found.parts.items()}
        state.nodes.append(_node(found.kind, found.facts, parts))
    return state


def _node(kind: str, facts: Any, parts: dict[str, Any]) -> Node:
    return {"kind": kind, "facts": facts, "parts": parts}


def _same(first: Any, second: Any) -> bool:
    return repr(first) == repr(second)  # in which NaN equals NaN, and 1 differs from True


def _readable(place: str) -> str:
    """Without the steps that only torch and this package know of."""
    place = re.sub(r"\._(?:modules|parameters|buffers)\['(\w+)'\]", r".\1", place)
    return place.removeprefix(".local.").removesuffix("storage").removesuffix(".cell_contents")
