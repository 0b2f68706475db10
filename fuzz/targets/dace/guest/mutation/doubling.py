"""The edit that adds a second of everything at once: the whole computation again, on containers of its own."""

from __future__ import annotations

import copy
from typing import Any

import dace
from dace import nodes

from .. import releases
from .wiring import require

_SUFFIX = "_again"
_MOST_NODES = 120
"""Past this, checking the double costs as much as several other near misses."""
_SHARED = (nodes.MapEntry, nodes.MapExit, nodes.NestedSDFG)


def double(top: Any) -> None:
    """The copy runs in the same states, maps and nested SDFGs, so each of those has twice as much to order.

    It shares no data with the original, and conditions go on reading the original, so it adds no hazard.
    """
    everything = [node for node, _ in top.all_nodes_recursive()]
    require(len(everything) <= _MOST_NODES and not any(getattr(node, "side_effects", False) for node in everything))
    sdfgs = releases.sdfgs(top)
    require(not any(name.endswith(_SUFFIX) for sdfg in sdfgs for name in (*sdfg.arrays, *sdfg.symbols)))
    for state in releases.all_states(top):
        _double_dataflow(state)
    for sdfg in sdfgs:
        for name, desc in list(sdfg.arrays.items()):
            sdfg.add_datadesc(_twin(name), copy.deepcopy(desc))
        for transition in releases.transitions(sdfg):
            if not transition.read_symbols() & transition.assignments.keys():
                twins = {_twin(name): value for name, value in transition.assignments.items()}
                transition.assignments = {**transition.assignments, **twins}


def _twin(name: str) -> str:
    return name.lstrip("_") + _SUFFIX  # DaCe gives names that start with `__return` a meaning.


def _double_dataflow(state: Any) -> None:
    edges = list(state.edges())
    copies = {node: copy.deepcopy(node) for node in state.nodes() if not isinstance(node, _SHARED)}
    for node in copies.values():
        if isinstance(node, nodes.AccessNode):
            node.data = _twin(node.data)
        else:
            node.label += _SUFFIX
    for edge in edges:
        is_bound = isinstance(edge.dst, nodes.MapEntry) and not (edge.dst_conn or "IN_").startswith("IN_")
        if is_bound or (edge.data.is_empty() and not copies.keys() & {edge.src, edge.dst}):
            continue
        moved = copy.deepcopy(edge.data) if edge.data.data else dace.Memlet()
        moved.data = moved.data and _twin(moved.data)
        source = _end(edge.src, edge.src_conn, edge.src.out_connectors, copies)
        state.add_edge(*source, *_end(edge.dst, edge.dst_conn, edge.dst.in_connectors, copies), moved)


def _end(node: Any, connector: str | None, declared: dict[str, Any], copies: dict[Any, Any]) -> tuple[Any, str | None]:
    """Where the copy of an edge ends: at the copy of a node, or at a new connector of a shared one."""
    if node in copies or connector is None:
        return copies.get(node, node), connector
    declared[_twin(connector)] = declared[connector]
    return node, _twin(connector)
