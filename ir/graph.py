"""Programs: state machines whose states hold dataflow. These classes only answer questions; an `Editor` edits."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from anyorder.ir.digraph import Digraph, reach
from anyorder.ir.errors import IRError
from anyorder.ir.expr import TRUE, Expr
from anyorder.ir.memory import Container
from anyorder.ir.nodes import VIEWS, Access, Edge, MapEntry, MapExit, Nested, Node, connections
from anyorder.ir.subsets import Subset

N = TypeVar("N", bound=Node)
_BORDERS = MapEntry, MapExit


class Copy(NamedTuple):
    """Both ends of a copy or of a view's binding. Only the view's side of a binding may lack a subset."""

    src: Access
    src_subset: Subset | None
    dst: Access
    dst_subset: Subset | None


class State(Digraph[Node, Edge]):
    """An acyclic dataflow multigraph. Symbols stay fixed while it runs."""

    graph: Graph

    def __init__(self, label: str = "", id: int = -1) -> None:
        super().__init__()
        self.label, self.id = label, id
        self._accesses: dict[str, dict[Access, None]] = {}
        self._scopes: dict[Node, MapEntry | None] | None = None
        self._stale: deque[Node] = deque()
        self._connectors: dict[Node, dict[tuple[str | None, bool], list[Edge]]] = {}

    def __repr__(self) -> str:
        return f"s{self.id} ({self.label})" if self.label else f"s{self.id}"

    def nodes(self) -> list[Node]:
        return list(self._in)

    def edges(self) -> list[Edge]:
        return list(self._arcs)

    def node_count(self) -> int:
        return len(self._in)

    def accesses(self, data: str | None = None) -> list[Access]:
        """The access nodes of one container, without a search, or else all of them."""
        if data is None:
            return [node for node in self._in if isinstance(node, Access)]
        return list(self._accesses.get(data, ()))

    def scope_of(self, node: Node) -> MapEntry | None:
        """The innermost map round a node. A map's own entry and exit both lie *outside* it."""
        if self._stale:
            self._refresh_scopes()
        if self._scopes is None:
            self._scopes = {}
            for each in self.topological():
                self._scopes[each] = self._derive_scope(each, self._scopes)
        return self._scopes.get(node)

    def scopes_of(self, node: Node) -> list[MapEntry]:
        """All maps round a node, innermost first."""
        chain: list[MapEntry] = []
        while (entry := self.scope_of(node)) is not None and entry not in chain:
            chain.append(node := entry)
        return chain

    def edge_scope(self, edge: Edge) -> MapEntry | None:
        """The innermost map round an edge, whose parameters its memlet may use."""
        return edge.src if isinstance(edge.src, MapEntry) else self.scope_of(edge.src)

    def body(self, entry: MapEntry) -> list[Node]:
        """The nodes strictly between an entry and its exit, those of inner maps included."""
        roots: list[Node] = [entry]
        inside = reach(roots, lambda node: () if node is entry.exit else self._out[node].values())
        return [node for node in inside if node is not entry.exit]

    def children(self, entry: MapEntry | None) -> list[Node]:
        """The nodes directly in a map, or at the top level."""
        return [node for node in (self._in if entry is None else self.body(entry)) if self.scope_of(node) is entry]

    def edges_before(self, edge: Edge) -> list[Edge]:
        """The edges that continue into this one through a map entry or exit."""
        if not isinstance(edge.src, _BORDERS) or not (edge.src_conn or "").startswith("OUT_"):
            return []
        return self.edges_at(edge.src, f"IN_{(edge.src_conn or '')[4:]}", incoming=True)

    def edges_after(self, edge: Edge) -> list[Edge]:
        """The edges that continue this one through a map entry or exit."""
        if not isinstance(edge.dst, _BORDERS) or not (edge.dst_conn or "").startswith("IN_"):
            return []
        return self.edges_at(edge.dst, f"OUT_{(edge.dst_conn or '')[3:]}", incoming=False)

    def memlet_path(self, edge: Edge) -> list[Edge]:
        """The chain through an edge, from producer to consumer. At a fork it takes the first branch."""
        path = [edge]
        while isinstance(path[0].src, _BORDERS) and (before := self.edges_before(path[0])) and before[0] not in path:
            path.insert(0, before[0])
        while isinstance(path[-1].dst, _BORDERS) and (after := self.edges_after(path[-1])) and after[0] not in path:
            path.append(after[0])
        return path

    def inner_edges(self, edge: Edge) -> list[Edge]:
        """The edges that this one directly summarises. An innermost edge has none."""
        if isinstance(edge.dst, MapEntry):
            return self.edges_after(edge)
        return self.edges_before(edge) if isinstance(edge.src, MapExit) else []

    def memlet_tree(self, edge: Edge) -> list[Edge]:
        """An edge, then all that it summarises at any depth."""
        return [edge, *reach([edge], self.inner_edges)]

    def leaf_edges(self, edge: Edge) -> list[Edge]:
        """The real accesses that an edge stands for: itself, if it is innermost."""
        return [each for each in self.memlet_tree(edge) if not self.inner_edges(each)]

    def copy_of(self, edge: Edge) -> Copy | None:
        """For an innermost edge whose path joins two access nodes (view bindings too): who indexes what."""
        path = self.memlet_path(edge)
        src, dst, memlet = path[0].src, path[-1].dst, edge.memlet
        if memlet.is_empty or not isinstance(src, Access) or not isinstance(dst, Access):
            return None
        if memlet.data == src.data:
            return Copy(src, memlet.subset, dst, memlet.other_subset)
        return Copy(src, memlet.other_subset, dst, memlet.subset)

    def view_edge(self, node: Access) -> Edge | None:
        """The edge that binds a view's access node. If there is one on each side, the in-edge."""
        incoming = (edge for edge in self._in[node] if edge.dst_conn == VIEWS)
        outgoing = (edge for edge in self._out[node] if edge.src_conn == VIEWS)
        return next(incoming, None) or next(outgoing, None)

    def viewed(self, node: Access) -> Access | None:
        """The access node at the far end of a view's binding, which may be another view."""
        edge = self.view_edge(node)
        copy = None if edge is None else self.copy_of(edge)
        return None if copy is None else copy.src if copy.dst is node else copy.dst

    def storage_of(self, node: Access) -> Access:
        """The access node whose memory this one uses: itself, unless it is a view."""
        seen = {node: None}
        while (viewed := self.viewed(node)) is not None and viewed not in seen:
            seen[node := viewed] = None
        return node

    def edges_at(self, node: Node, connector: str, incoming: bool) -> list[Edge]:
        """The edges of one connector, without a search: a map may have thousands."""
        index = self._connectors.get(node)
        if index is None:
            index = self._connectors[node] = {}
            for edge in self._in[node]:
                index.setdefault((edge.dst_conn, True), []).append(edge)
            for edge in self._out[node]:
                index.setdefault((edge.src_conn, False), []).append(edge)
        return list(index.get((connector, incoming), ()))

    def _forget_connectors(self, src: Node, dst: Node) -> None:
        if self._connectors:
            self._connectors.pop(src, None)
            self._connectors.pop(dst, None)

    def _derive_scope(self, node: Node, scopes: dict[Node, MapEntry | None]) -> MapEntry | None:
        if isinstance(node, MapExit):
            return scopes.get(node.entry)
        for before in self._in[node].values():
            return before if isinstance(before, MapEntry) else scopes.get(before)
        return None

    def _refresh_scopes(self) -> None:
        """Follow edits only as far as they change scopes, so that an edit costs no more in a large state."""
        scopes, stale = self._scopes, self._stale
        budget = len(stale) + len(self._arcs)
        while stale and scopes is not None:
            node = stale.popleft()
            if node in self._in and (scope := self._derive_scope(node, scopes)) is not scopes.get(node):
                scopes[node] = scope
                stale.extend(self._out[node].values())
                if isinstance(node, MapEntry):
                    stale.append(node.exit)
            budget -= 1
            if budget < 0:
                self._scopes = scopes = None
        stale.clear()

    def _insert(self, vertex: Node) -> None:
        super()._insert(vertex)
        vertex.state = self
        if isinstance(vertex, Access):
            self._accesses.setdefault(vertex.data, {})[vertex] = None
            self.graph._accesses.setdefault(vertex.data, {})[vertex] = None
        self._mark_stale(vertex)

    def _delete(self, vertex: Node) -> None:
        super()._delete(vertex)
        if isinstance(vertex, Access):
            del self._accesses[vertex.data][vertex], self.graph._accesses[vertex.data][vertex]

    def _link(self, arc: Edge, src: Node, dst: Node) -> None:
        super()._link(arc, src, dst)
        self._mark_stale(dst)
        self._forget_connectors(src, dst)

    def _unlink(self, arc: Edge) -> None:
        self._mark_stale(self._arcs[arc][1])
        self._forget_connectors(*self._arcs[arc])
        super()._unlink(arc)

    def _mark_stale(self, node: Node) -> None:
        if self._scopes is not None:
            self._stale.append(node)


@dataclass(eq=False, repr=False, slots=True)
class Transition:
    """When `src` has finished, the one transition whose condition holds is taken; with none, the graph ends.

    Two that hold at once are an error. The assignments then run one after another. Conditions and values may read
    symbols, elements (`A[i]`) and scalars (`s`). Only declared symbols are assigned.
    """

    src: State
    dst: State
    condition: Expr = TRUE
    assignments: tuple[tuple[str, Expr], ...] = ()

    def __repr__(self) -> str:
        return f"s{self.src.id} -> s{self.dst.id}"

    @property
    def is_unconditional(self) -> bool:
        return self.condition == TRUE

    @property
    def names(self) -> tuple[str, ...]:
        """The symbols and containers that it reads."""
        read = [name for _, value in self.assignments for name in value.names]
        return tuple(dict.fromkeys([*self.condition.names, *read]))


class Graph(Digraph[State, Transition]):
    """A program, or a graph nested in one. `symbols` maps names to dtypes; map parameters are not among them."""

    start: State

    def __init__(self, name: str = "main") -> None:
        super().__init__()
        self.name = name
        self.containers: dict[str, Container] = {}
        self.symbols: dict[str, str] = {}
        #: Values for symbols that `make_inputs` uses instead of making them up.
        self.defaults: dict[str, int | float] = {}
        self.parent: Nested | None = None
        #: In the outermost graph, the first id that was never given out.
        self.next_id = 0
        self._accesses: dict[str, dict[Access, None]] = {}

    def __repr__(self) -> str:
        return f"Graph({self.name!r})"

    def states(self) -> list[State]:
        return list(self._in)

    def transitions(self) -> list[Transition]:
        return list(self._arcs)

    def accesses(self, data: str) -> list[Access]:
        """A container's access nodes in all states, without a search."""
        return list(self._accesses.get(data, ()))

    def access_count(self, data: str) -> int:
        return len(self._accesses.get(data, ()))

    def arguments(self) -> list[Container]:
        return [container for container in self.containers.values() if not container.transient]

    def all_graphs(self) -> Iterator[Graph]:
        """This graph, then those nested in it at any depth."""
        graphs = [self]
        for graph in graphs:
            yield graph
            graphs += [node.graph for state in graph._in for node in state._in if isinstance(node, Nested)]

    def all_states(self) -> list[State]:
        return [state for graph in self.all_graphs() for state in graph._in]

    def all_nodes(self) -> list[Node]:
        return [node for state in self.all_states() for node in state._in]

    def node_count(self) -> int:
        """The number of dataflow nodes, nested graphs included."""
        return sum(state.node_count() for state in self.all_states())

    def by_id(self) -> dict[int, Node | State]:
        """Every node and state, nested graphs included."""
        states = self.all_states()
        elements: list[Node | State] = [*states, *(node for state in states for node in state._in)]
        return {element.id: element for element in elements}

    def copy(self) -> Graph:
        """An independent program with the same ids in the same order."""
        return rebuild(self)

    def __deepcopy__(self, memo: object) -> Graph:
        return self.copy()

    def _insert(self, vertex: State) -> None:
        if not self._in:
            self.start = vertex
        super()._insert(vertex)
        vertex.graph = self
        for node in vertex.accesses():
            self._accesses.setdefault(node.data, {})[node] = None

    def _delete(self, vertex: State) -> None:
        super()._delete(vertex)
        for node in vertex.accesses():
            del self._accesses[node.data][node]


def state_of(*nodes: Node) -> State:
    """The state that holds all of these nodes."""
    state = nodes[0].state
    for node in nodes:
        if node not in state:
            raise IRError(f"{node} is not in state {state}")
    return state


def contents(holder: Graph | State | Node) -> list[Node | State]:
    """The states and nodes within something at any depth, each followed by what it holds."""
    if isinstance(holder, Node):
        return contents(holder.graph) if isinstance(holder, Nested) else []
    parts = holder.states() if isinstance(holder, Graph) else holder.nodes()
    return [inner for part in parts for inner in (part, *contents(part))]


def far_end(edge: Edge, source: bool) -> Node:
    """Where the path through an edge starts, or where it ends."""
    path = edge.src.state.memlet_path(edge)
    return path[0].src if source else path[-1].dst


def side_subset(edge: Edge, source: bool) -> Subset | None:
    """What an edge names of the container at its path's source, or at its target."""
    state = edge.src.state
    copy = None if state.inner_edges(edge) else state.copy_of(edge)
    if copy is None:
        return edge.memlet.subset
    return copy.src_subset if source else copy.dst_subset


def storage_name(node: Access) -> str:
    """The container whose memory a node uses. Only a view's edges are searched, as other nodes may have thousands."""
    return node.state.storage_of(node).data if node.state.graph.containers[node.data].view else node.data


def aliases_of(graph: Graph) -> dict[str, str]:
    """For each argument that may share memory with another, one name for all that share it."""
    call = graph.parent
    if call is None:
        return {}
    outer = aliases_of(call.state.graph)
    groups: dict[str, dict[str, None]] = {}
    for connector, edge, reads in connections(call):
        if isinstance(node := far_end(edge, source=reads), Access):
            storage = storage_name(node)
            groups.setdefault(outer.get(storage, storage), {})[connector] = None
    return {name: min(group) for group in groups.values() if len(group) > 1 for name in group}


Arrange = Callable[[str, list[Any], Graph | State], list[Any]]
"""Takes the kind of some items, the items and their owner, and gives them in the order wanted."""


def _unchanged(kind: str, items: list[Any], owner: object) -> list[Any]:
    return items


def rebuild(graph: Graph, arrange: Arrange = _unchanged) -> Graph:
    """A copy with the same ids, whose parts are added in the order that `arrange` gives."""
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
