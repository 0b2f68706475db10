"""The libraries whose graphs can be varied: what a graph is in each, and what their own calls do to it."""

from __future__ import annotations

import collections
import itertools
import sys
import weakref
from types import ModuleType
from typing import Any

from ..core.native import real_id
from . import networkx_order, onnx_order, sdfg_order

HANDS_OVER, READS, IGNORES = range(3)

_RECENT_GRAPHS = 32  # Code reads the graph that it has just built or used, and each one kept is searched.


def _is_a(thing: object, module: str, name: str) -> bool:
    """By the type alone: a mock or a proxy may claim any class."""
    return issubclass(type(thing), getattr(sys.modules.get(module), name, ()))


class GraphLibrary:
    """`order` is the module with its `present` and `viewing`."""

    order: ModuleType

    def graph_of(self, thing: Any) -> Any:
        """The whole graph that `thing` is, or is a part or a view of; else None."""
        raise NotImplementedError

    def size_of(self, graph: Any) -> object:
        raise NotImplementedError

    def role_of(self, module: str, function: str, is_chosen: bool) -> int:
        """What it means that the user's code calls this function of the library with a graph."""
        return HANDS_OVER if is_chosen else READS


class NetworkXLibrary(GraphLibrary):
    """The methods of a graph or of its views build it or read it. Only a function is handed one."""

    order = networkx_order
    _READERS = ("__iter__", "adjacency", "nbunch_iter", "neighbors", "predecessors", "successors")

    def __init__(self) -> None:
        self._recent: collections.deque[weakref.ref[Any]] = collections.deque(maxlen=_RECENT_GRAPHS)

    def remember(self, thing: Any) -> None:
        """Some views hold only a dictionary, so their graph must be sought among these."""
        if _is_a(thing, "networkx", "Graph") and not (self._recent and self._recent[-1]() is thing):
            self._recent.append(weakref.ref(thing))

    def graph_of(self, thing: Any) -> Any:
        if _is_a(thing, "networkx", "Graph"):
            if "_graph" in vars(thing):
                return self.graph_of(thing._graph)
            is_plain = all(isinstance(vars(thing).get(name), dict) for name in ("_node", "_adj"))
            # An embedding keeps the order round each node in the order of its neighbours.
            return thing if is_plain and not _is_a(thing, "networkx", "PlanarEmbedding") else None
        if type(thing).__module__ not in ("networkx.classes.reportviews", "networkx.classes.coreviews"):
            return None
        if (owner := getattr(getattr(thing, "_viewer", thing), "_graph", None)) is not None:
            return self.graph_of(owner)
        return self._holder_of(getattr(thing, "_nodes", getattr(thing, "_atlas", None)))

    def size_of(self, graph: Any) -> object:
        return len(graph._node), sum(map(len, dict.values(graph._adj)))

    def _holder_of(self, listing: object) -> Any:
        graphs = [graph for reference in reversed(self._recent) if (graph := reference()) is not None]
        tables = [(graph, vars(graph).get(name, {})) for graph in graphs for name in ("_node", "_adj", "_pred")]
        outer = (graph for graph, table in tables if table is listing)
        plain = ((graph, table) for graph, table in tables if type(table) is dict)
        inner = (graph for graph, table in plain if real_id(listing) in map(real_id, table.values()))
        return self.graph_of(next(itertools.chain(outer, inner), None))

    def role_of(self, module: str, function: str, is_chosen: bool) -> int:
        if module.startswith("networkx.classes.") and module != "networkx.classes.function":
            return READS if function in self._READERS else IGNORES
        return super().role_of(module, function, is_chosen)


class DaCeLibrary(GraphLibrary):
    """Nearly all that builds an SDFG takes one, so only the calls named here count. They may run a chosen pass."""

    order = sdfg_order
    _MODULES = (
        "dace.transformation.",
        "dace.codegen.",
        "dace.sdfg.analysis.",
        "dace.sdfg.propagation",
        "dace.sdfg.utils",
    )
    _METHODS = ("__call__", "apply_", "auto_optimize", "compile", "expand_", "generate_code", "simplify", "validate")
    _READERS = ("block_id", "hash_sdfg", "node_id", "save", "to_json")

    def graph_of(self, thing: Any) -> Any:
        is_part = any(_is_a(thing, "dace.sdfg.state", name) for name in ("SDFGState", "ControlFlowBlock"))
        if not (is_part or _is_a(thing, "dace", "SDFG")):
            return None
        sdfg = thing if _is_a(thing, "dace", "SDFG") else getattr(thing, "sdfg", None)
        while getattr(sdfg, "parent_sdfg", None) is not None:
            sdfg = sdfg.parent_sdfg  # type: ignore[union-attr]
        return sdfg

    def size_of(self, graph: Any) -> object:
        return len(graph.arrays), [(len(part.nodes()), len(part.edges())) for part in sdfg_order.graphs_in(graph)]

    def role_of(self, module: str, function: str, is_chosen: bool) -> int:
        if module.startswith(self._MODULES) or (module == "dace.sdfg.sdfg" and function.startswith(self._METHODS)):
            return HANDS_OVER
        return READS if function in self._READERS else IGNORES


class OnnxLibrary(GraphLibrary):
    """A model is native, so what the user's code reads of it is not seen."""

    order = onnx_order

    def graph_of(self, thing: Any) -> Any:
        return thing if _is_a(thing, "onnx", "ModelProto") else None

    def size_of(self, graph: Any) -> object:
        return len(graph.graph.node)


NETWORKX = NetworkXLibrary()
LIBRARIES: dict[str, GraphLibrary] = {"networkx": NETWORKX, "dace": DaCeLibrary(), "onnx": OnnxLibrary()}
