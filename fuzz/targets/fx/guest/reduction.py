"""Smaller programs for the reducer to try."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from .builder import writes_unsafely
from .effects import writers_in, written_operands
from .programs import Program, copy, copy_to_edit
from .running import node_values
from .tensors import TensorSpec, describe_input, describe_stored, draw_inputs
from .text import with_reordered_users

Edit = Callable[[Program, Mapping[str, Any]], None]
"""Changes a copy of the program. It also gets the copy's nodes by name."""


def size(program: Program) -> tuple[int, ...]:
    graph = program.graph
    outputs = [each for node in graph.find_nodes(op="output") for each in tree_leaves(node.args)]
    counted = program.operations, writers_in(graph), _dead_nodes(program), graph.nodes, outputs
    return *map(len, counted), len(with_reordered_users(graph))


def _dead_nodes(program: Program) -> list[Any]:
    return [node for node in program.operations if not node.users and not written_operands(node)]


def smaller(program: Program) -> Iterator[functools.partial[Program | None]]:
    values = {node.name: value for node, value in _values(program).items()}
    return (functools.partial(_edited, program, edit) for edit in _edits(program, values))


def _values(program: Program) -> dict[Any, Any]:
    with torch.no_grad():
        return node_values(copy(program).module, draw_inputs(program.inputs.values(), 0))


def _edits(program: Program, values: Mapping[str, Any]) -> Iterator[Edit]:
    """Runs of operations are cut out, the longest first. Then come the changes to one node."""
    names = [node.name for node in program.operations]
    length = len(names) // 2
    while length:
        for start in reversed(range(0, len(names), length)):
            yield functools.partial(_cut, names[start : start + length], values)
        length //= 2
    for node in program.graph.nodes:
        if node.op == "output":
            yield from (functools.partial(_drop_output, place) for place in range(len(tree_leaves(node.args))))
        elif node.op == "get_attr":
            yield functools.partial(_cut, [node.name], values)
        elif node.op == "placeholder":
            others = (
                name
                for name, spec in program.inputs.items()
                if name != node.name and _is_alike(spec, values[node.name])
            )
            yield from (functools.partial(_bypass, node.name, name) for name in others)
        elif not isinstance(values[node.name], (tuple, list)):
            operands = (each.name for each in node.all_input_nodes if isinstance(values[each.name], torch.Tensor))
            yield from (functools.partial(_bypass, node.name, name) for name in operands)
    yield from (functools.partial(_without_write, node.name) for node in writers_in(program.graph))
    yield from (functools.partial(_return_too, node.name) for node in _dead_nodes(program))


def _is_alike(spec: Any, value: Any) -> bool:
    is_pair = isinstance(spec, TensorSpec) and isinstance(value, torch.Tensor)
    return is_pair and (spec.dtype, spec.shape) == (value.dtype, value.shape)


def _edited(program: Program, edit: Edit) -> Program | None:
    edited = copy_to_edit(program)
    edit(edited, {node.name: node for node in edited.graph.nodes})
    for node in list(edited.graph.nodes):
        if node.op in ("placeholder", "get_attr") and not node.users:
            edited.graph.erase_node(node)
    used = [node.target for node in edited.graph.nodes if node.op in ("get_attr", "call_module")]
    edited.attributes = {target: each for target, each in edited.attributes.items() if target in used}
    edited.inputs = {node.name: edited.inputs[node.name] for node in edited.graph.find_nodes(op="placeholder")}
    if not (_outputs_of(edited.graph) or writers_in(edited.graph)):
        return None
    if writers_in(edited.graph):
        values = _values(edited)
        if any(writes_unsafely(node, values) for node in values):
            return None
    return edited


def _cut(names: Sequence[str], values: Mapping[str, Any], program: Program, nodes: Mapping[str, Any]) -> None:
    """What the rest needs of these nodes becomes an input, and what only they used becomes an output."""
    graph = program.graph
    cut = [nodes[name] for name in names]
    cut += [user for node in cut for user in node.users if user.target is operator.getitem and user not in cut]
    operands = dict.fromkeys(operand for node in cut for operand in node.all_input_nodes if operand not in cut)
    _set_outputs(graph, [each for each in _outputs_of(graph) if each not in cut])
    for node in reversed([node for node in graph.nodes if node in cut]):
        if node.users:
            with graph.inserting_after((graph.find_nodes(op="placeholder") or [graph._root])[-1]):
                placeholder = graph.placeholder(f"x{len(program.inputs)}")
            program.inputs[placeholder.name] = _as_input(values[node.name], program)
            node.replace_all_uses_with(placeholder)
        graph.erase_node(node)
    unused = [node for node in operands if node.op.startswith("call_") and not node.users]
    unused = [node for node in unused if isinstance(values[node.name], torch.Tensor)]
    _set_outputs(graph, [*_outputs_of(graph), *(node for node in unused if not written_operands(node))])


def _as_input(value: Any, program: Program) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    seed = 1 + max((each.seed for each in program.inputs.values() if isinstance(each, TensorSpec)), default=0)
    if not value.is_floating_point():  # These may be indices, which must stay in range and distinct.
        return describe_stored(value)
    is_whole = all(each.std is None for each in program.inputs.values() if isinstance(each, TensorSpec))
    if is_whole:
        return TensorSpec(value.dtype, tuple(value.shape), seed=seed)
    return describe_input(value, seed)


def _bypass(name: str, other: str, program: Program, nodes: Mapping[str, Any]) -> None:
    nodes[name].replace_all_uses_with(nodes[other])
    program.graph.erase_node(nodes[name])


def _without_write(name: str, program: Program, nodes: Mapping[str, Any]) -> None:
    """It keeps its name, by which partitions and patterns are chosen."""
    node = nodes[name]
    with program.graph.inserting_before(node):
        keywords = {key: value for key, value in node.kwargs.items() if key != "out"}
        plain = program.graph.call_function(_functional_form(node.target), node.args, keywords)
    node.replace_all_uses_with(plain)
    program.graph.erase_node(node)
    plain.name = name


def _functional_form(target: Any) -> Any:
    packet = getattr(torch.ops.aten, target.overloadpacket.__name__.removesuffix("_"))
    return getattr(packet, "Tensor" if target._overloadname == "out" else target._overloadname)


def _return_too(name: str, program: Program, nodes: Mapping[str, Any]) -> None:
    _set_outputs(program.graph, [*_outputs_of(program.graph), nodes[name]])


def _drop_output(place: int, program: Program, nodes: Mapping[str, Any]) -> None:
    outputs = _outputs_of(program.graph)
    _set_outputs(program.graph, outputs[:place] + outputs[place + 1 :] or outputs)


def _outputs_of(graph: Any) -> list[Any]:
    return list(tree_leaves(graph.find_nodes(op="output")[0].args))


def _set_outputs(graph: Any, outputs: Sequence[Any]) -> None:
    graph.find_nodes(op="output")[0].args = (tuple(outputs),)
