"""Smaller models to try in place of a failing one, boldest first. Many are invalid; the campaign tries each."""

from __future__ import annotations

import contextlib
import functools
from collections import Counter
from collections.abc import Callable, Iterator

import onnx
import onnx.inliner
from onnx import GraphProto, ModelProto, NodeProto, helper, numpy_helper

from ..generating.builder import FLOAT, Term
from ..graphs import all_graphs, all_nodes, all_tensors, copied, dims_of, fed_inputs, keep_only, rename_reads, subgraphs
from ..storage import forms, provenance, weights
from .consistency import FEW_NODES, concrete, operands_of, part_of, settle, unread

Terms = dict[str, Term]
Edit = Callable[[ModelProto], object]
Maker = Callable[[], "ModelProto | None"]

_ONE_OPERAND = ("BatchNormalization", "Clip", "Conv", "ConvTranspose", "Expand", "Gather", "Pad", "Reshape", "Slice")
"""The other inputs of these only say how, and cannot stand for the result."""
PLAIN = "Neg"
"""What stands in for any operator that a failure does not depend on, so that one cause has one form."""


def size(model: ModelProto) -> tuple[int, ...]:
    nodes, graph = [node for body in (model.graph, *model.functions) for node in all_nodes(body)], model.graph
    symbolic = sum(isinstance(dim, str) for value in graph.input for dim in dims_of(value) or ())
    extras = len(graph.value_info) + len(model.metadata_props) + symbolic + len(graph.input) - len(fed_inputs(model))
    details = sum(len(node.attribute) + len(node.input) + (1 if node.name else 0) for node in nodes)
    odd = sum(value.type.tensor_type.elem_type != FLOAT for value in graph.input)
    extras += _names_used_twice(graph) + int(weights.needs_file(model))
    is_readable = len(nodes) <= FEW_NODES and forms.exact_text(model) is not None
    operators = sum(node.op_type != PLAIN for node in nodes)
    return len(nodes), len(graph.output), operators, details + extras + odd, 0 if is_readable else 1


def _defined(graph: GraphProto) -> set[str]:
    stated = (value.name for value in (*graph.input, *graph.initializer))
    return {*stated, *(name for node in graph.node for name in node.output if name)}


def _names_used_twice(graph: GraphProto) -> int:
    names = [name for each in all_graphs(graph) for name in _defined(each)]
    return len(names) - len(set(names))


def _shadows(graph: GraphProto) -> bool:
    own, inner = _defined(graph), [each for node in graph.node for each in subgraphs(node)]
    return any(_shadows(each) or any(own & _defined(deep) for deep in all_graphs(each)) for each in inner)


def smaller(model: ModelProto) -> Iterator[Maker]:
    """Most are never tried, so each is a function that makes one, or None."""
    operands, is_small = operands_of(model), len(model.graph.node) <= FEW_NODES
    renamed = functools.partial(_with_short_names, model)
    makers: list[Maker] = [renamed] if _names_used_twice(model.graph) else []
    makers += _parts(model, operands)
    if is_small:
        makers += [functools.partial(_edited, model, edit) for edit in _edits(model, operands)]
        makers += [renamed, lambda: forms.parsed(forms.as_text(model))]
    return (functools.partial(_checked, model, make) for make in makers)


def _edited(model: ModelProto, edit: Edit) -> ModelProto:
    edit(edited := copied(model))
    return settle(edited, unread(model))


def _checked(model: ModelProto, make: Maker) -> ModelProto | None:
    """The checker lets some names hide an outer one, but no edit may bring that about: few tools allow for it."""
    with contextlib.suppress(Exception):
        if (made := make()) and (_shadows(model.graph) or not _shadows(made.graph)):
            onnx.shape_inference.infer_shapes(made, check_type=True, strict_mode=True)
            return made
    return None


def _parts(model: ModelProto, operands: Terms) -> Iterator[Maker]:
    count = len(model.graph.node)
    yield lambda: settle(copied(model))
    yield lambda: settle(concrete(model), unread(model))
    lengths = [count // 2] if count > 7 else []
    if count > FEW_NODES:
        lengths = [min(count // 8, FEW_NODES), count // 8, count // 2, count * 3 // 4, count * 7 // 8]
    for number, length in enumerate(lengths):
        # Many faults sit at one end of a network, and one small part there saves a dozen runs of large ones.
        between = range(0, count - length, length // 2) if number or count <= FEW_NODES else [0]
        for first in dict.fromkeys([*between, count - length]):
            yield functools.partial(part_of, model, range(first, first + length), operands)


def _edits(model: ModelProto, operands: Terms) -> Iterator[Edit]:
    graph, bind = model.graph, functools.partial
    outputs, nodes = [value.name for value in graph.output], all_nodes(model.graph)
    alone = [{name} for name in outputs] if len(outputs) > 2 else []
    most_elements = weights.MOST_PRIVATE_ELEMENTS if provenance.is_private(model) else weights.MOST_ELEMENTS
    for kept in [*alone, *({*outputs} - {name} for name in outputs)]:
        if kept:
            yield bind(lambda kept, m: keep_only(m.graph.output, kept), kept)
    yield _undecorate
    for name in unread(model):
        yield bind(lambda name, m: _remove(*_find(m, name)), name)
    for node in reversed(nodes):
        name, known = node.output[0], operands.get(node.output[0])
        sources = [each for each in dict.fromkeys(node.input) if each in operands]
        if known is not None:
            yield bind(_make_input, known)
            if known.data is not None and known.size <= most_elements:
                yield bind(_make_constant, known)
        for source in sources[: 1 if node.op_type in _ONE_OPERAND else None]:
            if known is None or name in outputs or operands[source].type == known.type or node.op_type == "Cast":
                yield bind(_bypass, name, operands[source])
        if any(each.name == node.op_type for each in model.functions):
            yield lambda m: m.CopyFrom(onnx.inliner.inline_local_functions(m))
        if node.op_type == "Constant":
            yield bind(_lift_constant, name)
        for at, _ in enumerate(subgraphs(node)):
            yield bind(_inline, name, at, operands)
    yield from _simplifications(model, operands)


def _simplifications(model: ModelProto, operands: Terms) -> Iterator[Edit]:
    """These leave as many nodes."""
    bind, outer = functools.partial, [value.name for value in fed_inputs(model) if value.name in operands]
    yield provenance.forget_other_metadata
    if provenance.has(model, provenance.WEIGHTS):
        yield weights.make_up_weights
    for key in (provenance.INPUTS, provenance.UNCHECKED, provenance.FROM_FILE):
        if provenance.has(model, key):
            yield bind(lambda key, m: provenance.forget(m, key), key)
    yield lambda m: m.graph.ClearField("value_info")
    yield lambda m: keep_only(m.graph.input, {value.name for value in fed_inputs(m)})
    yield _as_floats
    for node in all_nodes(model.graph):
        name = node.output[0]
        sources = [each for each in node.input if each in operands] + (outer[:1] if subgraphs(node) else [])
        for source in (
            list(dict.fromkeys(sources))[: 1 if node.op_type in _ONE_OPERAND else 2] if node.op_type != PLAIN else ()
        ):
            yield bind(lambda name, source, m: _become(_find(m, name)[1], PLAIN, source), name, source)
        for at in range(len(node.attribute)):
            yield bind(lambda name, at, m: _find(m, name)[1].attribute.pop(at), name, at)
        is_variadic = node.op_type in ("Concat", "Max", "Min", "Sum", "Mean", "SequenceConstruct")
        for at in range(len(node.input))[0 if is_variadic else -1 :] if len(node.input) > 1 and not node.domain else ():
            yield bind(lambda name, at, m: _find(m, name)[1].input.pop(at), name, at)


def _find(model: ModelProto, name: str) -> tuple[GraphProto, NodeProto]:
    return next((graph, node) for graph in all_graphs(model.graph) for node in graph.node if node.output[0] == name)


def _remove(graph: GraphProto, node: NodeProto) -> int:
    del graph.node[position := list(graph.node).index(node)]
    return position


def _become(node: NodeProto, operator: str, source: str) -> None:
    node.CopyFrom(helper.make_node(operator, [source], node.output[:1], node.name))


def _undecorate(model: ModelProto) -> None:
    for node in all_nodes(model.graph):
        node.ClearField("name")
        node.ClearField("metadata_props")
    for field in ("producer_name", "producer_version", "domain", "model_version", "doc_string"):
        model.ClearField(field)


def _make_input(known: Term, model: ModelProto) -> None:
    _remove(*_find(model, known.name))
    model.graph.input.append(known.declared())
    keep_only(model.graph.output, {value.name for value in model.graph.output} - {known.name})


def _make_constant(known: Term, model: ModelProto) -> None:
    _remove(*_find(model, known.name))
    model.graph.initializer.append(numpy_helper.from_array(known.data, known.name))


def _lift_constant(name: str, model: ModelProto) -> None:
    graph, node = _find(model, name)
    value = helper.get_attribute_value(node.attribute[0])
    kind = FLOAT if "float" in node.attribute[0].name else onnx.TensorProto.INT64
    shape, values = ([len(value)], value) if isinstance(value, list) else ([], [value])
    graph.initializer.append(
        value if node.attribute[0].name == "value" else helper.make_tensor(name, kind, shape, values)
    )
    graph.initializer[-1].name = name
    _remove(graph, node)


def _bypass(name: str, source: Term, model: ModelProto) -> None:
    graph, node = _find(model, name)
    _remove(graph, node)
    rename_reads(graph, name, source.name)
    if source.name in (value.name for value in graph.output):
        keep_only(graph.output, {value.name for value in graph.output} - {name})
    for value in graph.output:
        if value.name == name:
            value.CopyFrom(source.declared())


def _inline(name: str, which: int, operands: Terms, model: ModelProto) -> None:
    """Puts one turn of a subgraph in place of its node. What the subgraph was given becomes an input of the model."""
    graph, node = _find(model, name)
    inner, outputs = copied(subgraphs(node)[which]), list(node.output)
    results = [value.name for value in inner.output][node.op_type == "Loop" :]
    model.graph.input.extend(operands[value.name].declared() for value in inner.input)
    graph.initializer.extend(inner.initializer)
    added = [*inner.node, *(helper.make_node("Identity", [a], [b]) for a, b in zip(results, outputs, strict=True))]
    position = _remove(graph, node)
    for each in reversed(added):
        graph.node.insert(position, each)


def _as_floats(model: ModelProto) -> None:
    odd = next(each for value in fed_inputs(model) if (each := value.type.tensor_type.elem_type) != FLOAT)
    for value in (value for graph in all_graphs(model.graph) for value in (*graph.input, *graph.output)):
        if value.type.tensor_type.elem_type == odd:
            value.type.tensor_type.elem_type = FLOAT
    for tensor in all_tensors(model):
        if tensor.data_type == odd != onnx.TensorProto.INT64:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype("float32"), tensor.name))


def _with_short_names(model: ModelProto) -> ModelProto:
    """They are distinct too, where sibling subgraphs shared some."""
    short, counts = copied(model), Counter[str]()

    def rename(graph: GraphProto, outer: dict[str, str]) -> None:
        stems = {name: "t" for node in graph.node for name in node.output if name}
        stems |= {value.name: "y" for value in graph.output if value.name in stems}
        stems |= {value.name: "x" for value in graph.input} | {tensor.name: "c" for tensor in graph.initializer}
        graph.name, names = "g", dict(outer)
        for name, stem in stems.items():
            names[name] = f"{stem}{counts[stem]}"
            counts[stem] += 1
        for value in (*graph.input, *graph.output, *graph.initializer, *graph.value_info):
            value.name = names.get(value.name, value.name)
        for node in graph.node:
            for side in (node.input, node.output):
                side[:] = [names.get(name, name) for name in side]
            for inner in subgraphs(node):
                rename(inner, names)

    rename(short.graph, {})
    return short
