"""What reducing and mutating a model both need: its values' types, and a consistent model after an edit."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterable
from random import Random
from typing import Any

import numpy as np
from onnx import ModelProto, ValueInfoProto, helper

from ..generating.builder import Term
from ..graphs import all_graphs, all_nodes, copied, dims_of, inferred, keep_only, prune, read_in, reads, usual_size
from ..judging import inputs, running
from ..storage.weights import filled

FEW_NODES = 48
"""A larger model is first cut down to a part, since trying an edit at each node would take too long."""


def concrete(model: ModelProto) -> ModelProto:
    """With each symbolic dimension at its usual size."""
    fixed = copied(model)
    for value in fixed.graph.input:
        for dim, stated in zip(value.type.tensor_type.shape.dim, dims_of(value) or (), strict=True):
            dim.dim_value = usual_size(stated)
    return fixed


def operands_of(model: ModelProto) -> dict[str, Term]:
    """Every tensor whose shape can be told. A small model is run, which tells more, and gives the data too."""
    found = {}
    declared = [value for graph in all_graphs(model.graph) for value in graph.output]
    for value in (*declared, *inferred(concrete(model), follow_shapes=True).values()):
        dims: Any = dims_of(value)
        if dims is not None and all(isinstance(dim, int) for dim in dims):
            found[value.name] = Term(value.name, value.type.tensor_type.elem_type, tuple(dims))
    for tensor in (tensor for graph in all_graphs(model.graph) for tensor in graph.initializer):
        found[tensor.name] = Term(tensor.name, tensor.data_type, tuple(tensor.dims))
    if len(model.graph.node) <= FEW_NODES:
        with contextlib.suppress(Exception):
            found |= _by_running(model)
    return found


def _by_running(model: ModelProto) -> dict[str, Term]:
    opened, names = copied(model), [name for node in model.graph.node for name in node.output if name]
    del opened.graph.output[:]
    opened.graph.output.extend(ValueInfoProto(name=name) for name in names)
    session = running.plain_session(filled(opened).SerializeToString())
    *_, trial = inputs.GeneratedTrials(opened, session, Random(0), {}).first()
    return {
        name: Term(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape, value)
        for name, value in zip(names, trial.outputs, strict=True)
        if isinstance(value, np.ndarray)
    }


def unread(model: ModelProto) -> list[str]:
    """The nodes, by an output, of which nothing is used."""
    read = set(read_in(model.graph))
    return [node.output[0] for node in all_nodes(model.graph) if read.isdisjoint(node.output)]


def settle(model: ModelProto, spared: Iterable[str] = ()) -> ModelProto:
    """Drops what an edit left unused, and declares each value as it now is."""
    graph = model.graph
    prune(graph, spared)
    keep_only(graph.input, set(read_in(graph)))
    if model.ir_version < 4:  # There, each initialiser must be an input too.
        listed = {value.name for value in graph.input}
        unlisted = [each for each in graph.initializer if each.name not in listed]
        graph.input.extend(helper.make_tensor_value_info(each.name, each.data_type, each.dims) for each in unlisted)
    keep_only(model.functions, {node.op_type for body in (graph, *model.functions) for node in all_nodes(body)})
    for value in graph.output:
        if value.type.HasField("tensor_type") and any(value.name in node.output for node in graph.node):
            value.type.tensor_type.ClearField("elem_type")
    types = inferred(model)
    for value in (*graph.output, *graph.value_info):
        known = types.get(value.name, value)
        if dims_of(known) is not None:
            value.CopyFrom(known)
        elif value.type.HasField("tensor_type"):
            value.type.tensor_type.elem_type = known.type.tensor_type.elem_type
            for dim in value.type.tensor_type.shape.dim:
                dim.Clear()
    return model


def part_of(model: ModelProto, kept: Collection[int], operands: dict[str, Term]) -> ModelProto | None:
    """The nodes at these positions, with the constants that they read. What crosses the border is declared."""
    nodes, constants = model.graph.node, {each.name for each in model.graph.initializer}
    for node in nodes:
        if constants.issuperset(reads(node)):
            constants.update(node.output)
    part = copied(model)
    graph = part.graph
    for position in reversed(range(len(nodes))):
        if position not in kept and nodes[position].output[0] not in constants:
            del graph.node[position]
    inner = [name for position in sorted(kept) for name in nodes[position].output if name]
    read = {name for position in kept for name in reads(nodes[position])}
    made = {name for node in nodes for name in node.output}
    fed = sorted(name for name in read & made if name not in inner and name not in constants)
    outputs = {value.name for value in model.graph.output}
    ends = [name for name in inner if name in operands and (name in outputs or name not in read)]
    if not ends or any(name not in operands for name in fed):
        return None
    graph.input.extend(operands[name].declared() for name in fed)
    del graph.output[:]
    graph.output.extend(operands[name].declared() for name in ends)
    return settle(part)
