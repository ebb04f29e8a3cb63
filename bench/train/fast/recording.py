"""Writing down the operations that a function runs, with an outline of what each of them gave.

torch's make_fx takes several times as long, and lets through shapes that depend on the data.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.weak import WeakTensorKeyDictionary

from .outlines import Outline, Outlines, outlined, storages
from .rewrites import rewrite_of

aten = torch.ops.aten


class Recording(NamedTuple):
    graph: fx.Graph  # with a placeholder for each input, and a `get_attr` for every other tensor
    outlines: Outlines
    constants: dict[fx.Node, Tensor]  # those other tensors


def record(
    function: Callable[[Sequence[Tensor]], list[Tensor]], inputs: Sequence[Tensor]
) -> Recording:
    recorder = _Recorder(inputs)
    with recorder:
        outputs = function(inputs)
    recorder.graph.output([recorder.node_of(output) for output in outputs])
    recorder.graph.eliminate_dead_code()
    return Recording(recorder.graph, recorder.outlines, recorder.constants)


def tensors_in(value: Any) -> list[Tensor]:
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, Tensor) else []


def written_by(operation: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    """The arguments that an operation changes in place."""
    declared = operation._schema.arguments if hasattr(operation, "_schema") else []
    given = dict(zip((argument.name for argument in declared), args, strict=False), **kwargs)
    return [
        given.get(argument.name)
        for argument in declared
        # Batch norm updates its running statistics without declaring it.
        if argument.is_write or argument.name in ("running_mean", "running_var")
    ]


class _Recorder(TorchDispatchMode):
    def __init__(self, inputs: Sequence[Tensor]) -> None:
        super().__init__()
        self.graph = fx.Graph()
        self.outlines: Outlines = {}
        self.constants: dict[fx.Node, Tensor] = {}
        self.nodes = WeakTensorKeyDictionary()  # so that the step frees what it always does
        self.varying = storages(outlined(inputs))
        for number, tensor in enumerate(inputs):
            self._keep(self.graph.placeholder(f"input_{number}"), tensor)

    def node_of(self, value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        if value not in self.nodes:
            self._keep(self.graph.create_node("get_attr", "constant"), value)
            self.constants[self.nodes[value]] = value.detach()
        return self.nodes[value]

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is aten.lift_fresh.default:  # torch.tensor(...), which the function may write to
            func = aten.clone.default
        if rewrite := rewrite_of(func, args, kwargs):
            with self:
                return rewrite(*args)
        sources: Any = fx.node.map_aggregate((args, kwargs), self.node_of)
        given: Any = fx.map_arg(sources, self.outlines.__getitem__)
        varies = not self.varying.isdisjoint(storages([given[0], list(given[1].values())]))
        if varies and _steers_python(func, args):
            raise ValueError(f"the values of a tensor decide a branch, number or shape ({func})")
        result, changed = func(*args, **kwargs), written_by(func, *given)
        if torch.Tag.inplace_view in func.tags:
            base = sources[0][0]
            if self.outlines[base].start != Outline.of(result).start or "resize" in str(func):
                raise ValueError(f"a tensor is resized in place ({func})")
            func, sources = aten.as_strided.default, ((base, (*result.shape,), result.stride()), {})
        if func is aten._new_zeros_with_same_feature_meta.default:
            # Forward mode lays these out like a tensor's storage, which may differ in a replay.
            func, sources = aten.as_strided.default, self._zeros_like_storage(result)
        self._keep(node := self.graph.call_function(func, *sources), result)
        if varies:
            self.varying |= storages([self.outlines[node], changed])
        return result

    def _zeros_like_storage(self, view: Tensor) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments with which `as_strided` gives this view of a new storage of zeros."""
        flat = view.as_strided((view.untyped_storage().nbytes() // view.itemsize,), (1,), 0)
        options: Any = {"dtype": view.dtype, "device": view.device}
        node = self.graph.call_function(aten.zeros.default, ((len(flat),),), options)
        self._keep(node, flat)
        return (node, (*view.shape,), view.stride(), view.storage_offset()), {}

    def _keep(self, node: fx.Node, value: Any) -> None:
        self.outlines[node] = outlined(value)
        if isinstance(value, Tensor):
            self.nodes[value] = node
        for index, part in enumerate(value if isinstance(value, list | tuple) else ()):
            self._keep(self.graph.call_function(operator.getitem, (node, index)), part)


def _steers_python(operation: Any, arguments: Any) -> bool:
    if operation is aten.index.Tensor:
        return any(index.dtype in (torch.bool, torch.uint8) for index in tensors_in(arguments[1]))
    tags = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
    return not tags.isdisjoint(operation.tags)
