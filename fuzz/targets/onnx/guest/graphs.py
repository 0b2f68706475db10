"""Walking and tidying ONNX graphs.

protobuf walks a slice of a repeated field three times as fast as the field itself, so the busiest loops take `[:]`.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, TypeProto, ValueInfoProto

FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16)
_GRAPH, _TENSOR = onnx.AttributeProto.GRAPH, onnx.AttributeProto.TENSOR
_USUAL_SIZE = 2


def copied(proto: Any) -> Any:
    copy = type(proto)()
    copy.CopyFrom(proto)
    return copy


def subgraphs(node: NodeProto) -> list[GraphProto]:
    return [each.g for each in node.attribute[:] if each.type == _GRAPH]


def all_graphs(graph: GraphProto) -> Iterator[GraphProto]:
    yield graph
    for inner in [each.g for node in graph.node[:] for each in node.attribute[:] if each.type == _GRAPH]:
        yield from all_graphs(inner)


def all_nodes(graph: GraphProto) -> list[NodeProto]:
    nodes: list[NodeProto] = graph.node[:]
    for inner in [each.g for node in nodes for each in node.attribute[:] if each.type == _GRAPH]:
        nodes += all_nodes(inner)
    return nodes


def all_tensors(model: ModelProto) -> Iterator[TensorProto]:
    for graph in (graph for body in (model.graph, *model.functions) for graph in all_graphs(body)):
        yield from getattr(graph, "initializer", ())
        yield from (each.t for node in graph.node for each in node.attribute if each.type == _TENSOR)


def reads(node: NodeProto) -> Iterator[str]:
    """With every name that its subgraphs read."""
    yield from filter(None, node.input[:])
    for inner in subgraphs(node):
        yield from read_in(inner)


def read_in(graph: GraphProto) -> Iterator[str]:
    yield from [value.name for value in graph.output[:]]
    for node in graph.node[:]:
        yield from reads(node)


def opset_of(model: ModelProto) -> int:
    return next((int(each.version) for each in model.opset_import if each.domain in ("", "ai.onnx")), 0)


def is_random(node: NodeProto) -> bool:
    """A Dropout with a third input may be in training mode."""
    is_drawing = node.op_type.startswith("Random") or node.op_type in ("Bernoulli", "Multinomial")
    return not node.domain and (is_drawing or (node.op_type == "Dropout" and len(node.input) > 2))


def draws_random_numbers(model: ModelProto) -> bool:
    return any(is_random(node) for body in (model.graph, *model.functions) for node in all_nodes(body))


def fed_inputs(model: ModelProto) -> list[ValueInfoProto]:
    """An input that has an initialiser need not be given."""
    defaults = {tensor.name for tensor in model.graph.initializer[:]}
    defaults.update(sparse.values.name for sparse in model.graph.sparse_initializer)
    return [value for value in model.graph.input if value.name not in defaults]


def tensor_type_of(declared: TypeProto) -> Any:
    """Of a tensor, or of the tensors in a sequence, an optional or a map."""
    kind = declared.WhichOneof("value")
    if kind in ("sequence_type", "optional_type"):
        return tensor_type_of(getattr(declared, kind).elem_type)
    return tensor_type_of(declared.map_type.value_type) if kind == "map_type" else declared.tensor_type


def dims_in(tensor_type: Any) -> list[int | str] | None:
    """An unknown dimension is the empty string, and an unknown rank is None."""
    if not tensor_type.HasField("shape"):
        return None
    return [dim.dim_value if dim.HasField("dim_value") else dim.dim_param for dim in tensor_type.shape.dim[:]]


def dims_of(value: ValueInfoProto) -> list[int | str] | None:
    return dims_in(value.type.tensor_type)


def usual_size(dim: int | str) -> int:
    """The generator names a symbolic dimension after the size at which it built the model, as in N3."""
    if isinstance(dim, int):
        return dim if dim >= 0 else _USUAL_SIZE
    return int(dim[1:]) if re.fullmatch(r"[A-Z]\d", dim) else _USUAL_SIZE


def fits(declared: ValueInfoProto, value: Any) -> bool:
    dims = dims_of(declared)
    if dims is None or not isinstance(value, np.ndarray):
        return True
    pairs = zip(dims, value.shape, strict=False)
    return len(dims) == value.ndim and all(isinstance(dim, str) or dim in (size, -1) for dim, size in pairs)


def keep_only(field: Any, names: Collection[str]) -> None:
    for position in reversed(range(len(field))):
        if field[position].name not in names:
            del field[position]


def rename_reads(graph: GraphProto, old: str, new: str) -> None:
    for node in all_nodes(graph):
        node.input[:] = [new if name == old else name for name in node.input]


def prune(graph: GraphProto, spared: Iterable[str] = ()) -> None:
    """Removes what neither an output nor a value in `spared` needs. The graph's inputs stay."""
    spared = list(spared)
    needed = {*spared, *(value.name for value in graph.output)}
    for position in reversed(range(len(graph.node))):
        node = graph.node[position]
        if needed.isdisjoint(node.output[:]):
            del graph.node[position]
            continue
        for inner in subgraphs(node):
            prune(inner, spared)
        needed.update(reads(node))
    keep_only(graph.initializer, needed)
    for sparse in [each for each in graph.sparse_initializer if each.values.name not in needed]:
        graph.sparse_initializer.remove(sparse)
    if graph.value_info:
        keep_only(graph.value_info, {name for node in graph.node for name in node.output})


def inferred(model: ModelProto, *, follow_shapes: bool = False) -> dict[str, ValueInfoProto]:
    """The type of each value as ONNX infers it, whatever is declared. The names that it makes up are left out."""
    bare = copied(model)
    for graph in all_graphs(bare.graph):
        del graph.value_info[:]
    made = {name for node in bare.graph.node for name in node.output}
    for value in bare.graph.output:
        if value.name in made and value.type.HasField("tensor_type"):
            value.type.tensor_type.ClearField("shape")
    top = onnx.shape_inference.infer_shapes(bare, data_prop=follow_shapes).graph
    values = [value for graph in all_graphs(top) for value in (*graph.value_info, *graph.input)]
    symbols = {dim for value in model.graph.input for dim in dims_of(value) or ()}
    for value in (*values, *top.output):
        for dim in value.type.tensor_type.shape.dim:
            if dim.dim_param and dim.dim_param not in symbols:
                dim.ClearField("dim_param")
    return {value.name: value for value in (*values, *top.output)}
