"""Recording a training step once, to replay it without autograd, vmap or module overhead."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch.fx.experimental.proxy_tensor import make_fx

from disbench.bench.train.kernels import faster_kernel

aten = torch.ops.aten
SHAPE_ONLY = (aten.zeros_like.default, aten.ones_like.default, aten.new_zeros.default)
PRODUCTS = (aten.mm.default, aten.bmm.default, aten.mul.Tensor)
Values = dict[fx.Node, Any]


def trace(
    function: Callable[[dict[str, Tensor], Sequence[Tensor]], list[Tensor]],
    state: dict[str, Tensor],
    inputs: Sequence[Tensor],
) -> Callable[..., list[Tensor]]:
    """`function(state, inputs)` as a function of the inputs, which must keep their layout.

    `state` is read, and may be updated, in place.
    """
    count = len(state)
    copies = [tensor.clone() for tensor in state.values()]
    module = make_fx(
        lambda *flat: function(dict(zip(state, flat[:count], strict=True)), flat[count:])
    )(*copies, *inputs)
    graph = module.graph
    graph.eliminate_dead_code()
    trial = fx.Interpreter(module, garbage_collect_values=False)
    with torch.no_grad():
        trial.run(*copies, *inputs)
    _merge_views(graph, trial.env)
    placeholders = list(graph.find_nodes(op="placeholder"))[:count]
    _hoist(module, trial.env, dict(zip(placeholders, state.values(), strict=True)))
    graph.eliminate_dead_code()
    for node in graph.nodes:
        node.target = faster_kernel(node, trial.env)
    for placeholder in placeholders:
        graph.erase_node(placeholder)
    module.recompile()

    def replay(*inputs: Tensor) -> list[Tensor]:
        with torch.inference_mode():
            return module.forward(*inputs)

    return replay


def _is_view(node: fx.Node) -> bool:
    return getattr(node.target, "is_view", False) or node.target is aten._unsafe_view.default


def _mutates(node: fx.Node) -> bool:
    return hasattr(node.target, "_schema") and node.target._schema.is_mutable


def _layout(tensor: Tensor) -> tuple[object, ...]:
    return tensor.dtype, tensor.shape, tensor.stride()


def _storage(tensor: Tensor) -> int:
    return tensor.untyped_storage()._cdata


def _merge_views(graph: fx.Graph, values: Values) -> None:
    """vmap leaves chains of reshapes, half of all operations. Make each chain one, or none."""
    if any(torch.Tag.inplace_view in getattr(node.target, "tags", ()) for node in graph.nodes):
        return
    for node in list(graph.nodes):
        view = values[node]
        if not (_is_view(node) and isinstance(view, Tensor)):
            continue
        base = node.all_input_nodes[0]
        while base.target is aten.as_strided.default and len(base.args) == 3:
            base = base.all_input_nodes[0]
        source = values[base]
        if (view.data_ptr(), view.dtype) != (source.data_ptr(), source.dtype) or view.is_complex():
            continue
        if _layout(view) == _layout(source):
            node.replace_all_uses_with(base)
        else:
            node.target, node.kwargs = aten.as_strided.default, {}
            node.args = (base, tuple(view.shape), view.stride())


def _is_constant(node: fx.Node, constants: Values, zeros: set[fx.Node]) -> bool:
    """Forward-mode products carry zero tangents through every layer; those products are zero."""
    if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
        return False
    if node.target in SHAPE_ONLY or all(source in constants for source in node.all_input_nodes):
        return True
    arguments: Any = node.args
    if node.target in PRODUCTS:
        return any(factor in zeros for factor in arguments[:2])
    if node.target is aten.convolution.default:
        return arguments[1] in zeros and (arguments[2] is None or arguments[2] in constants)
    if node.target is operator.getitem and arguments[1] == 0:
        source = arguments[0]
        return source.target is aten.convolution_backward.default and source.args[2] in zeros
    return False


def _hoist(module: fx.GraphModule, values: Values, state: dict[fx.Node, Tensor]) -> None:
    """Compute constants once, and views of the state, which follow its updates for free."""
    graph = module.graph
    written = {
        _storage(values[source])
        for node in graph.nodes
        if _mutates(node)
        for source in node.all_input_nodes[:1]
    }
    constants: dict[fx.Node, Tensor] = {}
    zeros: set[fx.Node] = set()
    for node in graph.nodes:
        value, sources = values[node], node.all_input_nodes
        if node.op not in ("call_function", "get_attr") or not isinstance(value, Tensor):
            continue
        if _is_view(node) and sources[0] in state:
            state[node] = node.target(state[sources[0]], *node.args[1:], **node.kwargs)
        elif _storage(value) in written:
            continue
        elif _is_constant(node, constants, zeros):
            constants[node] = value
            if not value.any():
                zeros.add(node)
        elif node.target is aten.add.Tensor and len(sources) == 2 and not node.kwargs:
            for zero, other in (sources, sources[::-1]):
                same = _layout(values[other]) == _layout(value)
                if zero in zeros and same and _storage(values[other]) not in written:
                    node.replace_all_uses_with(other)
    known = state | constants
    first = next(node for node in graph.nodes if node.op != "placeholder")
    for number, (node, tensor) in enumerate(known.items()):
        if not all(user in known for user in node.users):
            vars(module)[f"known_{number}"] = tensor
            with graph.inserting_before(first):
                attribute = graph.create_node("get_attr", f"known_{number}")
        else:
            attribute = node
        values[attribute] = tensor
        node.replace_all_uses_with(attribute, lambda user: user not in known)
