"""Tidying a recorded training step, to replay it without autograd, vmap or module overhead."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, fx

from . import kernels
from .recording import Values, record, storages, tensors_in, written_by

aten = torch.ops.aten
SHAPE_ONLY = (aten.zeros_like.default, aten.ones_like.default, aten.new_zeros.default)
ZERO_KEEPING = (aten.mm.default, aten.bmm.default, aten.mul.Tensor)


def trace(
    function: Callable[[dict[str, Tensor], Sequence[Tensor]], list[Tensor]],
    state: dict[str, Tensor],
    inputs: Sequence[Tensor],
) -> Callable[..., list[Tensor]]:
    """`function(state, inputs)` as a function of the inputs, which must keep their layout.

    `state` is read, and may be updated, in place.
    """
    count = len(state)
    graph, values = record(
        lambda flat: function(dict(zip(state, flat[:count], strict=True)), flat[count:]),
        [*(tensor.clone() for tensor in state.values()), *inputs],
    )
    placeholders = list(graph.find_nodes(op="placeholder"))[:count]
    aliases = {node for node in graph.nodes if _shares_memory(node, values)}
    changed = [written_by(node.target, node.args, node.kwargs) for node in graph.nodes]
    written = storages(fx.map_arg(changed, values.__getitem__))
    _merge_views(graph, values)
    _merge_repeats(graph, values, written)
    _simplify_numbers(graph, values, written)
    known = _hoist(graph, values, written, dict(zip(placeholders, state.values(), strict=True)))
    graph.eliminate_dead_code()
    _fold_transposes(graph, values, aliases)
    graph.eliminate_dead_code()
    with torch.no_grad():
        _choose_kernels(graph, values)
    _overwrite_spent(graph, values, aliases)
    for placeholder in placeholders:
        graph.erase_node(placeholder)
    module = fx.GraphModule(known, graph)

    def replay(*inputs: Tensor) -> list[Tensor]:
        with torch.inference_mode():
            return module.forward(*inputs)

    return replay


def _is_view(node: fx.Node) -> bool:
    return getattr(node.target, "is_view", False) or node.target is aten._unsafe_view.default


def _is_random(node: fx.Node) -> bool:
    return torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())


def _layout(tensor: Tensor) -> tuple[object, ...]:
    strides = [step for step, size in zip(tensor.stride(), tensor.shape, strict=True) if size > 1]
    return tensor.device, tensor.dtype, tensor.shape, strides


def _layouts(value: Any) -> list[tuple[object, ...]]:
    return [_layout(tensor) for tensor in tensors_in(value)]


def _shares_memory(node: fx.Node, values: Values) -> bool:
    inputs = storages([values[source] for source in node.all_input_nodes])
    return not inputs.isdisjoint(storages(values.get(node)))


def _merge_views(graph: fx.Graph, values: Values) -> None:
    """vmap leaves chains of reshapes, half of all operations. Make each chain one, or none."""
    for node in list(graph.nodes):
        view = values.get(node)
        if not (_is_view(node) and isinstance(view, Tensor)):
            continue
        base = node.all_input_nodes[0]
        while base.target is aten.as_strided.default and len(base.args) == 3:
            base = base.all_input_nodes[0]
        source = values[base]
        if (view.data_ptr(), view.dtype) != (source.data_ptr(), source.dtype) or view.is_complex():
            continue
        if (view.shape, view.stride()) == (source.shape, source.stride()):
            node.replace_all_uses_with(base)
        else:
            node.target, node.kwargs = aten.as_strided.default, {}
            node.args = (base, tuple(view.shape), view.stride())


def _merge_repeats(graph: fx.Graph, values: Values, written: set[int]) -> None:
    """A network that is called twice casts its weights twice, and may even see the same input."""
    seen: dict[str, fx.Node] = {}
    for node in graph.nodes:
        if node.op != "call_function" or _is_random(node):
            continue
        touched = storages([values[other] for other in (node, *node.all_input_nodes)])
        if touched.isdisjoint(written):
            first = seen.setdefault(repr((node.target, node.args, node.kwargs)), node)
            if first is not node:
                node.replace_all_uses_with(first)


def _simplify_numbers(graph: fx.Graph, values: Values, written: set[int]) -> None:
    """Drop factors and powers of 1. Other numbers would be made into tensors at every step."""
    for node in list(graph.nodes):
        operation = kernels.DIRECT.get(node.target, node.target)
        if operation not in (*kernels.ARITHMETIC, aten.pow.Tensor_Scalar) or node.kwargs:
            continue
        source, number = node.args[:2]
        if not (isinstance(source, fx.Node) and isinstance(number, int | float)):
            continue
        before, after = values[source], values[node]
        if len(node.args) > 2 or not before.dtype == after.dtype == torch.float32:
            continue
        unchanged = number == 1 and operation not in (torch.add, torch.sub)
        if unchanged and _layout(before) == _layout(after):
            if written.isdisjoint(storages([before, after])):
                node.replace_all_uses_with(source)
        elif operation in kernels.ARITHMETIC and before.is_cpu:
            with graph.inserting_before(node):
                constant = graph.create_node("get_attr", "number")
            values[constant] = torch.tensor(float(number), dtype=torch.float32)
            node.update_arg(1, constant)


def _is_constant(node: fx.Node, constants: Values, zeros: set[fx.Node]) -> bool:
    """Forward-mode products carry zero tangents through every layer; those products are zero."""
    if _is_random(node):
        return False
    if node.target in SHAPE_ONLY or all(source in constants for source in node.all_input_nodes):
        return True
    arguments: Any = node.args
    if node.target in ZERO_KEEPING:
        return any(factor in zeros for factor in arguments[:2])
    if node.target is aten.convolution.default:
        return arguments[1] in zeros and (arguments[2] is None or arguments[2] in constants)
    if node.target is operator.getitem and arguments[1] == 0:
        source = arguments[0]
        return source.target is aten.convolution_backward.default and source.args[2] in zeros
    return False


def _hoist(
    graph: fx.Graph, values: Values, written: set[int], state: dict[fx.Node, Tensor]
) -> torch.nn.Module:
    """Compute constants once, and views of the state, which follow its updates for free."""
    constants: dict[fx.Node, Tensor] = {}
    zeros: set[fx.Node] = set()
    for node in graph.nodes:
        value, sources = values.get(node), node.all_input_nodes
        if node.op not in ("call_function", "get_attr") or not isinstance(value, Tensor):
            continue
        if _is_view(node) and sources[0] in state:
            state[node] = node.target(state[sources[0]], *node.args[1:], **node.kwargs)
        elif storages(value) & written:
            if node.op == "get_attr":
                raise ValueError("a tensor that is not a buffer is changed in place")
        elif _is_constant(node, constants, zeros):
            constants[node] = value
            if not value.any():
                zeros.add(node)
        elif node.target is aten.add.Tensor and len(sources) == 2 and not node.kwargs:
            for zero, other in (sources, sources[::-1]):
                same = _layout(values[other]) == _layout(value)
                if zero in zeros and same and not storages(values[other]) & written:
                    node.replace_all_uses_with(other)
    holder, known = torch.nn.Module(), state | constants
    first = next(node for node in graph.nodes if node.op != "placeholder")
    for number, (node, tensor) in enumerate(known.items()):
        if not all(user in known for user in node.users):
            setattr(holder, f"known_{number}", tensor)
            with graph.inserting_before(first):
                attribute = graph.create_node("get_attr", f"known_{number}")
            values[attribute] = tensor
            node.replace_all_uses_with(attribute, lambda user: user not in known)
    return holder


def _fold_transposes(graph: fx.Graph, values: Values, aliases: set[fx.Node]) -> None:
    """A stacked weight's gradient comes as a copy of (A B)^T, which is B^T A^T."""
    for product in graph.find_nodes(op="call_function", target=aten.bmm.default):
        view = next(iter(product.users))
        if len(product.users) > 1 or len(view.users) != 1 or not _is_view(view):
            continue
        copy = next(iter(view.users))
        if copy.target is not aten.clone.default or not values[copy].is_contiguous():
            continue
        if _layout(values[view]) == _layout(values[product].mT):
            factors: Any = product.args
            for position, factor in enumerate(reversed(factors)):
                with graph.inserting_before(product):
                    flipped = graph.call_function(torch.transpose, (factor, 1, 2))
                values[flipped] = values[factor].mT
                aliases.add(flipped)
                product.update_arg(position, flipped)
            values[product] = values[copy]
            copy.replace_all_uses_with(product)


def _choose_kernels(graph: fx.Graph, values: Values) -> None:
    """Merged views assume each result's layout, so a replacement has to keep it."""
    for node in graph.find_nodes(op="call_function", target=aten.convolution_backward.default):
        used = {user.args[1] for user in node.users}
        node.update_arg(10, [part in used for part in range(3)])
        values[node] = [v if part in used else None for part, v in enumerate(values[node])]
    for node in graph.nodes:
        arguments: Any = fx.map_arg(node.args, values.__getitem__)
        faster = kernels.replacement(node.target, arguments)
        if faster and _layouts(faster(*arguments, **node.kwargs)) == _layouts(values[node]):
            node.target = faster
        node.target = kernels.DIRECT.get(node.target, node.target)


def _overwrite_spent(graph: fx.Graph, values: Values, aliases: set[fx.Node]) -> None:
    """Write a result over an input that is not needed again, and is still in the cache."""
    owners: dict[fx.Node, set[fx.Node]] = {}
    last_reader: dict[fx.Node, fx.Node] = {}
    for node in graph.nodes:
        read = set().union(*(owners[source] for source in node.all_input_nodes))
        last_reader |= dict.fromkeys(read, node)
        unpacked = node.target is operator.getitem and node.args[0] not in aliases
        owners[node] = read if node in aliases and not unpacked else {node}
    for node in (node for node in graph.nodes if node.target in kernels.MAY_OVERWRITE):
        for source in node.all_input_nodes:
            others = (owners[other] for other in node.all_input_nodes if other is not source)
            if (
                all(o.op == "call_function" and last_reader[o] is node for o in owners[source])
                and all(map(owners[source].isdisjoint, others))
                and _layout(values[source]) == _layout(values[node])
            ):
                node.update_kwarg("out", source)
                break
