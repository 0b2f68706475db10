"""Smaller SDFGs to try in place of a failing one.

A cutout keeps some blocks or nodes. What they read from the rest becomes an input, and what the rest reads from
them an output. Nothing here promises a meaningful program: the host runs each one before it trusts it.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import dace
import networkx as nx
from dace.sdfg import nodes

from .. import releases

T = TypeVar("T")
Cut = Callable[[Any], Any]
"""Edits a copy of the SDFG and returns the new program."""


def size(sdfg: Any) -> list[int]:
    """Dataflow nodes, then blocks, edges and containers."""
    states, inner = releases.all_states(sdfg), releases.sdfgs(sdfg)
    return [
        sum(state.number_of_nodes() for state in states),
        sum(region.number_of_nodes() for region in releases.all_regions(sdfg)),
        sum(state.number_of_edges() for state in states),
        sum(len(each.arrays) + len(each.symbols) for each in inner),
    ]


def cuts(sdfg: Any) -> Iterator[Cut]:
    """Boldest first."""
    for number, region in enumerate(releases.all_regions(sdfg)):
        if not region.nodes():
            continue
        for kept in _windows([region.node_id(block) for block in _in_execution_order(region)]):
            if number > 0 or len(kept) < region.number_of_nodes():
                yield functools.partial(_cut_out_blocks, number, kept)
    for number, region in enumerate(releases.all_regions(sdfg)):
        for block in region.nodes():
            if region.out_degree(block) <= 1 < region.number_of_nodes():
                yield functools.partial(_bypass_block, number, region.node_id(block))
    for number, state in enumerate(releases.all_states(sdfg)):
        for dropped in _windows(range(len(_computations(state)))):
            yield functools.partial(_drop_computations, number, dropped)
    yield lambda unchanged: unchanged


def apply(cut: Cut, sdfg: Any) -> Any:
    smaller = cut(copy.deepcopy(sdfg))
    _drop_unused_containers(smaller)
    releases.refresh(smaller)
    smaller.validate()
    return smaller


def _windows(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """All, then overlapping halves, quarters and so on, down to every adjacent pair and every single item."""
    width = len(items)
    while width > 0:
        starts = {*range(0, len(items) - width, max(width // 2, 1)), len(items) - width}
        yield from (items[start : start + width] for start in sorted(starts))
        width = width - 1 if width <= 2 else (width + 1) // 2


def _in_execution_order(region: Any) -> list[Any]:
    return list(nx.dfs_postorder_nodes(region.nx, region.start_block))[::-1]


def _accessed(states: list[Any], *, written: bool) -> set[str]:
    degree = dace.SDFGState.in_degree if written else dace.SDFGState.out_degree
    return {node.data for state in states for node in state.data_nodes() if degree(state, node)}


def _expose(sdfg: Any, names: set[str]) -> None:
    for name in sorted(names):
        desc = sdfg.arrays[name]
        if not desc.transient or isinstance(desc, dace.data.View):
            continue
        # A scalar argument is passed by value, so it could not be an output.
        sdfg.arrays[name] = dace.data.Array(desc.dtype, [1]) if isinstance(desc, dace.data.Scalar) else desc
        sdfg.arrays[name].transient = False


def _cut_out_blocks(number: int, kept: Sequence[int], sdfg: Any) -> Any:
    region = releases.all_regions(sdfg)[number]
    owner = region if isinstance(region, dace.SDFG) else region.sdfg
    blocks = [region.node(index) for index in kept]
    edges = [edge for edge in region.edges() if edge.src in blocks and edge.dst in blocks]
    all_states = releases.states(owner)

    cutout = dace.SDFG(sdfg.name)
    for name, desc in owner.arrays.items():
        cutout.add_datadesc(name, desc)
    for name, (desc, value) in owner.constants_prop.items():
        cutout.add_constant(name, value, desc)
    for block in blocks:
        cutout.add_node(block, is_start_block=block is blocks[0])
    for edge in edges:
        cutout.add_edge(edge.src, edge.dst, edge.data)
    inside = releases.states(cutout)
    for state in inside:
        state.sdfg = cutout
    for node in releases.nested_nodes(cutout):
        node.sdfg.parent_sdfg = cutout
    for name in sorted({*owner.symbols, *map(str, cutout.free_symbols)} - {*cutout.symbols, *cutout.arrays}):
        cutout.add_symbol(name, owner.symbols.get(name, dace.int64))

    outside = [state for state in all_states if state not in inside]
    incoming = _accessed(outside, written=True) & _accessed(inside, written=False)
    _expose(cutout, incoming | _accessed(inside, written=True) & _accessed(outside, written=False))
    return cutout


def _bypass_block(number: int, index: int, sdfg: Any) -> Any:
    region = releases.all_regions(sdfg)[number]
    block, start = region.node(index), region.start_block
    for leaving in region.out_edges(block):
        for entering in region.in_edges(block):
            entering.data.assignments.update(leaving.data.assignments)
            region.add_edge(entering.src, leaving.dst, entering.data)
        start = leaving.dst if block is start else start
    written = _accessed([block], written=True) if block in releases.states(sdfg) else set()
    region.remove_node(block)
    region.start_block = region.node_id(start)
    _expose(sdfg, written & _accessed(releases.states(sdfg), written=False))
    return sdfg


def _computations(state: Any) -> list[Any]:
    """The outermost code nodes, map entries and copies (as edges) of a state."""
    outermost = [node for node in state.nodes() if state.entry_node(node) is None]
    copies = [edge for edge in state.edges() if edge.src in outermost and _is_copy(edge)]
    return [node for node in outermost if isinstance(node, (nodes.CodeNode, nodes.EntryNode))] + copies


def _is_copy(edge: Any) -> bool:
    return isinstance(edge.src, nodes.AccessNode) and isinstance(edge.dst, nodes.AccessNode)


def _drop_computations(number: int, dropped: Sequence[int], sdfg: Any) -> Any:
    state = releases.all_states(sdfg)[number]
    computations = _computations(state)
    degrees = {node: (state.in_degree(node), state.out_degree(node)) for node in state.data_nodes()}
    doomed = [computations[index] for index in dropped]
    scopes = [state.scope_subgraph(node).nodes() for node in doomed if isinstance(node, nodes.EntryNode)]
    for edge in (each for each in doomed if not isinstance(each, nodes.Node)):
        state.remove_edge(edge)
    state.remove_nodes_from([node for node in doomed if isinstance(node, nodes.CodeNode)])
    state.remove_nodes_from([node for scope in scopes for node in scope])
    lost_writer = {node.data for node in state.data_nodes() if state.in_degree(node) < degrees[node][0]}
    lost_reader = {node.data for node in state.data_nodes() if state.out_degree(node) < degrees[node][1]}
    state.remove_nodes_from([node for node in state.data_nodes() if state.degree(node) == 0])
    if state.parent is sdfg:
        remaining = releases.states(sdfg)
        read, written = _accessed(remaining, written=False), _accessed(remaining, written=True)
        _expose(sdfg, (lost_writer & read) | (lost_reader & written - read))
    return sdfg


def _drop_unused_containers(sdfg: Any) -> None:
    for inner in releases.sdfgs(sdfg):
        used = {node.data for state in releases.states(inner) for node in state.data_nodes()}
        used |= releases.named_in_control_flow(inner)
        for name, desc in list(inner.arrays.items()):
            if name not in used and (desc.transient or inner is sdfg):
                del inner.arrays[name]
    sdfg.arg_names = [name for name in sdfg.arg_names if name in sdfg.arrays]
