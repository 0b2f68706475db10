"""Finds out which inputs of a model are indices or masks, from the operators that read them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from onnx import ModelProto, NodeProto, TensorProto, helper

from ..graphs import all_graphs, all_nodes, dims_of, fed_inputs

_KEEP_VALUES = (
    "Cast",
    "Expand",
    "Flatten",
    "Identity",
    "Reshape",
    "Slice",
    "Squeeze",
    "Tile",
    "Transpose",
    "Unsqueeze",
)
"""The output holds elements of the first input."""
_LOOK_UP = ("Gather", "GatherElements", "GatherBlockQuantized", "Scatter", "ScatterElements")
"""The second input holds indices into one axis of the first."""
_MEASURES = ("Shape", "Size")


class Roles:
    """Answers for the inputs of one model."""

    def __init__(self, model: ModelProto) -> None:
        self._model, nodes = model, all_nodes(model.graph)
        self._makers = {name: node for node in nodes for name in node.output}
        self._readers: defaultdict[str, list[NodeProto]] = defaultdict(list)
        for node in nodes:
            for name in node.input:
                self._readers[name].append(node)
        self._dims = {value.name: dims_of(value) or [] for value in (*model.graph.input, *model.graph.value_info)}
        self._dims |= {each.name: list(each.dims) for graph in all_graphs(model.graph) for each in graph.initializer}
        self._dims |= {node.output[0]: list(node.attribute[0].t.dims) for node in nodes if node.op_type == "Constant"}

    def styles(self) -> dict[str, str | int]:
        """For each input that has a role: "mask", or the number that its indices must stay below."""
        found: dict[str, str | int] = {}
        for value in fed_inputs(self._model):
            element = value.type.tensor_type.elem_type
            is_whole = element == TensorProto.BOOL or "INT" in TensorProto.DataType.Name(element)
            if is_whole and (limits := list(self._index_limits(value.name))):
                found[value.name] = min(limits)
            elif "mask" in value.name.lower() or (is_whole and self._steers_attention(value.name)):
                found[value.name] = "mask"
        return found

    def _reached(self, name: str, *, keeps_values: bool) -> list[str]:
        names, seen = [name], {name}
        for each in names:
            for node in self._readers[each]:
                is_kept = node.op_type in _KEEP_VALUES and node.input[0] == each
                if is_kept or not (keeps_values or node.op_type in _MEASURES):
                    names += [output for output in node.output if output and output not in seen]
                    seen.update(node.output)
        return names

    def _index_limits(self, name: str) -> Iterator[int]:
        for each in self._reached(name, keeps_values=True):
            for node in self._readers[each]:
                if node.op_type in _LOOK_UP and node.input[1] == each:
                    yield self._length_of_table(node)

    def _length_of_table(self, node: NodeProto) -> int:
        """Where it is not known, 0 and 1 are the likeliest indices to be valid."""
        table = node.input[0]
        if table in self._makers and self._makers[table].op_type in ("Cast", "DequantizeLinear", "Identity"):
            table = self._makers[table].input[0]
        axis = next((helper.get_attribute_value(each) for each in node.attribute if each.name == "axis"), 0)
        dims = self._dims.get(table, [])
        length = dims[axis] if -len(dims) <= axis < len(dims) else 2
        return length if isinstance(length, int) and length > 0 else 2

    def _steers_attention(self, name: str) -> bool:
        """Pixels are integers too, and may reach a Softmax, but as bytes."""
        declared = next(value for value in self._model.graph.input if value.name == name)
        if len(dims_of(declared) or ()) < 2 or declared.type.tensor_type.elem_type in (
            TensorProto.UINT8,
            TensorProto.INT8,
        ):
            return False
        operators = {node.op_type for each in self._reached(name, keeps_values=False) for node in self._readers[each]}
        return any(operator == "Softmax" or operator.endswith("Attention") for operator in operators)
