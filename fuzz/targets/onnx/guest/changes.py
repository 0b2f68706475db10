"""What an optimiser did to a model, told from the two graphs alone, so that it serves for any tool."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, helper

from .editing.reduction import PLAIN
from .generating.builder import schema_of
from .generating.recipes import RECIPES
from .graphs import all_graphs, all_nodes, dims_of, opset_of, read_in, subgraphs
from .storage.weights import sample

Constants = dict[str, "tuple[Any, ...] | None"]

_LONGEST = 3
_MEASURES = ("Shape", "Size")
_SIDES = ("output", "input")
_KINDS = {"arithmetic": "Add|Sub|Mul|Div|Pow|And|Or", "reduction": "Reduce.*", "search": "ArgMax|ArgMin"}
"""A rule that covers several of these has one fault for them all."""


def _constants(model: ModelProto) -> Constants:
    """The values that depend on no input, each with its elements if they are stated."""
    found: Constants = {each.name: sample(each) for graph in all_graphs(model.graph) for each in graph.initializer}
    for node in all_nodes(model.graph):
        if node.op_type == "Constant":
            value = helper.get_attribute_value(node.attribute[0])
            found[node.output[0]] = sample(value) if node.attribute[0].name == "value" else tuple(np.ravel(value))
        elif not subgraphs(node) and all(name in found for name in node.input[:] if name):
            found |= dict.fromkeys(node.output)
    return found


def _content(node: NodeProto, constants: Constants, opset: int) -> tuple[Any, ...]:
    """Tools rename values and spell out defaults, and neither is a rule firing."""
    settings = [each for each in settings_of(node) if each not in _defaults(node.op_type, opset)]
    return node.op_type, tuple(settings), tuple(constants.get(name, "varies") for name in node.input[:] if name)


def _value(attribute: Any) -> str:
    return "" if attribute.type in (attribute.TENSOR, attribute.GRAPH) else repr(helper.get_attribute_value(attribute))


def settings_of(node: NodeProto) -> list[tuple[str, str]]:
    return sorted((each.name, _value(each)) for each in node.attribute[:])


@functools.cache
def _defaults(operator: str, opset: int) -> frozenset[tuple[str, str]]:
    attributes = schema.attributes if (schema := schema_of(operator, opset)) else {}
    return frozenset((name, _value(each.default_value)) for name, each in attributes.items() if each.default_value.type)


def _live(model: ModelProto, constants: Constants) -> list[tuple[NodeProto, tuple[Any, ...]]]:
    read, opset = set(read_in(model.graph)), opset_of(model)
    nodes = [node for node in all_nodes(model.graph) if not read.isdisjoint(node.output[:])]
    return [(node, _content(node, constants, opset)) for node in nodes if node.output[0] not in constants]


def _touched(before: ModelProto, constants: Constants, after: ModelProto) -> tuple[list[NodeProto], list[NodeProto]]:
    """The nodes that may have gone or changed, and all that depend on an input."""
    nodes, others = _live(before, constants), _live(after, _constants(after))
    gone = Counter(content for _, content in nodes) - Counter(content for _, content in others)
    kept = {(node.output[0], content) for node, content in others}
    touched = [node for node, content in nodes if gone[content] and (node.output[0], content) not in kept]
    return touched, [node for node, _ in nodes]


def contents(model: ModelProto) -> object:
    """Equal for models that differ only in their declarations, or in how they store tensors."""
    nodes = [node for body in (model.graph, *model.functions) for node in all_nodes(body)]
    wiring = [(node.op_type, list(node.input), list(node.output), settings_of(node)) for node in nodes]
    stated = [(each.name, sample(each)) for graph in all_graphs(model.graph) for each in graph.initializer]
    stated += [(node.output[0], sample(each.t)) for node in nodes for each in node.attribute if each.HasField("t")]
    return wiring, sorted(stated, key=lambda each: each[0])


def traits(before: ModelProto, after: ModelProto) -> set[str]:
    """What was rewritten, and in what company. Reduction leaves only those that a failure needs."""
    touched, _ = _touched(before, _constants(before), after)
    if not touched:  # Constants were folded, or only declarations changed.
        kept = {name for node in all_nodes(after.graph) for name in node.output}
        touched = [node for node in all_nodes(before.graph) if node.output[0] not in kept]
    readers, top = Counter(read_in(before.graph)), {node.output[0] for node in before.graph.node}
    made, read = ({name for node in touched for name in getattr(node, side)} for side in _SIDES)
    facts = {
        "a rewritten value has another reader": any(readers[name] > 1 for name in made & read),
        "a rewritten node is in a subgraph": any(node.output[0] not in top for node in touched),
        "a dimension is symbolic": any(
            isinstance(dim, str) for each in before.graph.input for dim in dims_of(each) or ()
        ),
    }
    found = {"has an output", *(fact for fact, holds in facts.items() if holds)}
    for node in (node for node in touched if node.op_type not in (PLAIN, "Constant")):
        kind = next((kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, node.op_type)), node.op_type)
        found |= {kind, *(f"{kind}.{each.name}" for each in node.attribute)}
    return found


def _teaching(model: ModelProto, constants: Constants) -> set[str]:
    """The values whose elements reach an output, and whose nodes have no twin and no operand that folding works out.

    Any other node goes or changes whatever its neighbours are, so it tells nothing of a rule.
    """
    nodes = all_nodes(model.graph)
    needed = {value.name for graph in all_graphs(model.graph) for value in graph.output}
    for node in (node for graph in reversed([*all_graphs(model.graph)]) for node in reversed(graph.node)):
        if node.op_type not in _MEASURES and not needed.isdisjoint(node.output[:]):
            needed.update(node.input[:])
    foldable = {name for name, value in constants.items() if value is None}
    for node in nodes:
        if node.op_type in _MEASURES or (node.input and foldable.issuperset(node.input[:1])):
            foldable.update(node.output)
    twins = Counter((node.op_type, *node.input[:1]) for node in nodes)
    alone = (node for node in nodes if twins[(node.op_type, *node.input[:1])] == 1 and not subgraphs(node))
    return {node.output[0] for node in alone if foldable.isdisjoint(node.input[:] + node.output[:])} & needed


def lessons(before: ModelProto, after: ModelProto) -> Iterator[str]:
    """The chains of operators that were rewritten together, as "TOPIC: A B". The topic is how the chain starts."""
    constants = _constants(before)
    teaching = _teaching(before, constants)
    changed, nodes = (
        [node for node in each if node.output[0] in teaching and node.op_type in RECIPES and node.op_type != "Identity"]
        for each in _touched(before, constants, after)
    )
    # Of two nodes of a kind that become one, either may be left looking as it did.
    made, read = ({(name, node.op_type) for node in changed for name in getattr(node, side)} for side in _SIDES)
    changed += [n for n in nodes if (n.output[0], n.op_type) in read or any((i, n.op_type) in made for i in n.input)]
    touched = {node.output[0]: node for node in changed}

    def chains(node: NodeProto, length: int) -> Iterator[list[str]]:
        earlier = [touched[name] for name in dict.fromkeys(node.input) if name in touched] if length > 1 else []
        for each in earlier:
            yield from ([*chain, node.op_type] for chain in chains(each, length - 1))
        if not earlier:
            yield [node.op_type]

    inner = {name for node in changed for name in node.input}
    for found in (chain for name, node in touched.items() if name not in inner for chain in chains(node, _LONGEST)):
        # Two of a kind are a pattern of their own, and what went beside them most likely had its own rule.
        chain = next(([one, other] for one, other in pairwise(found) if one == other), found)
        # Chance alone meets a single operator often enough, so those share a few topics.
        topic = chain[0] if len(chain) > 1 else RECIPES[chain[0]].family
        yield f"{topic}: {' '.join(chain)}"
