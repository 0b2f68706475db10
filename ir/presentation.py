"""Copies of a program, in the same order or in another."""

from __future__ import annotations

from collections.abc import Callable
from random import Random
from typing import Any, TypeVar

from anyorder.ir.graph import Graph, State, Transition
from anyorder.ir.nodes import Edge, MapEntry, MapExit, Nested, Node

N = TypeVar("N", bound=Node)
Arrange = Callable[[str, list[Any], Graph | State], list[Any]]
"""Takes the kind of some items, the items and their owner, and gives them in the order wanted."""


def present(program: Graph, seed: int) -> Graph:
    """The same program with its states, transitions, nodes, edges, containers and symbols in another order.

    Ids are kept. Seed 0 keeps the order too, and seed 1 reverses it.
    """
    if seed in (0, 1):
        return rebuild(program, (lambda kind, items, owner: items[::-1]) if seed else _unchanged)
    random = Random(seed)

    def shuffled(kind: str, items: list[Any], owner: object) -> list[Any]:
        random.shuffle(items)
        return items

    return rebuild(program, shuffled)


def _unchanged(kind: str, items: list[Any], owner: object) -> list[Any]:
    return items


def rebuild(graph: Graph, arrange: Arrange = _unchanged) -> Graph:
    result = Graph(graph.name)
    result.next_id, result.defaults = graph.next_id, dict(graph.defaults)
    result.containers = {name: graph.containers[name] for name in arrange("containers", list(graph.containers), graph)}
    result.symbols = {name: graph.symbols[name] for name in arrange("symbols", list(graph.symbols), graph)}
    states = {state: copy_state(state, result, arrange=arrange) for state in arrange("states", graph.states(), graph)}
    for old in arrange("transitions", graph.transitions(), graph):
        new = Transition(states[old.src], states[old.dst], old.condition, old.assignments)
        result._link(new, new.src, new.dst)
    if states:
        result.start = states[graph.start]
    return result


def copy_node(node: N, arrange: Arrange = _unchanged) -> N:
    """A twin with the same id, in no state yet. The twin of an entry or exit still names the old partner."""
    twin = object.__new__(type(node))
    twin.__dict__.update(node.__dict__)
    if isinstance(twin, Nested):
        twin.graph = rebuild(twin.graph, arrange)
        twin.graph.parent = twin
        mapping = twin.symbol_mapping
        twin.symbol_mapping = {name: mapping[name] for name in arrange("mapped symbols", list(mapping), twin.graph)}
    return twin


def pair_maps(twins: dict[Node, Node]) -> None:
    """Make copied entries and exits name each other."""
    for twin in twins.values():
        if isinstance(twin, MapExit) and isinstance(entry := twins.get(twin.entry), MapEntry):
            twin.entry, entry.exit = entry, twin


def copy_state(state: State, into: Graph, nodes: list[Node] | None = None, arrange: Arrange = _unchanged) -> State:
    """Add a twin of a state to a graph, with all nodes or with only those given."""
    result = State(state.label, state.id)
    into._insert(result)
    listed = arrange("nodes", state.nodes() if nodes is None else nodes, state)
    twins = {node: copy_node(node, arrange) for node in listed}
    pair_maps(twins)
    for twin in twins.values():
        result._insert(twin)
    for old in arrange("edges", state.edges(), state):
        if old.src in twins and old.dst in twins:
            new = Edge(twins[old.src], old.src_conn, twins[old.dst], old.dst_conn, old.memlet)
            result._link(new, new.src, new.dst)
    return result
