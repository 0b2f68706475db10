"""The IR's plain-data form of one state's dataflow."""

from __future__ import annotations

import functools
import re
from collections import ChainMap
from typing import TYPE_CHECKING, Any

import dace
from dace.frontend.operations import detect_reduction_type
from dace.sdfg import nodes
from dace.sdfg.utils import get_view_edge
from dace.subsets import Range

from .. import releases
from .arithmetic import Typed, Unliftable, converted
from .cpp_tasklets import as_python
from .expressions import lift_code, lift_dtype

if TYPE_CHECKING:
    from .lift import GraphLifter

Data = dict[str, Any]

_VIEWS = "views"
_REDUCTIONS = {"Sum": "sum", "Product": "product", "Min": "min", "Max": "max"}
_FIRST_ELEMENT = [["0", "1", "1"]]


@functools.cache
def _reduction(wcr: str) -> str:
    kind = detect_reduction_type(wcr)
    if kind is None or kind.name not in _REDUCTIONS:
        raise Unliftable("a custom conflict resolution")
    return _REDUCTIONS[kind.name]


class StateLifter:
    """Lifts the nodes and edges of one state, and may add containers to its graph."""

    def __init__(self, graph: GraphLifter, state: Any) -> None:
        self.graph, self.state, self.arrays = graph, state, graph.sdfg.arrays
        self.ids = {node: next(graph.ids) for node in state.nodes()}
        views = [node for node in state.data_nodes() if isinstance(self.arrays[node.data], dace.data.View)]
        self.bindings = {view: get_view_edge(state, view) for view in views}
        self.nodes = [{"id": number, **self._node(node)} for node, number in self.ids.items()]

    def data(self) -> Data:
        edges = [lifted for edge in self.state.edges() for lifted in self._edges(edge)]
        return {"nodes": self.nodes, "edges": edges}

    def _node(self, node: Any) -> Data:
        if isinstance(node, nodes.AccessNode):
            return {"kind": "access", "data": node.data, "setzero": node.setzero}
        if isinstance(node, nodes.MapEntry):
            schedule = "sequential" if node.map.schedule == dace.ScheduleType.Sequential else "parallel"
            params, ranges = [str(param) for param in node.map.params], self._subset(node.map.range)
            return {"kind": "map", "label": node.label, "params": params, "ranges": ranges, "schedule": schedule}
        if isinstance(node, nodes.MapExit):
            return {"kind": "end", "entry": self.ids[self.state.entry_node(node)]}
        connectors = {"inputs": sorted(node.in_connectors), "outputs": sorted(node.out_connectors)}
        if isinstance(node, nodes.NestedSDFG):
            inner = self.graph.nested(node.sdfg).data
            used = {name: value for name, value in sorted(node.symbol_mapping.items()) if name in inner["symbols"]}
            mapping = {name: self.graph.value(value) for name, value in used.items()}
            return {"kind": "nested", "graph": inner, "symbol_mapping": mapping, **connectors}
        if not isinstance(node, nodes.Tasklet):
            raise Unliftable(type(node).__name__)
        if any(isinstance(dtype, dace.vector) for dtype in {**node.in_connectors, **node.out_connectors}.values()):
            raise Unliftable("a vector connector")
        code, declared = self._code(node)
        return {"kind": "tasklet", "label": node.label, "code": code, "locals": declared, **connectors}

    def _code(self, node: Any) -> tuple[str, dict[str, str]]:
        """A connector has the type of its container, unless it declares another."""
        connectors, stored = {}, {}
        for edge in self.state.all_edges(node):
            is_input = edge.dst is node
            if (name := edge.dst_conn if is_input else edge.src_conn) is None:
                continue
            own = (node.in_connectors if is_input else node.out_connectors).get(name)
            is_typed = type(own) is dace.typeclass and own.type is not None
            held = self._dtype_on(edge)
            dtype = lift_dtype(own) if is_typed else held
            connectors[name] = converted(Typed(name, held), dtype) if is_input else Typed(name, dtype)
            stored.update({} if is_input else {name: held})
        return lift_code(self._python_of(node), ChainMap(connectors, self.graph.names), stored)

    def _python_of(self, node: Any) -> str:
        if node.language == dace.Language.Python:
            return str(node.code.as_string)
        if node.language != dace.Language.CPP or node.code_global.as_string:
            raise Unliftable("a tasklet that is neither Python nor plain C++")
        for edge in self.state.all_edges(node):
            name = edge.dst_conn if edge.dst is node else edge.src_conn
            if name and not _joins_code(edge) and not self._is_passed_as_in_python(name, edge.data, node):
                raise Unliftable("C++ code that is given a pointer")
        return as_python(node.code.as_string or "")

    def _is_passed_as_in_python(self, name: str, memlet: Any, node: Any) -> bool:
        """C++ subscripts count elements in memory, and a dynamic output is a pointer or a reference there."""
        if not re.search(rf"\b{re.escape(name)}\s*\[", node.code.as_string or ""):
            return name in node.in_connectors or not memlet.dynamic
        is_dense = list(self.arrays[memlet.data].strides) == [1] and memlet.subset.ndrange()[0][2] == 1
        return is_dense and memlet.wcr is None

    def _dtype_on(self, edge: Any) -> str:
        dtype = edge.src.out_connectors.get(edge.src_conn) if _joins_code(edge) else None
        if dtype is not None and dtype.type is not None:
            return lift_dtype(dtype)
        if edge.data.is_empty():
            raise Unliftable("an untyped edge between tasklets")
        return str(self.graph.dtypes[edge.data.data])

    def _subset(self, subset: Any) -> list[list[str]]:
        if not hasattr(subset, "ndrange") or any(tile != 1 for tile in getattr(subset, "tile_sizes", ())):
            raise Unliftable("a tiled subset or a union of subsets")
        ranges = []
        for bounds in subset.ndrange():
            start, end, step = map(self.graph.value, bounds)
            past = -1 if step.startswith("-") else 1
            ranges.append([start, str(int(end) + past) if end.isdecimal() else f"({end}) + {past}", step])
        return ranges

    def _edges(self, edge: Any) -> list[Data]:
        src, dst = self.ids[edge.src], self.ids[edge.dst]
        if _joins_code(edge):
            return self._through_a_scalar(edge)
        if edge.data.is_empty():
            return [_edge(src, None, dst, None, None)]
        src_conn = self._connector(edge.src, edge.src_conn, edge)
        dst_conn = self._connector(edge.dst, edge.dst_conn, edge)
        return [_edge(src, src_conn, dst, dst_conn, self._memlet(edge))]

    def _connector(self, node: Any, name: str | None, edge: Any) -> str | None:
        if isinstance(node, nodes.AccessNode):
            return _VIEWS if self.bindings.get(node) is edge else None
        return name

    def _through_a_scalar(self, edge: Any) -> list[Data]:
        """DaCe lets one tasklet feed another. The IR wants a container between them."""
        number = next(self.graph.ids)
        name = f"__between_{number}"
        self.graph.containers.append({"name": name, "dtype": self._dtype_on(edge), "transient": True, "scalar": True})
        self.nodes.append({"id": number, "kind": "access", "data": name})
        memlet = {"data": name, "subset": _FIRST_ELEMENT}
        return [
            _edge(self.ids[edge.src], edge.src_conn, number, None, memlet),
            _edge(number, None, self.ids[edge.dst], edge.dst_conn, memlet),
        ]

    def _memlet(self, edge: Any) -> Data:
        memlet, path = edge.data, self.state.memlet_path(edge)
        src, dst = path[0].src, path[-1].dst
        name, subset, other = memlet.data, memlet.subset, None
        if _is_summary(edge):
            outer = dst if isinstance(edge.src, nodes.MapExit) else src
            if getattr(outer, "data", name) != name:  # On a copy's path, DaCe may name the inner end throughout.
                name, subset = outer.data, self._whole(outer.data)
        elif isinstance(src, nodes.AccessNode) and isinstance(dst, nodes.AccessNode):
            name, subset, other = self._copy(edge, path)
        elif releases.NESTS_WHOLE_CONTAINERS and any(isinstance(end, nodes.NestedSDFG) for end in (edge.src, edge.dst)):
            subset = self._whole(name)
        return {
            "data": name,
            "subset": self._subset(subset),
            "other_subset": None if other is None else self._subset(other),
            "wcr": None if memlet.wcr is None else _reduction(memlet.wcr),
            "dynamic": bool(memlet.dynamic) or _writes_through_pointer(edge),
        }

    def _whole(self, name: str) -> Any:
        desc = self.arrays[name]
        return Range([(-shift, size - 1 - shift, 1) for size, shift in zip(desc.shape, desc.offset, strict=True)])

    def _copy(self, edge: Any, path: list[Any]) -> tuple[str, Any, Any]:
        """The container that the memlet is to name, its subset, and that of the other end."""
        memlet, src, dst = edge.data, path[0].src, path[-1].dst
        if memlet.data not in (src.data, dst.data):
            raise Unliftable("a copy whose memlet names neither end")
        from_src = memlet.get_src_subset(edge, self.state) is memlet.subset
        near, far = (src, dst) if from_src else (dst, src)
        sides = {near: memlet.subset, far: memlet.other_subset}
        for view, viewed in ((dst, src), (src, dst)):
            if self.bindings.get(view) in path:
                return viewed.data, sides[viewed] or self._whole(viewed.data), None
        sides[far] = sides[far] or self._implied_subset(memlet.subset, far.data)
        first, second = (src, dst) if src.data == dst.data else (near, far)
        return first.data, sides[first], sides[second]

    def _implied_subset(self, given: Any, name: str) -> Any:
        whole = self._whole(name)
        if str(whole.num_elements()) == str(given.num_elements()):
            return whole
        if releases.copies_keep_their_offset():
            if len(given) != len(whole) or not (whole.num_elements() - given.num_elements()).is_number:
                return whole
            return given
        sizes = given.size() if len(given) == len(whole) else [size for size in given.size() if size != 1]
        if len(sizes) != len(whole) and sizes:
            raise Unliftable("a partial copy between ranks with one subset")
        return Range(
            [(start, start + size - 1, 1) for (start, _, _), size in zip(whole, sizes or [1] * len(whole), strict=True)]
        )


def _edge(src: int, src_conn: str | None, dst: int, dst_conn: str | None, memlet: Data | None) -> Data:
    return {"src": src, "src_conn": src_conn, "dst": dst, "dst_conn": dst_conn, "memlet": memlet}


def _joins_code(edge: Any) -> bool:
    return isinstance(edge.src, nodes.CodeNode) and isinstance(edge.dst, nodes.CodeNode) and bool(edge.src_conn)


def _is_summary(edge: Any) -> bool:
    enters = isinstance(edge.dst, nodes.MapEntry) and str(edge.dst_conn).startswith("IN_")
    return enters or isinstance(edge.src, nodes.MapExit)


def _writes_through_pointer(edge: Any) -> bool:
    """DaCe does not hold a tasklet to writing all of an array output."""
    if not isinstance(edge.src, nodes.Tasklet) or edge.src_conn is None:
        return False
    return re.search(rf"\b{re.escape(edge.src_conn)}\[", edge.src.code.as_string or "") is not None
