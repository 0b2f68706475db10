"""A DaCe SDFG in another presentation, and the accessors through which DaCe reads its order.

Nothing here imports DaCe before it is given an SDFG.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from anyorder_guest import Arranger, View, real_id

_LIBRARY = (
    "dace.sdfg.graph",
    "dace.sdfg.state",
    "dace.sdfg.sdfg",
    "dace.sdfg.scope",
    "dace.transformation.pass_pipeline",
    "networkx",
)
"""The graph's own methods and the pass manager only hand an order on."""


def present(sdfg: Any, arrange: Arranger, connectors: bool = True) -> None:
    """Reorders containers, symbols, states, nodes and edges in place, in nested SDFGs too.

    A shuffle goes by labels, and the seeds in reproducers of format 1 are for edges labelled without `connectors`.
    """
    label = _edge_label if connectors else lambda edge: f"{_node_label(edge.src)} {_node_label(edge.dst)}"
    for graph in list(graphs_in(sdfg)):
        for kind, table in ("containers", "arrays"), ("symbols", "symbols"):
            entries = getattr(graph, table) if is_a(graph, "SDFG") else {}
            for name in arrange(kind, dict.keys(entries), where=graph.label):
                entries[name] = entries.pop(name)
        _rebuild(graph, arrange, label)
    sdfg.reset_cfg_list()


def is_a(thing: Any, name: str) -> bool:
    """`isinstance` for a class that this release may lack."""
    return any(base.__name__ == name for base in type(thing).__mro__)


def graphs_in(graph: Any) -> Iterator[Any]:
    """States and state machines, in the order written."""
    inner = [graph.sdfg] if is_a(graph, "NestedSDFG") else []
    if is_a(graph, "ConditionalBlock"):
        inner = [branch for _, branch in graph.branches]
    elif is_a(graph, "OrderedDiGraph") and (inner := graph.nodes()):
        yield graph
    for each in inner:
        yield from graphs_in(each)


def _node_label(node: Any) -> str:
    return f"{type(node).__name__} {node.label}"


def _edge_label(edge: Any) -> str:
    ends = ((edge.src, getattr(edge, "src_conn", None)), (edge.dst, getattr(edge, "dst_conn", None)))
    return " -> ".join(f"{node.label}.{connector}" if connector else node.label for node, connector in ends)


def _rebuild(graph: Any, arrange: Arranger, edge_label: Callable[[Any], str]) -> None:
    is_state = is_a(graph, "SDFGState")
    start = None if is_state else graph.start_block
    nodes = arrange("nodes" if is_state else "states", graph.nodes(), where=graph.label, label=_node_label)
    edges = arrange("edges", graph.edges(), where=graph.label, label=edge_label)
    for edge in edges:
        graph.remove_edge(edge)
    for node in nodes:
        graph.remove_node(node)
    for node in nodes:
        graph.add_node(node) if is_state else graph.add_node(node, is_start_block=node is start)
    former = {}
    for edge in edges:
        ends = (edge.src, edge.src_conn, edge.dst, edge.dst_conn) if is_state else (edge.src, edge.dst)
        added = graph.add_edge(*ends, edge.data)
        vars(edge).update(vars(added))
        former[real_id(added)] = edge
    # Adding makes a new edge object, but the caller may hold the old one.
    for table in (graph._edges, *(side for sides in graph._nodes.values() for side in sides)):
        entries = [(former.get(real_id(key), key), former[real_id(edge)]) for key, edge in table.items()]
        table.clear()
        table.update(entries)


def _identity(item: Any) -> Any:
    """An edge is made anew when it is added, but keeps its memlet or its condition."""
    return item if isinstance(item, str) else real_id(item.data if hasattr(item, "dst") else item)


def _label(item: Any) -> str:
    """Code generation, and some passes, work on a deep copy."""
    if hasattr(getattr(item, "dst", None), "label"):
        return _edge_label(item)
    return _node_label(item) if hasattr(item, "label") else str(item)


def _viewed_networkx(graph: Any) -> Any:
    """DaCe keeps a networkx twin of each graph, which would go round the accessors."""
    nodes, edges = graph.nodes(), graph.edges()
    if nodes == list(graph._nodes) and edges == list(graph._edges.values()):
        return graph._nx
    twin = type(graph._nx)()
    twin.add_nodes_from(nodes)
    for edge in edges:
        ends = (edge.src, edge.dst, edge.key) if twin.is_multigraph() else (edge.src, edge.dst)
        twin.add_edge(*ends, **graph._nx.edges[ends])
    return twin


def viewing(view: View) -> AbstractContextManager[None]:
    graph = sys.modules["dace.sdfg.graph"].OrderedDiGraph
    containers = getattr(sys.modules["dace.sdfg.sdfg"], "NestedDict", None)
    accessors = [(graph, name) for name in ("nodes", "edges", "in_edges", "out_edges")]
    accessors += [(containers, name) for name in ("__iter__", "keys", "values", "items") if containers]
    return view.through(accessors, (_identity, _label), _LIBRARY, [(graph, "nx", property(_viewed_networkx))])
