"""The symbols and containers that parts of a program mention."""

from __future__ import annotations

from collections.abc import Iterable

from anyorder.ir import Access, Graph, MapEntry, Nested, Node, Tasklet


def symbols_in(nodes: Iterable[Node]) -> set[str]:
    """The symbols and map parameters that nodes, their edges and their containers' layouts read."""
    names: set[str] = set()
    for node in nodes:
        names.update(_read_by(node))
        for edge in node.state.all_edges(node):
            names.update(edge.memlet.names)
    return names


def _read_by(node: Node) -> Iterable[str]:
    if isinstance(node, Access):
        return node.state.graph.containers[node.data].names
    if isinstance(node, Tasklet):
        return node.free_names
    if isinstance(node, Nested):
        return [name for value in node.symbol_mapping.values() for name in value.names]
    return node.ranges.names if isinstance(node, MapEntry) else ()


def parameters_in(nodes: Iterable[Node]) -> set[str]:
    return {param for node in nodes if isinstance(node, MapEntry) for param in node.params}


def read_by_transitions(graph: Graph) -> set[str]:
    return {name for transition in graph.transitions() for name in transition.names}
