"""Rules for the shape of a state's graph, and for its access nodes and maps."""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Mapping

from anyorder.ir.graph import State
from anyorder.ir.limits import MAX_NESTING, MAX_RANK, MAX_STATE_NODES
from anyorder.ir.nodes import SCHEDULES, VIEWS, Access, Edge, MapEntry, MapExit, Nested, Node, Tasklet
from anyorder.ir.symbols import range_inputs
from anyorder.ir.validation.calls import check_nested, check_tasklet
from anyorder.ir.validation.common import broken, check_indices, check_names
from anyorder.ir.validation.memlets import check_connectors, check_memlet, check_subset


def check_state(state: State, floats: Mapping[str, bool], depth: int) -> None:
    """Each step relies on those before it: scopes mean nothing in a cycle, nor paths with loose connectors."""
    if state.node_count() > MAX_STATE_NODES:
        raise broken("too-large", state, f"has more than {MAX_STATE_NODES} nodes")
    order = state.topological()
    if len(order) != state.node_count():
        raise broken("cycle", state, "has a cycle")
    for node in order:
        _check_identity(node)
    visible = _check_scopes(state, order, floats, depth)
    edges = state.edges()
    for edge in edges:
        check_connectors(edge)
    for node in order:
        if isinstance(node, MapEntry | MapExit):
            _check_pass_through(node)
    for edge in edges:
        if not edge.memlet.is_empty:
            check_memlet(edge, visible[state.edge_scope(edge)])
    for node in order:
        names = visible[state.scope_of(node)]
        if isinstance(node, Access):
            _check_access(node, names)
        elif isinstance(node, Tasklet):
            check_tasklet(node, names)
        elif isinstance(node, Nested):
            check_nested(node, names)
        elif isinstance(node, MapEntry):
            _check_map(node, names)


def lacks_partner(node: Node) -> bool:
    """Whether a node is a map's entry or exit, and the other is missing."""
    if isinstance(node, MapEntry):
        return getattr(node, "exit", None) not in node.state
    return isinstance(node, MapExit) and (node.entry not in node.state or node.entry.exit is not node)


def crosses_border(edge: Edge) -> bool:
    state = edge.src.state
    return state.edge_scope(edge) is not (edge.dst.entry if isinstance(edge.dst, MapExit) else state.scope_of(edge.dst))


def _check_identity(node: Node) -> None:
    state = node.state
    if isinstance(node, Access) and node.data not in state.graph.containers:
        raise broken("unknown-container", node, "names no container")
    if lacks_partner(node):
        raise broken("broken-scope", node, "has no exit" if isinstance(node, MapEntry) else "has no entry of its own")
    if isinstance(node, MapExit) and not state.in_degree(node):
        raise broken("broken-scope", node, "cannot be reached from its entry")


def _check_scopes(
    state: State, order: list[Node], floats: Mapping[str, bool], depth: int
) -> dict[MapEntry | None, Mapping[str, bool]]:
    """Returns the names that are visible in each scope."""
    visible: dict[MapEntry | None, Mapping[str, bool]] = {None: floats}
    for node in order:
        if isinstance(node, MapEntry):
            if depth + len(state.scopes_of(node)) >= MAX_NESTING:
                raise broken(
                    "too-deep", node, f"is nested too deeply: it is already inside {MAX_NESTING} maps and graphs"
                )
            visible[node] = _extended(visible.get(state.scope_of(node), floats), node.params)
    if len(visible) > 1 and (edge := next(filter(crosses_border, state.edges()), None)):
        raise broken("broken-scope", edge, "crosses a map's border without passing its entry or exit")
    return visible


def _extended(floats: Mapping[str, bool], integers: tuple[str, ...]) -> Mapping[str, bool]:
    added = dict.fromkeys(integers, False)
    # Copying is quicker for the usual few symbols, but would be quadratic for thousands.
    return {**floats, **added} if len(floats) < 100 else ChainMap(added, floats)  # type: ignore[arg-type]


def _check_pass_through(node: MapEntry | MapExit) -> None:
    state = node.state
    arriving = [edge.dst_conn[3:] for edge in state.in_edges(node) if edge.dst_conn and edge.dst_conn[:3] == "IN_"]
    leaving = [edge.src_conn[4:] for edge in state.out_edges(node) if edge.src_conn]
    outer, inner = (arriving, leaving) if isinstance(node, MapEntry) else (leaving, arriving)
    counts, inside = Counter(outer), set(inner)
    for name in outer + inner:
        if name not in counts or name not in inside:
            raise broken("dangling-connector", node, f"has only one of IN_{name} and OUT_{name} connected")
        if counts[name] > 1:
            raise broken("connector-reused", node, f"has several outer edges for IN_{name} and OUT_{name}")


def _check_map(entry: MapEntry, floats: Mapping[str, bool]) -> None:
    if not 1 <= len(entry.params) <= MAX_RANK or len(entry.params) != len(entry.ranges):
        raise broken("bad-map", entry, f"needs 1 to {MAX_RANK} parameters, and one range for each")
    if entry.schedule not in SCHEDULES:
        raise broken("bad-map", entry, f"has a schedule other than {' or '.join(SCHEDULES)}")
    supplied = tuple(edge.dst_conn or "" for edge in range_inputs(entry))
    check_names(entry, entry.params + supplied)
    check_subset(entry, entry.ranges, _extended(floats, supplied) if supplied else floats)


def _check_access(node: Access, floats: Mapping[str, bool]) -> None:
    state = node.state
    containers = state.graph.containers
    container = containers[node.data]
    if not container.view:
        return
    check_indices(node, container.shape + container.strides + container.offset, floats)
    incoming = [edge for edge in state.in_edges(node) if edge.dst_conn == VIEWS]
    outgoing = [edge for edge in state.out_edges(node) if edge.src_conn == VIEWS]
    if not (incoming or outgoing) or len(incoming) > 1 or len(outgoing) > 1:
        raise broken("unbound-view", node, "is a view, and needs one edge with the connector `views`")
    for edge in incoming + outgoing:
        copy = state.copy_of(edge)
        if copy is None or state.inner_edges(edge) or edge.src_conn == edge.dst_conn:
            raise broken("unbound-view", node, "is not bound to an access node in its own or an outer scope")
        viewed = copy.src if copy.dst is node else copy.dst
        if containers[viewed.data].dtype != container.dtype:
            raise broken("dtype-mismatch", node, f"views {viewed.data}, which has another dtype")
    if _storage(node) is None:
        raise broken("unbound-view", node, f"is a view of itself, or of more than {MAX_NESTING} views in a row")


def _storage(node: Access) -> Access | None:
    """The access node that has the memory, unless the chain of views is circular or too long."""
    for _ in range(MAX_NESTING + 1):
        viewed = node.state.viewed(node)
        if viewed is None:
            return node
        node = viewed
    return None
