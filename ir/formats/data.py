"""Programs as plain data that JSON can hold, for processes that do not have this package. See docs/reference/ir.md."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from anyorder.ir.code import code_lines
from anyorder.ir.errors import IRError, ParseError
from anyorder.ir.expr import Expr
from anyorder.ir.formats.syntax import as_expr, parse_code
from anyorder.ir.graph import Graph, State, Transition
from anyorder.ir.limits import MAX_NESTING
from anyorder.ir.memory import EMPTY, Container, Memlet, container
from anyorder.ir.nodes import Access, Edge, MapEntry, MapExit, Nested, Node, Tasklet
from anyorder.ir.subsets import Range, Subset

FORMAT = 1
Data = dict[str, Any]


def to_data(program: Graph) -> Data:
    return {"format": FORMAT, "next_id": program.next_id, **_graph_data(program)}


def _texts(exprs: Iterable[Expr]) -> list[str]:
    return [expr.text for expr in exprs]


def _subset_data(subset: Subset) -> list[list[str]]:
    return [[part.start.text, part.stop.text, part.step.text] for part in subset.ranges]


def _graph_data(graph: Graph) -> Data:
    states = [
        {
            "id": state.id,
            "label": state.label,
            "nodes": [{"id": node.id, **_node_data(node)} for node in state.nodes()],
            "edges": [_edge_data(edge) for edge in state.edges()],
        }
        for state in graph.states()
    ]
    transitions = [
        {
            "src": transition.src.id,
            "dst": transition.dst.id,
            "condition": transition.condition.text,
            "assignments": [[name, value.text] for name, value in transition.assignments],
        }
        for transition in graph.transitions()
    ]
    return {
        "name": graph.name,
        "symbols": dict(graph.symbols),
        "defaults": dict(graph.defaults),
        "containers": [_container_data(each) for each in graph.containers.values()],
        "start": graph.start.id if states else None,
        "states": states,
        "transitions": transitions,
    }


def _container_data(each: Container) -> Data:
    return {
        "name": each.name,
        "dtype": each.dtype,
        "shape": _texts(each.shape),
        "strides": _texts(each.strides),
        "offset": _texts(each.offset),
        "transient": each.transient,
        "view": each.view,
        "scalar": each.scalar,
        "lifetime": each.lifetime,
        "storage": each.storage,
    }


def _node_data(node: Node) -> Data:
    if isinstance(node, Access):
        return {"kind": "access", "data": node.data, "setzero": node.setzero}
    if isinstance(node, MapEntry):
        spans = {"params": list(node.params), "ranges": _subset_data(node.ranges)}
        return {"kind": "map", "label": node.label, **spans, "schedule": node.schedule}
    if isinstance(node, MapExit):
        return {"kind": "end", "entry": node.entry.id}
    assert isinstance(node, Tasklet | Nested)
    ports = {"inputs": list(node.inputs), "outputs": list(node.outputs)}
    if isinstance(node, Nested):
        mapping = {name: value.text for name, value in node.symbol_mapping.items()}
        return {"kind": "nested", "graph": _graph_data(node.graph), **ports, "symbol_mapping": mapping}
    body = {"code": "\n".join(code_lines(node.code)), "locals": dict(node.locals), "side_effects": node.side_effects}
    return {"kind": "tasklet", "label": node.label, **ports, **body}


def _edge_data(edge: Edge) -> Data:
    ends = {"src": edge.src.id, "src_conn": edge.src_conn, "dst": edge.dst.id, "dst_conn": edge.dst_conn}
    return {**ends, "memlet": None if edge.memlet.is_empty else _memlet_data(edge.memlet)}


def _memlet_data(memlet: Memlet) -> Data:
    return {
        "data": memlet.data,
        "subset": _subset_data(memlet.subset),
        "other_subset": None if memlet.other_subset is None else _subset_data(memlet.other_subset),
        "wcr": memlet.wcr,
        "dynamic": memlet.dynamic,
        "volume": None if memlet.volume is None else memlet.volume.text,
    }


def from_data(data: Mapping[str, Any]) -> Graph:
    """Rebuild a program, without validating it."""
    try:
        if data.get("format", FORMAT) != FORMAT:
            raise IRError(f"the program has format {data['format']}, and this release reads format {FORMAT}")
        program = _graph(data, 0)
        program.next_id = max(data.get("next_id", 0), max(program.by_id(), default=-1) + 1)
    except ParseError as error:
        raise IRError(f"malformed expression in program data: {error}") from None
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise IRError(f"malformed program data: {type(error).__name__}: {error}") from None
    return program


def _graph(data: Mapping[str, Any], depth: int) -> Graph:
    if depth > MAX_NESTING:
        raise IRError(f"graphs are nested more than {MAX_NESTING} deep")
    graph = Graph(data.get("name", "main"))
    graph.symbols, graph.defaults = dict(data.get("symbols", {})), dict(data.get("defaults", {}))
    graph.containers = {each["name"]: _container(each) for each in data.get("containers", ())}
    states = {each["id"]: _state(each, graph, depth) for each in data["states"]}
    if data.get("start") is not None:
        graph.start = states[data["start"]]
    for each in data.get("transitions", ()):
        assignments = tuple((name, as_expr(value)) for name, value in each.get("assignments", ()))
        src, dst = states[each["src"]], states[each["dst"]]
        graph._link(Transition(src, dst, as_expr(each.get("condition", 1)), assignments), src, dst)
    return graph


def _container(data: Mapping[str, Any]) -> Container:
    keys = ("strides", "offset", "transient", "view", "lifetime", "storage")
    options = {key: data[key] for key in keys if key in data}
    return container(data["name"], data["dtype"], () if data.get("scalar") else data["shape"], **options)


def _state(data: Mapping[str, Any], graph: Graph, depth: int) -> State:
    state = State(data.get("label", ""), data["id"])
    graph._insert(state)
    listed = data.get("nodes", ())
    nodes = {each["id"]: _node(each, depth) for each in listed if each["kind"] != "end"}
    for each in listed:
        if each["kind"] == "end":
            entry = nodes[each["entry"]]
            if not isinstance(entry, MapEntry):
                raise ValueError(f"node {each['id']} is a map exit, but its entry is not a map")
            nodes[each["id"]] = entry.exit = MapExit(entry)
        node = nodes[each["id"]]
        node.id = each["id"]
        state._insert(node)
    if len(nodes) != len(listed):
        raise ValueError(f"two nodes of state {state.id} have one id")
    for each in data.get("edges", ()):
        src, dst = nodes[each["src"]], nodes[each["dst"]]
        state._link(Edge(src, each.get("src_conn"), dst, each.get("dst_conn"), _memlet(each.get("memlet"))), src, dst)
    return state


def _node(data: Mapping[str, Any], depth: int) -> Node:
    kind, label = data["kind"], data.get("label", "")
    if kind == "access":
        return Access(data["data"], data.get("setzero", False))
    if kind == "map":
        return MapEntry(label, tuple(data["params"]), _subset(data["ranges"]), data.get("schedule", "parallel"))
    inputs, outputs = tuple(data.get("inputs", ())), tuple(data.get("outputs", ()))
    if kind == "tasklet":
        declared = tuple(data.get("locals", {}).items())
        return Tasklet(label, inputs, outputs, parse_code(data["code"]), declared, data.get("side_effects", False))
    if kind != "nested":
        raise ValueError(f"unknown kind of node {kind!r}")
    graph = _graph(data["graph"], depth + 1)
    mapping = {name: as_expr(value) for name, value in data.get("symbol_mapping", {}).items()}
    graph.parent = Nested(graph, inputs, outputs, mapping)
    return graph.parent


def _memlet(data: Mapping[str, Any] | None) -> Memlet:
    if data is None:
        return EMPTY
    other = None if data.get("other_subset") is None else _subset(data["other_subset"])
    volume = None if data.get("volume") is None else as_expr(data["volume"])
    return Memlet(data["data"], _subset(data["subset"]), other, data.get("wcr"), data.get("dynamic", False), volume)


def _subset(data: Iterable[Iterable[str]]) -> Subset:
    return _cached_subset(tuple(map(tuple, data)))


@lru_cache(maxsize=8192)
def _cached_subset(ranges: tuple[tuple[str, ...], ...]) -> Subset:
    return Subset(Range(start, stop, step) for start, stop, step in ranges)
