"""Where symbols are used, what is known of their values, and how long transients live."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable

from anyorder.ir.algebra import proves_le
from anyorder.ir.expr import ONE, ZERO, Expr
from anyorder.ir.graph import Graph, State, Transition
from anyorder.ir.nodes import Access, Edge, MapEntry, Nested, Node, Tasklet

_Facts = dict[str, tuple[Expr | None, Expr | None]]


def range_inputs(entry: MapEntry) -> list[Edge]:
    """The edges that bring a value for a map's ranges."""
    return [edge for edge in entry.state.in_edges(entry) if edge.dst_conn and not edge.dst_conn.startswith("IN_")]


def node_names(node: Node) -> tuple[str, ...]:
    """The symbols and outer map parameters that a node itself uses, apart from its edges."""
    if isinstance(node, Access):
        container = node.state.graph.containers.get(node.data)
        return () if container is None else container.names
    if isinstance(node, Tasklet):
        return node.free_names
    if isinstance(node, MapEntry):
        supplied = [edge.dst_conn for edge in range_inputs(node)]
        return tuple(name for name in node.ranges.names if name not in supplied)
    if isinstance(node, Nested):
        return tuple(name for value in node.symbol_mapping.values() for name in value.names)
    return ()


def symbols_in(nodes: Iterable[Node]) -> set[str]:
    """The symbols and map parameters that nodes, their edges and their containers' layouts read."""
    names: set[str] = set()
    for node in nodes:
        names.update(node_names(node), *(edge.memlet.names for edge in node.state.all_edges(node)))
    return names


def parameters_in(nodes: Iterable[Node]) -> set[str]:
    return {param for node in nodes if isinstance(node, MapEntry) for param in node.params}


def read_by_transitions(graph: Graph) -> set[str]:
    return {name for transition in graph.transitions() for name in transition.names}


def unused_containers(graph: Graph) -> list[str]:
    read = read_by_transitions(graph)
    return [name for name in graph.containers if name not in read and not graph.access_count(name)]


def parameters(scope: MapEntry | None) -> list[str]:
    """The parameters of a map and of all maps round it."""
    if scope is None:
        return []
    return [param for entry in (scope, *scope.state.scopes_of(scope)) for param in entry.params]


def state_symbols(state: State) -> list[str]:
    """The symbols that a state uses."""
    uses = [(names, state.scope_of(node)) for node in state.nodes() if (names := node_names(node))]
    uses += [(names, state.edge_scope(edge)) for edge in state.edges() if (names := edge.memlet.names)]
    bound = {scope: parameters(scope) for scope in dict.fromkeys(scope for _, scope in uses)}
    return list(dict.fromkeys(name for names, scope in uses for name in names if name not in bound[scope]))


def transition_symbols(transition: Transition) -> list[str]:
    """The symbols whose old values a transition uses."""
    containers = transition.src.graph.containers
    used = list(transition.condition.names)
    assigned: list[str] = []
    for target, value in transition.assignments:
        used += [name for name in value.names if name not in assigned]
        assigned.append(target)
    layouts = [name for data in used if data in containers for name in containers[data].names]
    return [name for name in dict.fromkeys(used + layouts) if name not in containers]


def assigned_symbols(graph: Graph) -> dict[str, None]:
    """The symbols that some transition assigns, as an ordered set."""
    return dict.fromkeys(name for transition in graph.transitions() for name, _ in transition.assignments)


def used_symbols(graph: Graph) -> set[str]:
    """The symbols that some state or transition uses or assigns."""
    uses = [*map(state_symbols, graph.states()), *map(transition_symbols, graph.transitions())]
    return set(assigned_symbols(graph)).union(*uses)


def free_symbols(graph: Graph) -> list[str]:
    """The symbols that the caller supplies, in alphabetical order: those that some path uses before assigning them.

    A use in a state that cannot be reached counts if nothing assigns the symbol.
    """
    bits = {name: 1 << position for position, name in enumerate(graph.symbols)}
    if not bits:
        return []

    def mask(names: list[str]) -> int:
        return sum(bits.get(name, 0) for name in dict.fromkeys(names))

    live = {
        state: mask(state_symbols(state) + [name for out in graph.out_edges(state) for name in transition_symbols(out)])
        for state in graph.states()
    }
    free = mask([name for container in graph.arguments() for name in container.names])
    never_assigned = ~mask(list(assigned_symbols(graph)))
    for used in live.values():
        free |= used & never_assigned
    pending = deque(reversed(live))
    while pending:
        state = pending.popleft()
        for transition in graph.in_edges(state):
            wanted = live[state] & ~never_assigned & ~mask([name for name, _ in transition.assignments])
            if wanted & ~live[transition.src]:
                live[transition.src] |= wanted
                pending.append(transition.src)
    free |= live[graph.start] if live else 0
    return sorted(name for name, bit in bits.items() if free & bit)


def facts_at(graph: Graph, node: Node | None = None) -> _Facts:
    """Bounds that hold wherever a node runs: of symbols that are an argument's size, and of the maps round it."""
    assigned = assigned_symbols(graph)
    facts: _Facts = {
        size.name: (ONE if graph.parent is None else ZERO, None)
        for container in graph.arguments()
        for size in container.shape
        if size.op == "name" and size.name not in assigned
    }
    if graph.parent is not None:
        outer = facts_at(graph.parent.state.graph, graph.parent)
        for name, value in graph.parent.symbol_mapping.items():
            if name not in assigned and graph.symbols.get(name) == "int64" and proves_le(ONE, value, outer):
                facts[name] = ONE, None
    facts = dict(sorted(facts.items(), key=lambda fact: fact[0]))
    for entry in reversed(node.state.scopes_of(node)) if node is not None else ():
        hidden = [*entry.params, *(edge.dst_conn for edge in range_inputs(entry))]
        bounds = {param: span.bounds(facts) for param, span in zip(entry.params, entry.ranges, strict=True)}
        facts = {name: limits for name, limits in facts.items() if name not in bounds} | bounds
        facts = {
            name: (_unless_hidden(low, hidden), _unless_hidden(high, hidden)) for name, (low, high) in facts.items()
        }
    return facts


def _unless_hidden(bound: Expr | None, hidden: list[str | None]) -> Expr | None:
    return None if bound is None or any(name in hidden for name in bound.names) else bound


def lifetimes(graph: Graph) -> dict[str, MapEntry | State | Graph]:
    """For each container, the scope on whose entry it is made anew."""
    shared = read_by_transitions(graph)
    return {name: graph if name in shared else _dataflow_lifetime(graph, name) for name in graph.containers}


def lifetime_of(graph: Graph, name: str) -> MapEntry | State | Graph:
    return graph if name in read_by_transitions(graph) else _dataflow_lifetime(graph, name)


def _dataflow_lifetime(graph: Graph, name: str) -> MapEntry | State | Graph:
    container = graph.containers[name]
    nodes = graph.accesses(name) if container.transient and container.lifetime == "scope" else []
    if not nodes or any(node.state is not nodes[0].state for node in nodes):
        return graph
    state = nodes[0].state
    common = state.scopes_of(nodes[0])
    for node in nodes[1:]:
        common = [entry for entry in state.scopes_of(node) if entry in common]
    return common[0] if common else state
