"""Makes a small valid model from a random source."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random

import onnx
from onnx import ModelProto, helper

from ..graphs import FLOATS, all_graphs, all_nodes, dims_of, inferred, keep_only, prune, read_in, reads, subgraphs
from ..storage.corpus import checker_error
from ..storage.forms import store_as_raw_data
from . import arithmetic, layers, layout  # noqa: F401  They fill the table of recipes.
from .builder import Draft, Term
from .growth import add_reader, add_twin, grow, random_chain, random_operator, sequel, sibling_operator
from .recipes import RECIPES

OPSETS = (9, 11, 11, 12, 13, 13, 13, 14, 15, 16, 17, 17, 18, 18, 18, 18, 19, 20, 21, 21, 22, 23)
_CHAINS = (1, 2, 3, 3, 4, 5)
_MOST_NODES = 32
"""Beside constants. A larger model meets more patterns, but one defect in it then hides the next."""
_LOCAL = "local"


def generate(rng: Random, lessons: Sequence[list[str]] = ()) -> ModelProto:
    lessons = [chain for chain in lessons if all(name in RECIPES for name in chain)]
    while True:
        b = Draft(rng, min(rng.choice(OPSETS), onnx.defs.onnx_opset_version()), lessons)
        for _ in range(b.pick(*_CHAINS)):
            _add_chain(b)
        if 0 < sum(node.op_type != "Constant" for node in b.bodies[0].nodes) <= _MOST_NODES:
            try:
                return _finished(b)
            except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
                continue


def _varied(b: Draft, lesson: Sequence[str]) -> list[str]:
    """A rule that has fired has neighbours: one for a kindred operator, a longer pattern, or one that overlaps it."""
    chain, at = list(lesson), b.rng.randrange(len(lesson))
    edit = b.pick("none", "none", "none", "kin", "kin", "extend", "extend", "insert", "reverse")
    if edit == "kin":
        chain[at] = sibling_operator(b, chain[at])
    elif edit == "extend":
        chain += sequel(b, chain[-1]) or [random_operator(b, chain[-1])]
    elif edit == "insert":
        chain.insert(at, random_operator(b, chain[0]))
    return chain[::-1] if edit == "reverse" else chain


def _add_chain(b: Draft) -> None:
    is_learnt = b.lessons and b.chance(0.55)
    chain = _varied(b, b.rng.choice(b.lessons)) if is_learnt else random_chain(b, b.pick(2, 3, 3, 4, 5))
    body = b.bodies[0]
    known = len(body.values)
    if grow(b, chain) is None:
        return
    made = body.values[known:]
    inner = [
        each for each in made[-len(chain) - 2 : -1] if each not in body.inputs and each.type == made[-1].type
    ] or made
    for _ in range(b.pick(0, 0, 1, 1, 1, 2, 3) if made else 0):
        if b.chance(0.75):
            add_reader(b, b.rng.choice(inner), chain)
        else:
            with b.attempt():
                add_twin(b)


def _outputs(b: Draft) -> list[Term]:
    body = b.bodies[0]
    read = {name for node in body.nodes for name in reads(node)}
    made = [each for each in body.values if each not in body.inputs]
    inner = b.pick(0, 0, 0.15, 0.4)
    outputs = [each for each in made if b.chance(inner if each.name in read else 0.96)] or made[-1:]
    if b.chance(0.07):
        outputs += [
            each for each in b.rng.sample([*body.inputs[:1], *body.constants] or made, 1) if each not in outputs
        ]
    return b.rng.sample(outputs, len(outputs)) if b.chance(0.3) else outputs


def _finished(b: Draft) -> ModelProto:
    body, outputs = b.bodies[0], _outputs(b)
    ends = ([each.declared() for each in values] for values in (body.inputs, outputs))
    version = max(helper.find_min_ir_version_for(b.opset_imports), b.pick(4, 8, 8, 10))
    model = ModelProto(ir_version=version, opset_import=b.opset_imports)
    graph = model.graph
    graph.CopyFrom(helper.make_graph(body.nodes, "g", *ends, body.initializers))
    prune(graph, [each.name for each in body.values] if b.chance(0.3) else ())
    keep_only(graph.input, set(read_in(graph)))
    is_symbolic = b.chance(0.3)
    if is_symbolic:
        _make_symbolic(b, model)
    if b.opset <= 9 and b.chance(0.3):
        model.ir_version = version = 3  # There, each initialiser must be an input too.
    if version < 4 or b.chance(0.08):
        weights = [each for each in graph.initializer if version < 4 or (each.data_type in FLOATS and b.chance(0.7))]
        graph.input.extend(helper.make_tensor_value_info(each.name, each.data_type, each.dims) for each in weights)
    _declare(b, model, is_symbolic)
    if b.chance(0.5):
        for number, node in enumerate(all_nodes(graph)):
            node.name = f"{node.op_type}_{number}"
    if b.chance(0.35):
        store_as_raw_data(model)
    if version >= 8 and b.chance(0.04):
        _outline(b, model)
    if error := checker_error(model):
        raise error
    return model


def _make_symbolic(b: Draft, model: ModelProto) -> None:
    """The names tell `usual_size` at which sizes the model is sure to run."""
    letters, share = b.pick("N", "N", "NMK"), b.pick(0, 0.2, 0.6)
    for inner in list(all_graphs(model.graph))[1:]:
        for dim in (dim for value in (*inner.input, *inner.output) for dim in value.type.tensor_type.shape.dim):
            dim.Clear()
    for value in model.graph.input:
        for axis, dim in enumerate(value.type.tensor_type.shape.dim):
            if 0 < dim.dim_value < 10 and b.chance(share if axis else 0.8):
                if dim.dim_value == 2 and b.chance(0.25):
                    dim.ClearField("dim_value")
                else:
                    dim.dim_param = f"{b.rng.choice(letters)}{dim.dim_value}"


def _declare(b: Draft, model: ModelProto, is_symbolic: bool) -> None:
    graph = model.graph
    types = inferred(model) if is_symbolic or b.chance(0.3) else {}
    for value in graph.output if is_symbolic else ():
        if dims_of(types[value.name]) is not None:
            value.CopyFrom(types[value.name])
        else:
            for dim in value.type.tensor_type.shape.dim:
                dim.Clear()
    if types and b.chance(0.6):
        outputs = {value.name for value in graph.output}
        names = [name for node in graph.node for name in node.output if name in types and name not in outputs]
        graph.value_info.extend(types[name] for name in names if dims_of(types[name]) is not None)


def _outline(b: Draft, model: ModelProto) -> None:
    """Moves one node into a function of the model's own."""
    node = b.rng.choice(model.graph.node or [None])
    if node is None or subgraphs(node) or "" in node.input:
        return
    inner = helper.make_node(node.op_type, [f"a{at}" for at in range(len(node.input))], node.output)
    inner.attribute.extend(node.attribute)
    model.functions.append(
        helper.make_function(_LOCAL, "Layer", inner.input, inner.output, [inner], model.opset_import)
    )
    model.opset_import.append(helper.make_opsetid(_LOCAL, 1))
    node.op_type, node.domain = "Layer", _LOCAL
    del node.attribute[:]
