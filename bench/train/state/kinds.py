"""What each kind of Python object holds."""

import enum
import functools
import inspect
import io
import logging
import random
import re
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePath
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.hooks import RemovableHandle

from ...core.files import digest
from ...plugins.own_code import SNAPSHOT_PREFIX

# Their type is all that there is to say: they hold nothing that training could depend on.
WITHOUT_STATE = (
    logging.Logger,
    RemovableHandle,
    PurePath,
    type(threading.Lock()),
    type(threading.RLock()),
)
DESCRIBED_BY_TEXT = (torch.dtype, torch.device, np.dtype, enum.Enum, re.Pattern, range, complex)
TYPING_MODULES = ("typing", "typing_extensions", "__future__")
# The attributes that hold the parts of these, none of which can be assigned to.
WRAPPERS: dict[type, tuple[str, ...]] = {
    MethodType: ("__func__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
    property: ("fget", "fset"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
}
CONTAINERS: dict[str, type] = {
    "dict": dict,
    "list": list,
    "deque": deque,
    "set": set,
    "tuple": tuple,
}
PYTHONS_OWN = ("_abc_impl", "__annotate__", "__annotate_func__")
HOOK_TABLE = re.compile(r"_\w*hooks\w*")
IMPORT_PREFIX = re.compile(rf"{SNAPSHOT_PREFIX}\w+\.")
HEAP_TYPE = 1 << 9  # in `__flags__`: the class was made at run time


@dataclass
class Description:
    """`parts` lead to other objects: ".name" is an attribute, and "[...]" an item."""

    kind: str
    facts: Any = None  # JSON
    parts: dict[str, Any] = field(default_factory=dict)
    content: Tensor | None = None  # bytes


@dataclass
class Hooks:
    """torch keeps hooks under serial numbers, which differ from one model to the next."""

    functions: list[Any]


@dataclass
class Globals:
    """The variables of one of the user's modules."""

    variables: dict[str, Any]


def identity(value: Any) -> object | None:
    """What tells a mutable object from its equals. Others are described wherever they occur."""
    if isinstance(value, torch.UntypedStorage):
        return "storage", value._cdata
    if isinstance(value, Globals):
        return id(value.variables)
    if isinstance(value, (tuple, frozenset, bytes, np.generic, MethodType, *DESCRIBED_BY_TEXT)):
        return None
    return id(value)


def describe(value: Any, is_own: Callable[[ModuleType | dict[str, Any]], bool]) -> Description:
    """`is_own` says whether a module, or a function's globals, belong to the method's author."""
    if isinstance(value, Tensor):
        return _tensor(value)
    if isinstance(value, torch.UntypedStorage):
        as_bytes = torch.empty(0, dtype=torch.uint8, device=value.device).set_(value)
        return Description("storage", value.device.type, content=as_bytes)
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        kind = "array" if isinstance(value, np.ndarray) else "number"
        return Description(
            kind, [value.dtype.str, list(value.shape)], content=_bytes(value.tobytes())
        )
    if isinstance(value, bytes):
        return Description("bytes", content=_bytes(value))
    if isinstance(value, Hooks):
        return Description("fixed", "hooks", _numbered(value.functions))
    if isinstance(value, Globals):
        return Description("globals", parts=_attributes(value.variables))
    if isinstance(value, ModuleType | FunctionType | type):
        return _definition(value, is_own)
    if isinstance(value, CellType):
        return Description("cell", parts=_existing(value, ["cell_contents"]))
    if (constant := _constant(value)) is not None:
        return Description("constant", constant)
    if (state := generator_state(value)) is not None:
        return Description("generator", type(value).__name__, {"": state})
    return _instance(value)


def generator_state(value: Any) -> Any:
    if isinstance(value, torch.Generator):
        return value.get_state()
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, np.random.RandomState):
        return value.get_state(legacy=False)
    return value.getstate() if type(value) is random.Random else None


def set_generator_state(generator: Any, state: Any) -> None:
    if isinstance(generator, torch.Generator):
        generator.set_state(state)
    elif isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    else:
        generator.setstate(state)


def is_written_in_python(cls: type) -> bool:
    """Whether all that an instance holds is in its attributes."""
    return cls is SimpleNamespace or all(
        base.__flags__ & HEAP_TYPE and not inspect.isbuiltin(vars(base).get("__new__"))
        for base in cls.__mro__[:-1]
    )


def name_of(definition: Any) -> str:
    return IMPORT_PREFIX.sub("", f"{definition.__module__}.{definition.__qualname__}")


def _tensor(tensor: Tensor) -> Description:
    if torch.nn.parameter.is_lazy(tensor):
        return Description("constant", "a lazy tensor")
    if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_conj():
        return Description("opaque", "a sparse, quantised or conjugated tensor")
    learns = tensor.requires_grad and tensor.is_leaf
    facts = {
        "dtype": str(tensor.dtype).removeprefix("torch."),
        "layout": [tensor.storage_offset(), list(tensor.shape), list(tensor.stride())],
        "requires_grad": learns,
        "parameter": isinstance(tensor, torch.nn.Parameter),
    }
    parts = {"storage": tensor.untyped_storage(), **_attributes(vars(tensor))}
    if learns:
        tables = ("_backward_hooks", "_post_accumulate_grad_hooks")
        parts |= {"grad": tensor.grad} | _attributes(
            {name: getattr(tensor, name) or {} for name in tables}
        )
    return Description("tensor", facts, parts)


def _definition(value: Any, is_own: Callable[[Any], bool]) -> Description:
    """A module, class or function. Those of libraries are taken to stay as they are."""
    if isinstance(value, ModuleType):
        if is_own(value):
            return Description("fixed", "module", {"": Globals(vars(value))})
        return Description("constant", f"module {value.__name__}")
    home = sys.modules.get(value.__module__)
    if home and not is_own(home) and getattr(home, value.__name__, None) is value:
        return Description("constant", name_of(value))
    if isinstance(value, type):
        if not value.__flags__ & HEAP_TYPE:
            return Description("constant", name_of(value))
        parts = {"bases": value.__bases__} | _attributes(vars(value))
        return Description("class", name_of(value), parts)
    cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
    parts = {f" (which captured {name})": cell for name, cell in cells}
    parts |= {"defaults": (value.__defaults__, value.__kwdefaults__), **_attributes(vars(value))}
    if is_own(value.__globals__):
        parts[" (globals)"] = Globals(value.__globals__)
    return Description("function", [name_of(value), _code_digest(value.__code__)], parts)


@functools.lru_cache(4096)
def _code_digest(code: CodeType) -> str:
    """Tells lambdas apart, which all have the same name."""
    numbers = [constant for constant in code.co_consts if isinstance(constant, int | float)]
    return digest(code.co_code.hex(), code.co_names, numbers)


def _constant(value: Any) -> str | None:
    if isinstance(value, DESCRIBED_BY_TEXT):
        return IMPORT_PREFIX.sub("", repr(value))
    is_log = isinstance(value, io.IOBase) and (value.closed or not value.readable())
    is_annotation = type(value).__module__ in TYPING_MODULES or hasattr(type(value), "__args__")
    if is_log or is_annotation or isinstance(value, WITHOUT_STATE) or type(value) is object:
        return f"a {type(value).__name__}"
    is_function = isinstance(value, BuiltinFunctionType) and (
        value.__self__ is None or isinstance(value.__self__, ModuleType | type)
    )
    is_descriptor = inspect.isgetsetdescriptor(value) or inspect.ismemberdescriptor(value)
    if is_function or is_descriptor or isinstance(value, np.ufunc):
        return f"built-in {value.__name__}"
    return None


def _instance(value: Any) -> Description:
    cls = type(value)
    for wrapper, names in WRAPPERS.items():
        if isinstance(value, wrapper):
            return Description("fixed", wrapper.__name__, {n: getattr(value, n) for n in names})
    if isinstance(value, frozenset):
        return Description("fixed", "frozenset", _numbered(sorted(value, key=repr)))
    if isinstance(value, weakref.ref):
        return Description("fixed", "weak reference", {"": value()})
    if isinstance(value, functools._lru_cache_wrapper):
        # What it has cached cannot be read, so it can only be the same while it is empty.
        return Description("fixed", ["cache", value.cache_info().currsize], {"": value.__wrapped__})
    parts = {"class": cls, **_attributes(getattr(value, "__dict__", {}))}
    for kind, container in CONTAINERS.items():
        if isinstance(value, container):
            facts = [name_of(cls), value.maxlen if isinstance(value, deque) else None]
            factory = (
                _existing(value, ["default_factory"]) if hasattr(cls, "default_factory") else {}
            )
            return Description(kind, facts, parts | factory | _items(value))
    if is_written_in_python(cls):
        members = (item for base in cls.__mro__ for item in vars(base).items())
        slots = [n for n, member in members if isinstance(member, MemberDescriptorType)]
        return Description("object", name_of(cls), parts | _existing(value, slots))
    try:
        # A compiled object's own account of itself shows whether it has changed.
        account = value.__reduce_ex__(4)
    except Exception:
        return Description("opaque", f"a {cls.__name__}")
    return Description("fixed", name_of(cls), {"": account[1:3]})


def _items(container: Any) -> dict[str, Any]:
    if isinstance(container, set):
        return _numbered(sorted(container, key=repr))
    if not isinstance(container, dict):
        return _numbered(container)
    items = {}
    for number, (key, value) in enumerate(container.items()):
        items[f"[key {number}]"] = key
        items[f"[{key!r}]" if type(key) is str else f"[{number}]"] = value
    return items


def _numbered(values: Any) -> dict[str, Any]:
    return {f"[{number}]": value for number, value in enumerate(values)}


def _attributes(variables: Any) -> dict[str, Any]:
    parts = {}
    for name, value in sorted(variables.items()):
        if isinstance(value, dict) and HOOK_TABLE.fullmatch(name):
            if value:
                parts[f" ({name.strip('_')})"] = Hooks(list(value.values()))
        elif not _is_pythons_own(name, value):
            parts[f".{name}"] = value
    return parts


def _is_pythons_own(name: str, value: Any) -> bool:
    is_special = name.startswith("__") and name.endswith("__")
    return name in PYTHONS_OWN or (is_special and not isinstance(value, FunctionType))


def _existing(value: Any, names: list[str]) -> dict[str, Any]:
    """Those of these attributes that are set."""
    parts = {}
    for name in names:
        try:
            if not name.startswith("__"):
                parts[f".{name}"] = getattr(value, name)
        except AttributeError, ValueError:  # the second from an empty cell
            continue
    return parts


def _bytes(content: bytes) -> Tensor:
    return torch.from_numpy(np.frombuffer(content, np.uint8).copy())
