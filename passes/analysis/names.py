"""The symbols and containers that parts of a program mention."""

from __future__ import annotations

from collections.abc import Iterable

from anyorder.ir import Graph, MapEntry, Node
from anyorder.ir.symbols import node_names


def symbols_in(nodes: Iterable[Node]) -> set[str]:
    """The symbols and map parameters that nodes, their edges and their containers' layouts read."""
    names: set[str] = set()
    for node in nodes:
        names.update(node_names(node))
        for edge in node.state.all_edges(node):
            names.update(edge.memlet.names)
    return names


def parameters_in(nodes: Iterable[Node]) -> set[str]:
    return {param for node in nodes if isinstance(node, MapEntry) for param in node.params}


def read_by_transitions(graph: Graph) -> set[str]:
    return {name for transition in graph.transitions() for name in transition.names}
