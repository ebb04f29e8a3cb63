"""Pouring a saved state into objects that have just been built."""

import inspect
import sys
from collections import deque
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...core.files import digest
from .capturing import Node, Scope, State, StateLost, capture
from .kinds import CONTAINERS, is_written_in_python, set_generator_state

# Instances can be made of classes that the built objects use, and of those in these packages.
KNOWN_PACKAGES = ("builtins.", "collections.", "types.", "torch.", "sklearn.")
REMADE = ("tuple", "number", "bytes")  # these cannot be changed in place
HAS_ATTRIBUTES = ("object", "globals", "class", "function", "tensor", "cell", *CONTAINERS)


def restore(saved: State, roots: dict[str, Any], scope: Scope) -> str | None:
    """Put back all that can be. Returns the place of something that could not be, or None."""
    with torch.no_grad():
        _Restorer(saved, capture(roots, scope), scope).fill_all()
    return saved.difference(capture(roots, scope))


class _Restorer:
    def __init__(self, saved: State, built: State, scope: Scope) -> None:
        self.saved, self.built, self.named = saved, built, scope.named
        self.texts = {digest(text): text for text in built.texts}
        self.pairs = _pair_up(saved, built)
        self.objects = {ours: built.objects[theirs] for ours, theirs in self.pairs.items()}
        self.constants = {
            node["facts"]: value
            for node, value in zip(built.nodes, built.objects, strict=True)
            if node["kind"] == "constant"
        }
        self.filled: set[int] = set()

    def fill_all(self) -> None:
        for number in range(len(self.saved.nodes)):
            try:
                self._value([number])
            except StateLost:
                continue  # the comparison afterwards names it

    def _value(self, part: Any) -> Any:
        """The object that a part stands for, with its saved contents."""
        if isinstance(part, dict):
            table, name = (self.named, "named") if "named" in part else (self.texts, "text")
            if part[name] not in table:
                raise StateLost
            return table[part[name]]
        if not isinstance(part, list):
            return part
        number, node = part[0], self.saved.nodes[part[0]]
        if number not in self.filled:
            if number not in self.objects or node["kind"] in REMADE:
                self.objects[number] = self._make(number, node)
            self.filled.add(number)
            self._fill(number, node, self.objects[number])
        return self.objects[number]

    def _make(self, number: int, node: Node) -> Any:
        kind, facts, content = node["kind"], node["facts"], self.saved.contents.get(number)
        if content is not None:
            if kind == "storage":
                return content.to(facts, copy=True).untyped_storage()
            raw = content.numpy().tobytes()
            if kind == "bytes":
                return raw
            return _array(raw, *facts)[()] if kind == "number" else _array(raw, *facts)
        if kind == "tensor":
            view = self._view(node)
            return torch.nn.Parameter(view, requires_grad=False) if facts["parameter"] else view
        if kind == "constant":
            return self.constants[facts] if facts in self.constants else _library_class(facts)
        if kind != "object" and kind not in CONTAINERS:
            raise StateLost
        return self._make_instance(node)

    def _make_instance(self, node: Node) -> Any:
        """None of the class's own code is run, now or when the instance is dropped."""
        kind, cls = node["kind"], self._value(node["parts"]["class"])
        base: Any = CONTAINERS.get(kind, object)
        is_class = isinstance(cls, type) and issubclass(cls, base)
        if not is_class or hasattr(cls, "__del__"):
            raise StateLost
        if kind == "tuple":
            items = self._items(node)
            return torch.Size(items) if cls is torch.Size else _new(cls, items)
        if kind == "object" and not is_written_in_python(cls):
            raise StateLost
        instance = _new(cls)
        if isinstance(instance, torch.nn.Module):
            torch.nn.Module.__init__(instance)  # for its empty tables of hooks
        elif isinstance(instance, deque):
            deque.__init__(instance, (), node["facts"][1])
        return instance

    def _fill(self, number: int, node: Node, target: Any) -> None:
        kind, content = node["kind"], self.saved.contents.get(number)
        if kind == "storage" and content is not None:
            torch.empty(0, dtype=torch.uint8, device=target.device).set_(target).copy_(content)
        elif kind == "array" and content is not None and target.flags.writeable:
            target[...] = _array(content.numpy().tobytes(), *node["facts"])
        elif kind == "tensor":
            self._fill_tensor(node, target)
        elif kind == "generator":
            set_generator_state(target, self._value(node["parts"][""]))
        elif kind in CONTAINERS and kind != "tuple" and self._has_changed(number):
            self._fill_container(node, target)
        if kind in HAS_ATTRIBUTES:
            self._fill_attributes(number, node, target)

    def _fill_tensor(self, node: Node, tensor: Tensor) -> None:
        tensor.data = self._view(node)
        if tensor.is_leaf:
            tensor.requires_grad_(node["facts"]["requires_grad"])
        if "grad" in node["parts"]:
            tensor.grad = self._value(node["parts"]["grad"])

    def _view(self, node: Node) -> Tensor:
        """Tensors are views of storages, so those that shared their memory share it again."""
        storage, facts = self._value(node["parts"]["storage"]), node["facts"]
        empty = torch.empty(0, dtype=getattr(torch, facts["dtype"]), device=storage.device)
        return empty.set_(storage, *facts["layout"])

    def _fill_container(self, node: Node, container: Any) -> None:
        items = self._items(node)
        container.clear()
        if isinstance(container, dict):
            for key, value in zip(items[::2], items[1::2], strict=True):
                container[key] = value
        elif isinstance(container, set):
            container.update(items)
        else:
            container.extend(items)

    def _fill_attributes(self, number: int, node: Node, target: Any) -> None:
        before = self._built_parts(number)
        for slot in before.keys() - node["parts"].keys():
            # As when a placeholder of None gave way to a submodule, which torch keeps elsewhere.
            if node["kind"] == "object" and slot.startswith("."):
                getattr(target, "__dict__", {}).pop(slot[1:], None)
        for slot, part in node["parts"].items():
            if slot.startswith(".") and not self._is_unchanged(part, before.get(slot, ())):
                try:
                    _set_attribute(target, node["kind"], slot[1:], self._value(part))
                except StateLost:
                    continue

    def _built_parts(self, number: int) -> dict[str, Any]:
        return self.built.nodes[self.pairs[number]]["parts"] if number in self.pairs else {}

    def _has_changed(self, number: int) -> bool:
        parts, before = self.saved.nodes[number]["parts"], self._built_parts(number)
        same_slots = list(parts) == list(before)
        return not (same_slots and all(self._is_unchanged(parts[s], before[s]) for s in parts))

    def _is_unchanged(self, part: Any, built_part: Any) -> bool:
        if not isinstance(part, list):
            return repr(part) == repr(built_part)
        is_remade = self.saved.nodes[part[0]]["kind"] in REMADE
        return not is_remade and [self.pairs.get(part[0])] == built_part

    def _items(self, node: Node) -> list[Any]:
        return [self._value(part) for slot, part in node["parts"].items() if slot.startswith("[")]


def _pair_up(saved: State, built: State) -> dict[int, int]:
    """For each saved node, the built one that stands in the same place, if there is one."""
    pairs, taken, waiting = {0: 0}, {0}, deque([0])
    while waiting:
        number = waiting.popleft()
        if saved.nodes[number]["kind"] == "generator":
            continue  # its parts are copies, so they are made anew and handed to it
        built_parts = built.nodes[pairs[number]]["parts"]
        for slot, part in saved.nodes[number]["parts"].items():
            other = built_parts.get(slot)
            if not (isinstance(part, list) and isinstance(other, list)):
                continue
            ours, theirs = part[0], other[0]
            if ours not in pairs and theirs not in taken and _fits(saved, ours, built, theirs):
                pairs[ours] = theirs
                taken.add(theirs)
                waiting.append(ours)
    return pairs


def _fits(saved: State, ours: int, built: State, theirs: int) -> bool:
    first, second = saved.nodes[ours], built.nodes[theirs]
    if first["kind"] != second["kind"]:
        return False
    if first["kind"] == "tensor":
        return all(first["facts"][fact] == second["facts"][fact] for fact in ("dtype", "parameter"))
    if first["kind"] == "storage" and len(saved.contents[ours]) != len(built.contents[theirs]):
        return False
    if first["facts"] == second["facts"]:
        return True
    if first["kind"] != "function" or any(node["facts"] == first["facts"] for node in built.nodes):
        return False
    # Another version of Python compiles every function otherwise, so only its name can agree.
    return first["facts"][0] == second["facts"][0]


def _set_attribute(target: Any, kind: str, name: str, value: Any) -> None:
    """Past any `__setattr__`, since what that did is among the saved attributes."""
    if kind == "globals":
        target.variables[name] = value
    elif kind == "class":
        type.__setattr__(target, name, value)
    else:
        object.__setattr__(target, name, value)


def _new(cls: type, *arguments: Any) -> Any:
    """An empty instance, made by the nearest compiled class."""
    makers = (vars(parent).get("__new__") for parent in cls.__mro__)
    maker = next(maker for maker in makers if inspect.isbuiltin(maker))
    return maker(cls, *arguments)


def _array(raw: bytes, dtype: str, shape: list[int]) -> np.ndarray:
    return np.frombuffer(raw, dtype).reshape(shape).copy()


def _library_class(name: str) -> type:
    """A class from a module that is already imported."""
    module, _, short = name.rpartition(".")
    found = vars(sys.modules[module]).get(short) if module in sys.modules else None
    if not (name.startswith(KNOWN_PACKAGES) and isinstance(found, type)):
        raise StateLost
    return found
