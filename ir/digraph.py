"""The ordered multigraph beneath both states and state machines."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    import networkx as nx

V = TypeVar("V")
A = TypeVar("A")


class Digraph(Generic[V, A]):
    """Every query answers in insertion order, with a new list that is safe to hold while editing.

    Adjacency is kept here because networkx groups parallel edges, which loses their order, and is slow to copy.
    `networkx()` gives the same graph to its algorithms.
    """

    def __init__(self) -> None:
        self._in: dict[V, dict[A, V]] = {}
        self._out: dict[V, dict[A, V]] = {}
        self._arcs: dict[A, tuple[V, V]] = {}

    def __contains__(self, item: object) -> bool:
        return item in self._in or item in self._arcs

    def in_edges(self, vertex: V) -> list[A]:
        return list(self._in[vertex])

    def out_edges(self, vertex: V) -> list[A]:
        return list(self._out[vertex])

    def all_edges(self, vertex: V) -> list[A]:
        return list(self._in[vertex] | self._out[vertex])

    def in_degree(self, vertex: V) -> int:
        return len(self._in[vertex])

    def out_degree(self, vertex: V) -> int:
        return len(self._out[vertex])

    def predecessors(self, vertex: V) -> list[V]:
        return list(dict.fromkeys(self._in[vertex].values()))

    def successors(self, vertex: V) -> list[V]:
        return list(dict.fromkeys(self._out[vertex].values()))

    def sources(self) -> list[V]:
        return [vertex for vertex, arcs in self._in.items() if not arcs]

    def sinks(self) -> list[V]:
        return [vertex for vertex, arcs in self._out.items() if not arcs]

    def descendants(self, *vertices: V) -> dict[V, None]:
        """What one or more edges lead to, as an ordered set."""
        return reach(vertices, lambda vertex: self._out[vertex].values())

    def ancestors(self, *vertices: V) -> dict[V, None]:
        return reach(vertices, lambda vertex: self._in[vertex].values())

    def has_path(self, src: V, dst: V) -> bool:
        """Whether zero or more edges lead from `src` to `dst`."""
        return src is dst or dst in self.descendants(src)

    def topological(self) -> list[V]:
        """Each vertex after its predecessors. Those on or behind a cycle are left out."""
        waiting = {vertex: len(arcs) for vertex, arcs in self._in.items()}
        return topological_order(waiting, lambda vertex: self._out[vertex].values())

    def networkx(self) -> nx.MultiDiGraph[V]:
        """A snapshot whose edge keys are our edges."""
        import networkx as nx  # Importing it takes longer than most commands run.

        graph: nx.MultiDiGraph[V] = nx.MultiDiGraph()
        graph.add_nodes_from(self._in)
        for arc, (src, dst) in self._arcs.items():
            graph.add_edge(src, dst, key=arc)
        return graph

    # What follows is for the editor, and for code in this package that makes whole graphs.

    def _insert(self, vertex: V) -> None:
        self._in[vertex] = {}
        self._out[vertex] = {}

    def _delete(self, vertex: V) -> None:
        del self._in[vertex], self._out[vertex]

    def _link(self, arc: A, src: V, dst: V) -> None:
        self._arcs[arc] = src, dst
        self._out[src][arc] = dst
        self._in[dst][arc] = src

    def _unlink(self, arc: A) -> None:
        src, dst = self._arcs.pop(arc)
        del self._out[src][arc], self._in[dst][arc]


def reach(roots: Iterable[V], neighbours: Callable[[V], Iterable[V]]) -> dict[V, None]:
    """What one or more steps lead to, as an ordered set."""
    seen: dict[V, None] = {}
    pending = list(roots)
    while pending:
        for vertex in neighbours(pending.pop()):
            if vertex not in seen:
                seen[vertex] = None
                pending.append(vertex)
    return seen


def topological_order(waiting: dict[V, int], successors: Callable[[V], Iterable[V]]) -> list[V]:
    """Kahn's algorithm. `waiting` counts the arcs into each vertex that is to be ordered, and is used up."""
    order = [vertex for vertex, count in waiting.items() if not count]
    for vertex in order:
        for successor in successors(vertex):
            if successor in waiting:
                waiting[successor] -= 1
                if not waiting[successor]:
                    order.append(successor)
    return order


def reverse_postorder(roots: Iterable[V], successors: Callable[[V], Iterable[V]]) -> list[V]:
    """An order in which only the arcs that close a cycle point backwards."""
    seen: set[V] = set()
    finished: list[V | None] = []
    stack: list[tuple[V | None, Iterator[V]]] = [(None, iter(roots))]
    while stack:
        following = next((each for each in stack[-1][1] if each not in seen), None)
        if following is None:
            finished.append(stack.pop()[0])
        else:
            seen.add(following)
            stack.append((following, iter(successors(following))))
    return [vertex for vertex in reversed(finished) if vertex is not None]
