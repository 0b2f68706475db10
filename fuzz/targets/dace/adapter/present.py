"""The same SDFG, with its nodes, edges, states and containers in another order."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from . import releases

T = TypeVar("T")


def present(sdfg: Any, seed: int) -> None:
    """Reorders in place. Seed 0 leaves the SDFG as it is."""
    if seed == 0:
        return
    for inner in list(releases.sdfgs(sdfg)):
        for table in (inner.arrays, inner.symbols):
            for name in _shuffled(list(table), seed, str):
                table[name] = table.pop(name)
        for state in releases.states(inner):
            _reorder_state(state, seed)
        for region in list(releases.regions(inner)):
            _reorder_region(region, seed)
    releases.refresh(sdfg)


def _shuffled(items: Iterable[T], seed: int, name: Callable[[T], str]) -> list[T]:
    """Ranks each item by its own name, so that the rest keep their order when reduction removes one."""
    seen: Counter[str] = Counter()

    def rank(item: T) -> bytes:
        seen[name(item)] += 1
        return hashlib.blake2b(f"{seed} {name(item)} {seen[name(item)]}".encode(), digest_size=8).digest()

    return sorted(items, key=rank)


def _node_name(node: Any) -> str:
    return f"{type(node).__name__} {node.label}"


def _edge_name(edge: Any) -> str:
    return f"{_node_name(edge.src)} {_node_name(edge.dst)}"


def _take_apart(graph: Any, seed: int) -> tuple[list[Any], list[Any]]:
    nodes, edges = _shuffled(graph.nodes(), seed, _node_name), _shuffled(graph.edges(), seed, _edge_name)
    for edge in edges:
        graph.remove_edge(edge)
    for node in nodes:
        graph.remove_node(node)
    return nodes, edges


def _reorder_state(state: Any, seed: int) -> None:
    nodes, edges = _take_apart(state, seed)
    for node in nodes:
        state.add_node(node)
    for edge in edges:
        state.add_edge(edge.src, edge.src_conn, edge.dst, edge.dst_conn, edge.data)


def _reorder_region(region: Any, seed: int) -> None:
    if not region.nodes():
        return
    start = region.start_block
    blocks, edges = _take_apart(region, seed)
    for block in blocks:
        region.add_node(block, is_start_block=block is start)
    for edge in edges:
        region.add_edge(edge.src, edge.dst, edge.data)
