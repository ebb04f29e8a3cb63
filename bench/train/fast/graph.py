"""Tidying a recorded training step, to replay it without autograd, vmap or module overhead."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch.multiprocessing.reductions import StorageWeakRef

from . import kernels
from .cuda_graphs import captured, may_use_the_host
from .outlines import Outline, Outlines, layouts, outlined, stand_in, storages
from .recording import record, written_by

aten = torch.ops.aten
SHAPE_ONLY = (
    aten.zeros_like.default,
    aten.ones_like.default,
    aten.new_zeros.default,
    aten.new_ones.default,
)
ZERO_KEEPING = (aten.mm.default, aten.bmm.default, aten.mul.Tensor)
COPIES = (aten.clone.default, aten._to_copy.default)

Storages = set[StorageWeakRef]
Tensors = dict[fx.Node, Tensor]


def trace(
    function: Callable[[dict[str, Tensor], Sequence[Tensor]], list[Tensor]],
    state: dict[str, Tensor],
    inputs: Sequence[Tensor],
) -> Callable[..., list[Tensor]]:
    """`function(state, inputs)` as a function of the inputs, which must keep their layout.

    `state` is read, and may be updated, in place.
    """
    count = len(state)
    graph, outlines, constants = record(
        lambda flat: function(dict(zip(state, flat[:count], strict=True)), flat[count:]),
        [*(tensor.clone() for tensor in state.values()), *inputs],
    )
    placeholders = list(graph.find_nodes(op="placeholder"))[:count]
    aliases = {node for node in graph.nodes if _shares_memory(node, outlines)}
    changed = [written_by(node.target, node.args, node.kwargs) for node in graph.nodes]
    written = storages(fx.map_arg(changed, outlines.__getitem__))
    _merge_views(graph, outlines)
    _drop_copies(graph, outlines, written)
    _merge_repeats(graph, outlines, written)
    constants |= _simplify_numbers(graph, outlines, written)
    own_state = dict(zip(placeholders, state.values(), strict=True))
    known = _hoist(graph, outlines, written, own_state, constants)
    graph.eliminate_dead_code()
    _fold_transposes(graph, outlines, aliases)
    graph.eliminate_dead_code()
    with torch.no_grad():
        _choose_kernels(graph, outlines)
    _overwrite_spent(graph, outlines, aliases)
    for placeholder in placeholders:
        graph.erase_node(placeholder)
    module = fx.GraphModule(known, graph)

    def replay(*inputs: Tensor) -> list[Tensor]:
        with torch.inference_mode():
            return module.forward(*inputs)

    if inputs[0].is_cuda and not may_use_the_host(graph):
        return captured(replay, inputs, state.values())
    return replay


def _is_view(node: fx.Node) -> bool:
    return getattr(node.target, "is_view", False) or node.target is aten._unsafe_view.default


def _is_random(node: fx.Node) -> bool:
    return torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())


def _shares_memory(node: fx.Node, outlines: Outlines) -> bool:
    inputs = storages([outlines[source] for source in node.all_input_nodes])
    return not inputs.isdisjoint(storages(outlines.get(node)))


def _merge_views(graph: fx.Graph, outlines: Outlines) -> None:
    """vmap leaves chains of reshapes, half of all operations. Make each chain one, or none."""
    for node in list(graph.nodes):
        view = outlines.get(node)
        if not (_is_view(node) and isinstance(view, Outline)):
            continue
        base = node.all_input_nodes[0]
        while base.target is aten.as_strided.default and len(base.args) == 3:
            base = base.all_input_nodes[0]
        source = outlines[base]
        if view.start != source.start or view.dtype.is_complex:
            continue
        if (view.shape, view.strides) == (source.shape, source.strides):
            node.replace_all_uses_with(base)
        else:
            node.target, node.kwargs = aten.as_strided.default, {}
            node.args = (base, view.shape, view.strides)


def _drop_copies(graph: fx.Graph, outlines: Outlines, written: Storages) -> None:
    """Forward mode copies every tangent."""
    for node in list(graph.nodes):
        if node.target in COPIES and node.all_input_nodes:
            _replace_if_alike(node, node.all_input_nodes[0], outlines, written)


def _replace_if_alike(
    node: fx.Node, source: fx.Node, outlines: Outlines, written: Storages
) -> None:
    """For a node that has the numbers of `source`."""
    before, after = outlines[source], outlines[node]
    is_alike = (before.layout, before.offset) == (after.layout, after.offset)
    if is_alike and written.isdisjoint(storages([before, after])):
        node.replace_all_uses_with(source)


def _merge_repeats(graph: fx.Graph, outlines: Outlines, written: Storages) -> None:
    """A network that is called twice casts its weights twice, and may even see the same input."""
    seen: dict[str, fx.Node] = {}
    for node in graph.nodes:
        if node.op != "call_function" or _is_random(node):
            continue
        touched = storages([outlines[other] for other in (node, *node.all_input_nodes)])
        if touched.isdisjoint(written):
            first = seen.setdefault(repr((node.target, node.args, node.kwargs)), node)
            if first is not node:
                node.replace_all_uses_with(first)


def _simplify_numbers(graph: fx.Graph, outlines: Outlines, written: Storages) -> Tensors:
    """Drop factors of 1. Other numbers would be made into tensors at every step."""
    numbers = {}
    for node in list(graph.nodes):
        operation = kernels.DIRECT.get(node.target, node.target)
        if operation not in kernels.ARITHMETIC or node.kwargs:
            continue
        source, number = node.args[:2]
        if not (isinstance(source, fx.Node) and isinstance(number, int | float)):
            continue
        before, after = outlines[source], outlines[node]
        if len(node.args) > 2 or not before.dtype == after.dtype == torch.float32:
            continue
        if number == 1 and operation not in (torch.add, torch.sub):
            _replace_if_alike(node, source, outlines, written)
        if node.users and before.device.type == "cpu":
            with graph.inserting_before(node):
                constant = graph.create_node("get_attr", "number")
            numbers[constant] = torch.tensor(float(number), dtype=torch.float32)
            outlines[constant] = Outline.of(numbers[constant])
            node.update_arg(1, constant)
    return numbers


def _is_constant(node: fx.Node, constants: Tensors, zeros: set[fx.Node]) -> bool:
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


def _computed(node: fx.Node, outlines: Outlines, constants: Tensors) -> Tensor:
    """The value of a constant node. Any input of it that varies makes no difference to it."""
    if node.target is operator.getitem:  # of a gradient that is zero
        return outlines[node].zeros()

    def value_of(source: fx.Node) -> Any:
        return constants[source] if source in constants else stand_in(outlines[source])

    arguments: Any = fx.map_arg((node.args, node.kwargs), value_of)
    operation = kernels.DIRECT.get(node.target, node.target)  # which takes numbers as tensors too
    return operation(*arguments[0], **arguments[1])


@torch.no_grad()
def _hoist(
    graph: fx.Graph, outlines: Outlines, written: Storages, state: Tensors, given: Tensors
) -> torch.nn.Module:
    """Compute constants once, and views of the state, which follow its updates for free."""
    constants: Tensors = {}
    zeros: set[fx.Node] = set()
    for node in graph.nodes:
        value, sources = outlines.get(node), node.all_input_nodes
        if node.op not in ("call_function", "get_attr") or not isinstance(value, Outline):
            continue
        if _is_view(node) and sources[0] in state:
            state[node] = node.target(state[sources[0]], *node.args[1:], **node.kwargs)
        elif storages(value) & written:
            if node.op == "get_attr":
                raise ValueError("a tensor that is not a buffer is changed in place")
        elif _is_constant(node, constants, zeros):
            is_given = node.op == "get_attr"
            constants[node] = given[node] if is_given else _computed(node, outlines, constants)
            if not constants[node].any():
                zeros.add(node)
        elif node.target is aten.add.Tensor and len(sources) == 2 and not node.kwargs:
            for zero, other in (sources, sources[::-1]):
                if zero in zeros:
                    _replace_if_alike(node, other, outlines, written)
    holder, known = torch.nn.Module(), state | constants
    first = next(node for node in graph.nodes if node.op != "placeholder")
    for number, (node, tensor) in enumerate(known.items()):
        if not all(user in known for user in node.users):
            setattr(holder, f"known_{number}", tensor)
            with graph.inserting_before(first):
                attribute = graph.create_node("get_attr", f"known_{number}")
            outlines[attribute] = Outline.of(tensor)
            node.replace_all_uses_with(attribute, lambda user: user not in known)
    return holder


def _fold_transposes(graph: fx.Graph, outlines: Outlines, aliases: set[fx.Node]) -> None:
    """A stacked weight's gradient comes as a copy of (A B)^T, which is B^T A^T."""
    for product in graph.find_nodes(op="call_function", target=aten.bmm.default):
        view = next(iter(product.users))
        if len(product.users) > 1 or len(view.users) != 1 or not _is_view(view):
            continue
        copy = next(iter(view.users))
        if copy.target is not aten.clone.default or not outlines[copy].is_contiguous:
            continue
        if outlines[view].layout == outlines[product].transposed().layout:
            factors: Any = product.args
            for position, factor in enumerate(reversed(factors)):
                with graph.inserting_before(product):
                    flipped = graph.call_function(torch.transpose, (factor, 1, 2))
                outlines[flipped] = outlines[factor].transposed()
                aliases.add(flipped)
                product.update_arg(position, flipped)
            outlines[product] = outlines[copy]
            copy.replace_all_uses_with(product)


def _choose_kernels(graph: fx.Graph, outlines: Outlines) -> None:
    """Merged views assume each result's layout, so a replacement has to keep it."""
    for node in graph.find_nodes(op="call_function", target=aten.convolution_backward.default):
        used = {user.args[1] for user in node.users}
        node.update_arg(10, [part in used for part in range(3)])
        outlines[node] = [v if part in used else None for part, v in enumerate(outlines[node])]
    for node in graph.nodes:
        if node.target in kernels.REPLACEABLE:
            arguments: Any = fx.map_arg(node.args, lambda source: stand_in(outlines[source]))
            if faster := kernels.replacement(node.target, arguments):
                found = outlined(faster(*arguments, **node.kwargs))
                if layouts(found) == layouts(outlines[node]):
                    node.target = faster
        node.target = kernels.DIRECT.get(node.target, node.target)


def _overwrite_spent(graph: fx.Graph, outlines: Outlines, aliases: set[fx.Node]) -> None:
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
                and outlines[source].layout == outlines[node].layout
            ):
                node.update_kwarg("out", source)
                break
