"""Copies of a program, in the same order or in another."""

from __future__ import annotations

from random import Random
from typing import TypeVar

from anyorder.ir.graph import Graph, State, Transition
from anyorder.ir.nodes import Edge, MapEntry, MapExit, Nested, Node

T = TypeVar("T")
N = TypeVar("N", bound=Node)


def present(program: Graph, seed: int) -> Graph:
    """The same program with its states, transitions, nodes, edges, containers and symbols in another order.

    Ids are kept. Seed 0 keeps the order too, and seed 1 reverses it.
    """
    return rebuild(program, _Arrangement(seed))


class _Arrangement:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.random = Random(seed) if seed not in (0, 1) else None

    def __call__(self, items: list[T]) -> list[T]:
        if self.random is not None:
            self.random.shuffle(items)
        return items[::-1] if self.seed == 1 else items


_UNCHANGED = _Arrangement(0)


def rebuild(graph: Graph, arrange: _Arrangement = _UNCHANGED) -> Graph:
    result = Graph(graph.name)
    result.next_id, result.defaults = graph.next_id, dict(graph.defaults)
    result.containers = dict(arrange(list(graph.containers.items())))
    result.symbols = dict(arrange(list(graph.symbols.items())))
    states = {state: copy_state(state, result, arrange=arrange) for state in arrange(graph.states())}
    for old in arrange(graph.transitions()):
        new = Transition(states[old.src], states[old.dst], old.condition, old.assignments)
        result._link(new, new.src, new.dst)
    if states:
        result.start = states[graph.start]
    return result


def copy_node(node: N, arrange: _Arrangement = _UNCHANGED) -> N:
    """A twin with the same id, in no state yet. The twin of an entry or exit still names the old partner."""
    twin = object.__new__(type(node))
    twin.__dict__.update(node.__dict__)
    if isinstance(twin, Nested):
        twin.graph = rebuild(twin.graph, arrange)
        twin.graph.parent = twin
        twin.symbol_mapping = dict(arrange(list(twin.symbol_mapping.items())))
    return twin


def pair_maps(twins: dict[Node, Node]) -> None:
    """Make copied entries and exits name each other."""
    for twin in twins.values():
        if isinstance(twin, MapExit) and isinstance(entry := twins.get(twin.entry), MapEntry):
            twin.entry, entry.exit = entry, twin


def copy_state(state: State, into: Graph, nodes: list[Node] | None = None, arrange: _Arrangement = _UNCHANGED) -> State:
    """Add a twin of a state to a graph, with all nodes or with only those given."""
    result = State(state.label, state.id)
    into._insert(result)
    twins = {node: copy_node(node, arrange) for node in arrange(state.nodes() if nodes is None else nodes)}
    pair_maps(twins)
    for twin in twins.values():
        result._insert(twin)
    for old in arrange(state.edges()):
        if old.src in twins and old.dst in twins:
            new = Edge(twins[old.src], old.src_conn, twins[old.dst], old.dst_conn, old.memlet)
            result._link(new, new.src, new.dst)
    return result
