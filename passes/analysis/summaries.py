"""What the edges round a map or a nested graph should say."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from anyorder.ir import Edge, Graph, MapExit, Memlet, Nested
from anyorder.ir.nodes import data_edges
from anyorder.ir.symbols import assigned_symbols
from anyorder.passes.analysis.footprint import footprint, is_filled
from anyorder.passes.analysis.placement import Placement
from anyorder.passes.analysis.touches import bound_view, is_summary


def inner_wcr(edge: Edge) -> str | None:
    """The WCR of a write that an edge stands for, through maps, nested graphs and views."""
    return min((each.memlet.wcr for each in writes_behind(edge) if each.memlet.wcr), default=None)


def writes_behind(edge: Edge) -> Iterator[Edge]:
    state, view = edge.src.state, bound_view(edge)
    if isinstance(edge.src, Nested):
        inner = _edges_of_argument(edge.src.graph, edge.src_conn, writes=True)
    elif view is not None:
        inner = state.in_edges(view) if view is edge.src else []
    else:
        inner = state.inner_edges(edge) if isinstance(edge.src, MapExit) else []
    for each in inner:
        yield each
        yield from writes_behind(each)


def _edges_of_argument(graph: Graph, name: str | None, writes: bool) -> list[Edge]:
    sides = (node.state.in_edges(node) if writes else node.state.out_edges(node) for node in graph.accesses(name or ""))
    return [edge for side in sides for edge in data_edges(side)]


def extent_summary(edge: Edge) -> Memlet:
    """The edge's memlet with its subset, volume and `dynamic` worked out anew."""
    return _across_map(edge) if is_summary(edge) else _across_call(edge)


def _across_map(edge: Edge) -> Memlet:
    writes = isinstance(edge.src, MapExit)
    found = footprint(edge, writes)
    # On a write, leaving the volume out promises that every element is written.
    is_implied = found.volume == found.subset.size and (found.complete or found.dynamic or not writes)
    return replace(edge.memlet, subset=found.subset, dynamic=found.dynamic, volume=None if is_implied else found.volume)


def _across_call(edge: Edge) -> Memlet:
    """The subset stays, because its first element is where the argument starts."""
    stated = edge.memlet
    if isinstance(edge.src, Nested):
        return replace(stated, dynamic=False, volume=None) if _fills_argument(edge.src, edge) else stated
    assert isinstance(edge.dst, Nested)
    reads = _edges_of_argument(edge.dst.graph, edge.dst_conn, writes=False)
    return replace(stated, dynamic=stated.dynamic or any(read.memlet.dynamic for read in reads))


def _fills_argument(call: Nested, edge: Edge) -> bool:
    """Whether a state that always runs overwrites an argument, and that is all of its edge's subset."""
    graph = call.graph
    declared = graph.containers[edge.src_conn or ""]
    argument = declared.substitute(call.symbol_mapping)
    placement = Placement.of(argument.whole, edge.memlet.subset)
    if placement is None or not placement.keeps_strides(argument, call.state.graph.containers[edge.memlet.data]):
        return False
    if not assigned_symbols(graph).keys().isdisjoint(declared.names):
        return False
    state, seen = graph.start, set()
    while state not in seen:
        seen.add(state)
        if any(state.scope_of(node) is None and is_filled(node) for node in state.accesses(declared.name)):
            return True
        exits = graph.out_edges(state)
        if len(exits) == 1 and exits[0].is_unconditional:
            state = exits[0].dst
    return False
