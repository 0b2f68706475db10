"""The one way to change a program, and the record that it keeps."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from anyorder.ir.code import Code, names_assigned, substitute_code
from anyorder.ir.errors import IRError
from anyorder.ir.expr import TRUE, Expr, symbol
from anyorder.ir.formats.syntax import ExprLike, as_expr, parse_code
from anyorder.ir.graph import Graph, State, Transition, contents, copy_node, pair_maps, state_of
from anyorder.ir.memory import EMPTY, Container, Memlet, memlet
from anyorder.ir.nodes import Access, Edge, MapEntry, MapExit, Nested, Node, Tasklet
from anyorder.ir.subsets import Subset, parse_subset
from anyorder.ir.symbols import range_inputs

N = TypeVar("N", bound=Node)
Assignments = Mapping[str, ExprLike] | Iterable[tuple[str, ExprLike]]


class Change(NamedTuple):
    """One entry of the record, as plain data."""

    action: str  # "added", "removed", "modified" or "replaced"
    kind: str  # "node" or "state"
    id: int
    by: tuple[int, ...] = ()  # What stands for a replaced node or state from now on.


class Editor:
    """Edits a program in place, its nested graphs included, and appends to `changes`.

    A change to an edge modifies both of its nodes, a change to a transition both of its states, and a change to a
    container its access nodes. Nothing is validated here: a program may be broken between two edits.
    """

    def __init__(self, program: Graph) -> None:
        self.program = program
        self.changes: list[Change] = []
        self._name_counts: dict[str, int] = {}

    # Containers and symbols

    def set_container(self, graph: Graph, container: Container) -> Container:
        """Add a container, or replace the one of that name."""
        graph.containers[container.name] = container
        self._record("modified", *graph.accesses(container.name))
        return container

    def remove_container(self, graph: Graph, name: str) -> None:
        del graph.containers[name]

    def add_symbol(self, graph: Graph, name: str, dtype: str = "int64") -> Expr:
        graph.symbols[name] = dtype
        return symbol(name)

    def remove_symbol(self, graph: Graph, name: str) -> None:
        del graph.symbols[name]
        graph.defaults.pop(name, None)

    def set_default(self, graph: Graph, name: str, value: int | float) -> None:
        graph.defaults[name] = value

    def fresh_name(self, graph: Graph, stem: str) -> str:
        """A name that no container or symbol of the graph has."""
        name = stem
        while name in graph.containers or name in graph.symbols:
            self._name_counts[stem] = self._name_counts.get(stem, 0) + 1
            name = f"{stem}_{self._name_counts[stem]}"
        return name

    # States and transitions

    def add_state(self, graph: Graph, label: str = "") -> State:
        """The first state of a graph is its start."""
        state = State(label, self._new_id())
        graph._insert(state)
        self._record("added", state)
        return state

    def set_start(self, state: State) -> None:
        state.graph.start = state
        self._record("modified", state)

    def remove_state(self, state: State, replaced_by: Iterable[Node | State] = ()) -> None:
        """Remove a state with its transitions and whatever it still holds. If it is the start, set another."""
        for transition in state.graph.all_edges(state):
            self.remove_transition(transition)
        state.graph._delete(state)
        self._record_removal(state, replaced_by)

    def move_state(self, state: State, graph: Graph) -> None:
        """Move a state and its contents to another graph, keeping their ids. Its transitions are removed."""
        for transition in state.graph.all_edges(state):
            self.remove_transition(transition)
        state.graph._delete(state)
        graph._insert(state)
        self._record("modified", state, *state.nodes())

    def add_transition(
        self, src: State, dst: State, condition: ExprLike = TRUE, assignments: Assignments = ()
    ) -> Transition:
        if src not in src.graph or dst not in src.graph:
            raise IRError(f"{src} and {dst} are not in one graph")
        transition = Transition(src, dst, as_expr(condition), tuple(_expressions(assignments)))
        src.graph._link(transition, src, dst)
        self._record("modified", src, dst)
        return transition

    def remove_transition(self, transition: Transition) -> None:
        transition.src.graph._unlink(transition)
        self._record("modified", transition.src, transition.dst)

    def update_transition(self, transition: Transition, **fields: Any) -> Transition:
        """Set any of src, dst, condition and assignments, in place."""
        graph = transition.src.graph
        self._record("modified", transition.src, transition.dst)
        for name, value in fields.items():
            setattr(transition, name, value)
        transition.condition = as_expr(transition.condition)
        transition.assignments = tuple(_expressions(transition.assignments))
        if "src" in fields or "dst" in fields:
            graph._unlink(transition)
            graph._link(transition, transition.src, transition.dst)
            self._record("modified", transition.src, transition.dst)
        return transition

    # Nodes

    def add_access(self, state: State, data: str, setzero: bool = False) -> Access:
        return self._add(state, Access(data, setzero))

    def add_tasklet(
        self,
        state: State,
        inputs: Iterable[str],
        outputs: Iterable[str],
        code: Code | str,
        *,
        label: str = "",
        locals: Mapping[str, str] | None = None,
        side_effects: bool = False,
    ) -> Tasklet:
        body = parse_code(code) if isinstance(code, str) else code
        declared = tuple((locals or {}).items())
        return self._add(state, Tasklet(label, tuple(inputs), tuple(outputs), body, declared, side_effects))

    def add_map(
        self, state: State, params: Iterable[str], ranges: Subset | str, *, label: str = "", schedule: str = "parallel"
    ) -> tuple[MapEntry, MapExit]:
        spans = parse_subset(ranges) if isinstance(ranges, str) else ranges
        entry = self._add(state, MapEntry(label, tuple(params), spans, schedule))
        entry.exit = self._add(state, MapExit(entry))
        return entry, entry.exit

    def add_nested(
        self,
        state: State,
        graph: Graph,
        inputs: Iterable[str],
        outputs: Iterable[str],
        symbol_mapping: Assignments = (),
    ) -> Nested:
        """Nest a graph, which the node then owns. What the graph already holds gets new ids, so to keep ids, nest
        an empty graph and use `move_state`."""
        graph.parent = Nested(graph, tuple(inputs), tuple(outputs), dict(_expressions(symbol_mapping)))
        return self._add(state, graph.parent)

    def update_node(self, node: N, **fields: Any) -> N:
        """Set fields of a node in place, such as `data="B"` or `code=...`. Its edges stay as they are."""
        if isinstance(node, Access) and "data" in fields:
            for index in (node.state._accesses, node.state.graph._accesses):
                del index[node.data][node]
                index.setdefault(fields["data"], {})[node] = None
        for name, value in fields.items():
            if name in ("id", "state") or not hasattr(node, name):
                raise IRError(f"{node} has no field {name} that can be set")
            setattr(node, name, value)
        self._record("modified", node)
        return node

    def remove_node(self, node: Node, replaced_by: Iterable[Node | State] = ()) -> None:
        """Remove a node with its edges. A map's entry and exit are removed one by one."""
        for edge in node.state.all_edges(node):
            self.remove_edge(edge)
        node.state._delete(node)
        self._record_removal(node, replaced_by)

    def merge_nodes(self, node: Node, into: Node) -> None:
        """Give all edges of a node to another in its state, which replaces it. Edges between the two are removed."""
        for edge in state_of(node, into).all_edges(node):
            if into in (edge.src, edge.dst):
                self.remove_edge(edge)
            else:
                self.update_edge(edge, **{"src" if edge.src is node else "dst": into})
        self.remove_node(node, [into])

    def move_nodes(self, nodes: Iterable[Node], state: State) -> None:
        """Move nodes to another state of any graph, with their ids and the edges among them. Other edges go."""
        moved = dict.fromkeys(nodes)
        edges = dict.fromkeys(edge for node in moved for edge in node.state.all_edges(node))
        for edge in edges:
            self.remove_edge(edge)
        for node in moved:
            self._record("modified", node, node.state, state)
            node.state._delete(node)
            state._insert(node)
        for edge in edges:
            if edge.src in moved and edge.dst in moved:
                state._link(edge, edge.src, edge.dst)

    def copy_nodes(self, nodes: Iterable[Node], state: State) -> dict[Node, Node]:
        """Add twins of nodes, with new ids and the edges among them. Returns each node's twin."""
        twins = {node: copy_node(node) for node in nodes}
        pair_maps(twins)
        edges = [edge for node in twins for edge in node.state.out_edges(node) if edge.dst in twins]
        for twin in twins.values():
            self._add(state, twin)
        for edge in edges:
            self.add_edge(twins[edge.src], edge.src_conn, twins[edge.dst], edge.dst_conn, edge.memlet)
        return twins

    # Edges

    def add_edge(
        self, src: Node, src_conn: str | None, dst: Node, dst_conn: str | None, data: Memlet | str = EMPTY
    ) -> Edge:
        edge = Edge(src, src_conn, dst, dst_conn, memlet(data) if isinstance(data, str) else data)
        state_of(src, dst)._link(edge, src, dst)
        self._record("modified", src, dst)
        return edge

    def add_ordering(self, before: Node, after: Node) -> Edge:
        return self.add_edge(before, None, after, None)

    def remove_edge(self, edge: Edge) -> None:
        edge.src.state._unlink(edge)
        self._record("modified", edge.src, edge.dst)

    def update_edge(self, edge: Edge, **fields: Any) -> Edge:
        """Set any of src, src_conn, dst, dst_conn and memlet, in place."""
        state = state_of(edge.src, fields.get("src", edge.src), fields.get("dst", edge.dst))
        self._record("modified", edge.src, edge.dst)
        state._forget_connectors(edge.src, edge.dst)
        for name, value in fields.items():
            setattr(edge, name, value)
        if "src" in fields or "dst" in fields:
            state._unlink(edge)
            state._link(edge, edge.src, edge.dst)
            self._record("modified", edge.src, edge.dst)
        return edge

    def update_memlet(self, edge: Edge, **fields: Any) -> Edge:
        """Set fields of an edge's memlet. If that changes nothing, nothing is recorded."""
        updated = replace(edge.memlet, **fields)
        return edge if updated == edge.memlet else self.update_edge(edge, memlet=updated)

    def substitute(self, nodes: Iterable[Node], edges: Iterable[Edge], values: Mapping[str, Expr]) -> None:
        """Replace symbols in these nodes' code, ranges and mappings and in these edges' memlets.

        A tasklet's own names and a map's range inputs keep their meaning. Map parameters are the caller's concern.
        """
        for node in nodes:
            if isinstance(node, Tasklet):
                self._substitute_in_tasklet(node, values)
            elif isinstance(node, MapEntry):
                self._substitute_in_ranges(node, values)
            elif isinstance(node, Nested):
                mapping = {name: value.substitute(values) for name, value in node.symbol_mapping.items()}
                if mapping != node.symbol_mapping:
                    self.update_node(node, symbol_mapping=mapping)
        for edge in edges:
            if (updated := edge.memlet.substitute(values)) != edge.memlet:
                self.update_edge(edge, memlet=updated)

    def _substitute_in_ranges(self, entry: MapEntry, values: Mapping[str, Expr]) -> None:
        supplied = {edge.dst_conn or "": edge for edge in range_inputs(entry)}
        used = {name: values[name] for name in entry.ranges.names if name in values and name not in supplied}
        incoming = [name for value in used.values() for name in value.names]
        for old, new in _step_aside(supplied, incoming, [*entry.params, *entry.ranges.names]).items():
            self.update_edge(supplied[old], dst_conn=new)
            used[old] = symbol(new)
        if (ranges := entry.ranges.substitute(used)) != entry.ranges:
            self.update_node(entry, ranges=ranges)

    def _substitute_in_tasklet(self, node: Tasklet, values: Mapping[str, Expr]) -> None:
        used = {name: values[name] for name in node.free_names if name in values}
        if not used:
            return
        incoming = [name for value in used.values() for name in value.names]
        own = (*node.inputs, *node.outputs, *names_assigned(node.code), *dict(node.locals))
        renamed = _step_aside(own, incoming, node.free_names)
        for edge in node.state.all_edges(node):
            side = "src_conn" if edge.src is node else "dst_conn"
            if getattr(edge, side) in renamed:
                self.update_edge(edge, **{side: renamed[getattr(edge, side)]})
        self.update_node(
            node,
            code=substitute_code(node.code, used | {old: symbol(new) for old, new in renamed.items()}),
            inputs=tuple(renamed.get(name, name) for name in node.inputs),
            outputs=tuple(renamed.get(name, name) for name in node.outputs),
            locals=tuple((renamed.get(name, name), dtype) for name, dtype in node.locals),
        )

    def _new_id(self) -> int:
        self.program.next_id += 1
        return self.program.next_id - 1

    def _add(self, state: State, node: N) -> N:
        state._insert(node)
        for element in (node, *contents(node)):
            element.id = self._new_id()
            self._record("added", element)
        return node

    def _record(self, action: str, *elements: Node | State) -> None:
        for element in elements:
            self.changes.append(Change(action, _kind(element), element.id))

    def _record_removal(self, element: Node | State, replaced_by: Iterable[Node | State]) -> None:
        self._record("removed", *contents(element))
        by = tuple(heir.id for heir in replaced_by)
        self.changes.append(Change("replaced" if by else "removed", _kind(element), element.id, by))


def _step_aside(own: Collection[str], incoming: Collection[str], others: Iterable[str]) -> dict[str, str]:
    """New names for those of a node's own that would capture an incoming one."""
    taken = [*own, *incoming, *others]
    renamed: dict[str, str] = {}
    for name in dict.fromkeys(name for name in own if name in incoming):
        renamed[name] = next(new for count in range(len(taken) + 1) if (new := f"{name}_{count}") not in taken)
        taken.append(renamed[name])
    return renamed


def _kind(element: Node | State) -> str:
    return "state" if isinstance(element, State) else "node"


def _expressions(assignments: Assignments) -> list[tuple[str, Expr]]:
    pairs = assignments.items() if isinstance(assignments, Mapping) else assignments
    return [(name, as_expr(value)) for name, value in pairs]
