"""A graph taken apart into the lists whose order is arbitrary, and put together again."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import networkx as nx

from anyorder.fuzz.targets.networkx.guest.order import pairs_as_added
from anyorder.harness.blame.swaps import Permutations

G = TypeVar("G", bound="nx.Graph[Any]")

_NODES, _PAIRS = range(2)


class Listing(Generic[G]):
    """The lists are the nodes, the joined pairs of nodes, and the keys of each pair with parallel edges."""

    def __init__(self, graph: G) -> None:
        if not isinstance(graph, nx.Graph):
            raise TypeError(f"expected a networkx graph, not {type(graph).__name__}")
        self._graph: Any = graph
        pairs = pairs_as_added(graph)
        self._parallel = [pair for pair in pairs if graph.number_of_edges(*pair) > 1]
        keys = [list(graph.adj[source][target]) for source, target in self._parallel]
        self._lists: list[Sequence[Any]] = [list(graph), pairs, *keys]
        self.original: Permutations = tuple(tuple(range(len(entries))) for entries in self._lists)

    def build(self, arrangement: Permutations) -> G:
        """A new graph of the same class. Attributes are copied as `Graph.copy` copies them."""
        nodes, pairs, *keys = (
            [entries[number] for number in order] for entries, order in zip(self._lists, arrangement, strict=True)
        )
        old, new = self._graph, type(self._graph)()
        new.graph.update(old.graph)
        new.add_nodes_from((node, dict(old.nodes[node])) for node in nodes)
        if old.is_multigraph():
            parallel = dict(zip(self._parallel, keys, strict=True))
            edges = ((*pair, key) for pair in pairs for key in parallel.get(pair) or old.adj[pair[0]][pair[1]])
            new.add_edges_from((*edge, dict(old.edges[edge])) for edge in edges)
        else:
            new.add_edges_from((*pair, dict(old.edges[pair])) for pair in pairs)
        return new  # type: ignore[no-any-return]

    def kind(self, part: int) -> str:
        return "nodes" if part == _NODES else "edges"

    def entry(self, part: int, number: int) -> Any:
        """A node, a pair of nodes, or a pair with a key."""
        entry = self._lists[part][number]
        return entry if part <= _PAIRS else (*self._parallel[part - _PAIRS - 1], entry)
