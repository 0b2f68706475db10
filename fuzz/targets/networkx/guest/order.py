"""A networkx graph in another presentation, and dictionaries that tell who reads its order.

Algorithms read a graph's dictionaries directly, so there is no accessor to replace. Nothing here imports networkx.
"""

from __future__ import annotations

import gc
import itertools
import sys
from collections.abc import Hashable, ItemsView, Iterator, KeysView, ValuesView
from contextlib import AbstractContextManager
from typing import Any

from anyorder_guest import Arranger, View, ViewedList, lowest_first, real_id, shown

Pair = tuple[Hashable, Hashable]

_LIBRARY = ("networkx.classes", "networkx.convert", "networkx.utils")
"""The graph's own methods, copying and helpers such as `arbitrary_element` only hand an order on."""
_NODE_TABLES = ("_node", "_adj", "_succ", "_pred")


def _neighbour_lists(graph: Any, numbers: dict[Pair, int]) -> Iterator[list[int]]:
    yield from ([numbers[node, other] for other in others] for node, others in graph._adj.items())
    if graph.is_directed():
        yield from ([numbers[other, node] for other in others] for node, others in graph._pred.items())


def pairs_as_added(graph: Any) -> list[Pair]:
    """An order of adding the edges that gives every node its neighbours in the order that it has them.

    `graph.edges` is not one: it groups edges by source, which is why `graph.copy()` reorders predecessors.
    """
    pairs: list[Pair] = []
    numbers: dict[Pair, int] = {}
    for source, target in ((source, target) for source, targets in graph._adj.items() for target in targets):
        if (source, target) not in numbers:
            numbers[source, target] = len(pairs)
            if not graph.is_directed():
                numbers[target, source] = len(pairs)
            pairs.append((source, target))
    arcs = (arc for neighbours in _neighbour_lists(graph, numbers) for arc in itertools.pairwise(neighbours))
    # A filtered view may list neighbours in a way that no order of adding gives, so the arcs may have cycles.
    return [pairs[number] for number in lowest_first(len(pairs), arcs)]


def _entries(graph: Any, edge: tuple[Any, ...]) -> Iterator[tuple[Any, Any, Any]]:
    """Where an edge is listed: each time a table, the key of a dictionary in it, and the edge's key in that."""
    source, target, *key = edge
    backwards = graph._pred if graph.is_directed() else graph._adj
    yield graph._adj, source, target
    yield backwards, target, source
    if key:
        yield graph._adj[source], target, key[0]
        yield backwards[target], source, key[0]


def _edge_label(edge: tuple[Any, ...]) -> str:
    return f"({', '.join(map(shown, edge))})"


def present(graph: Any, arrange: Arranger) -> None:
    """Reorders the graph's own dictionaries, so that the views that exist of it stay true."""
    edges: list[tuple[Any, ...]] = list(pairs_as_added(graph))
    if graph.is_multigraph():
        edges = [(source, target, key) for source, target in edges for key in graph._adj[source][target]]
    nodes, edges = arrange("nodes", graph._node, label=shown), arrange("edges", edges, label=_edge_label)
    tables = [vars(graph)[name] for name in _NODE_TABLES if name in vars(graph)]
    for table in tables:
        _to_end(table, nodes)
    wanted: dict[int, tuple[Any, dict[Any, None]]] = {}
    for table, holder, key in (entry for edge in edges for entry in _entries(graph, edge)):
        wanted.setdefault(real_id(table[holder]), (table[holder], {}))[1][key] = None
    for listing, keys in wanted.values():
        _to_end(listing, keys)
    getattr(graph, "__networkx_cache__", {}).clear()
    view = _ViewedDict.view = arrange.view
    if isinstance(nodes, ViewedList):
        for table in {real_id(table): table for table in tables}.values():
            _substitute(table, _viewed(table, view.pair), graph)
    if isinstance(edges, ViewedList):
        _view_edges(graph, view)


def _to_end(listing: dict[Any, Any], keys: Any) -> None:
    own = {key: key for key in listing}  # An equal key need not be the same: 1 and 1.0 are one node.
    for key in keys:
        listing[own[key]] = listing.pop(key)


class _ViewedDict(dict[Any, Any]):
    """`swapped` are the two keys that stand for the view's pair here."""

    view: View
    swapped: tuple[Any, ...] = ()

    def __iter__(self) -> Iterator[Any]:
        if not (self.swapped and all(key in self for key in self.swapped)):
            return super().__iter__()
        keys, pair = list(dict.keys(self)), self.view.pair
        left, right = map(keys.index, self.swapped)
        if left < right and next(iter(ViewedList(pair))) is not pair[0]:
            keys[left], keys[right] = keys[right], keys[left]
        return iter(keys)

    def __reversed__(self) -> Iterator[Any]:
        return iter(list(self)[::-1])

    def keys(self) -> Any:
        return KeysView(self)

    def items(self) -> Any:
        return ItemsView(self)

    def values(self) -> Any:
        return ValuesView(self)


def _viewed(listing: Any, swapped: Any) -> _ViewedDict:
    viewed = _ViewedDict(dict.items(listing))
    viewed.swapped = tuple(swapped)
    return viewed


def _substitute(old: object, new: object, graph: Any) -> None:
    """In the graph, and in each of its subgraphs and other views."""
    for holder in (graph, *gc.get_referrers(old)):
        is_networkx = holder is graph or type(holder).__module__.startswith("networkx.classes.")
        for name in (*_NODE_TABLES, "_atlas", "_nodes"):
            if type(holder) is dict and holder.get(name) is old:  # The attributes of one.
                holder[name] = new
            elif is_networkx and getattr(holder, name, None) is old:
                setattr(holder, name, new)


def _view_edges(graph: Any, view: View) -> None:
    first, second = (list(_entries(graph, edge)) for edge in view.pair)
    made: dict[int, _ViewedDict] = {}  # Both ends share one dictionary of parallel edges.
    shared = [(*one, other[2]) for one in first for other in second if one[0][one[1]] is other[0][other[1]]]
    for table, holder, listing, keys in [(table, holder, table[holder], keys) for table, holder, *keys in shared]:
        if keys[0] != keys[1]:
            table[holder] = made.setdefault(real_id(listing), _viewed(listing, keys))
            if table is graph._adj or table is getattr(graph, "_pred", None):
                _NeighbourTable.swapped[holder] = tuple(keys)


class _NeighbourTable(dict[Any, Any]):
    """Tells the neighbours of a node whose they are, in a graph that is built from the presented one."""

    swapped: dict[Any, tuple[Any, ...]] = {}  # noqa: RUF012

    def __setitem__(self, node: Any, neighbours: Any) -> None:
        if isinstance(neighbours, _ViewedDict):
            neighbours.swapped = self.swapped.get(node, ())
        super().__setitem__(node, neighbours)


def viewing(view: View) -> AbstractContextManager[None]:
    """Graphs made meanwhile show the view too, so blame does not end at the line that makes a copy."""
    factories: dict[str, object] = {"adjlist_outer": _NeighbourTable, "adjlist_inner": _ViewedDict}
    if not _NeighbourTable.swapped:
        factories = dict.fromkeys(("node", "adjlist_outer"), staticmethod(lambda: _viewed({}, view.pair)))
    members = [(sys.modules["networkx"].Graph, f"{name}_dict_factory", each) for name, each in factories.items()]
    return view.through(library=_LIBRARY, members=members)
