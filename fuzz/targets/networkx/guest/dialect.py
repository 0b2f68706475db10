"""networkx as a plug-in. It has no passes of its own, so it serves `--vary graphs` alone."""

from __future__ import annotations

import collections
import itertools
import weakref
from typing import Any

import networkx as nx

from anyorder_guest import Call, Role, real_id

from . import order

_RECENT_GRAPHS = 32  # Code reads the graph that it has just built or used, and each one kept is searched.
_READERS = ("__iter__", "adjacency", "nbunch_iter", "neighbors", "predecessors", "successors")
_COPIERS = ("__init__", "copy", "reverse", "to_directed", "to_undirected")


class NetworkX:
    """The methods of a graph or of its views build it, copy it or read it. Only a function is handed one."""

    package = "networkx"
    present = staticmethod(order.present)
    viewing = staticmethod(order.viewing)

    def __init__(self) -> None:
        self._recent: collections.deque[weakref.ref[Any]] = collections.deque(maxlen=_RECENT_GRAPHS)

    def on_construction(self, value: Any) -> None:
        """Some views hold only a dictionary, so their graph must be sought among the recent ones."""
        if issubclass(type(value), nx.Graph) and not (self._recent and self._recent[-1]() is value):
            self._recent.append(weakref.ref(value))

    def graph_of(self, value: Any) -> Any:
        """Goes by the type alone: a mock or a proxy may claim any class."""
        if issubclass(type(value), nx.Graph):
            if "_graph" in vars(value):
                return self.graph_of(value._graph)
            is_plain = all(isinstance(vars(value).get(name), dict) for name in ("_node", "_adj"))
            # An embedding keeps the order round each node in the order of its neighbours.
            return value if is_plain and not issubclass(type(value), nx.PlanarEmbedding) else None
        if type(value).__module__ not in ("networkx.classes.reportviews", "networkx.classes.coreviews"):
            return None
        if (owner := getattr(getattr(value, "_viewer", value), "_graph", None)) is not None:
            return self.graph_of(owner)
        return self._holder_of(getattr(value, "_nodes", getattr(value, "_atlas", None)))

    def _holder_of(self, listing: object) -> Any:
        graphs = [graph for reference in reversed(self._recent) if (graph := reference()) is not None]
        tables = [(graph, vars(graph).get(name, {})) for graph in graphs for name in ("_node", "_adj", "_pred")]
        outer = (graph for graph, table in tables if table is listing)
        plain = ((graph, table) for graph, table in tables if type(table) is dict)
        inner = (graph for graph, table in plain if real_id(listing) in map(real_id, table.values()))
        return self.graph_of(next(itertools.chain(outer, inner), None))

    def size(self, graph: Any) -> tuple[int, int]:
        return len(graph._node), sum(map(len, dict.values(graph._adj)))

    def role_of(self, call: Call) -> Role:
        self.on_construction(call.receiver)
        if not call.module.startswith("networkx.classes.") or call.module == "networkx.classes.function":
            return call.default
        if call.function in _COPIERS and issubclass(type(call.receiver), nx.Graph):
            return Role.COPIES
        return Role.READS if call.function in _READERS else Role.IGNORES
