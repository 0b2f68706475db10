"""Grows a choice of nodes and states into a region that can run alone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from anyorder.ir.digraph import reach, reverse_postorder
from anyorder.ir.errors import IRError
from anyorder.ir.graph import Graph, State, aliases_of, far_end, storage_name
from anyorder.ir.nodes import Access, Edge, MapEntry, MapExit, Nested, Node, data_edges


@dataclass
class StateRegion:
    """Whole states. Control enters only at the first."""

    graph: Graph
    states: list[State]

    def containers(self) -> list[str]:
        nodes = [node.data for state in self.states for node in state.accesses()]
        exits = [name for state in self.states for out in self.graph.out_edges(state) for name in out.names]
        return [name for name in dict.fromkeys(nodes + exits) if name in self.graph.containers]


@dataclass
class NodeRegion:
    """Nodes of one scope, with the maps among them whole. No path leaves `core` and comes back."""

    graph: Graph
    state: State
    scope: MapEntry | None
    core: dict[Node, None]
    #: The access nodes that the core needs besides, for its connectors and views.
    border: dict[Node, None] = field(default_factory=dict)
    #: What the region runs, with the edges that cross the border of its scope.
    edges: dict[Edge, None] = field(default_factory=dict)

    def containers(self) -> list[str]:
        nodes = [far_end(edge, source) for edge in data_edges(self.edges) for source in (True, False)]
        return list(dict.fromkeys(storage_name(node) for node in nodes if isinstance(node, Access)))


Region = StateRegion | NodeRegion


def region_of(program: Graph, ids: Iterable[int]) -> Region:
    known = program.by_id()
    chosen = sorted(set(ids))
    if unknown := [id for id in chosen if id not in known]:
        raise IRError(f"the program has no node or state with the id {unknown[0]}")
    if not chosen:
        raise IRError("a cutout needs at least one node or state")
    region = _region(_in_one_graph([known[id] for id in chosen]))
    while region.graph.parent is not None and _arguments_alias(region, region.graph.parent):
        region = _region([region.graph.parent])
    return region


def _graph_of(element: Node | State) -> Graph:
    return element.graph if isinstance(element, State) else element.state.graph


def _in_one_graph(chosen: list[Node | State]) -> list[Node | State]:
    """Replace what lies deeper than the innermost common graph by the node that holds it."""
    ladders = []
    for element in chosen:
        ladder = {_graph_of(element): element}
        while (parent := _graph_of(element).parent) is not None:
            ladder[parent.state.graph] = element = parent
        ladders.append(ladder)
    common = next(graph for graph in ladders[0] if all(graph in ladder for ladder in ladders))
    return [ladder[common] for ladder in ladders]


def _arguments_alias(region: Region, call: Nested) -> bool:
    """Whether the region may write under one name what it reaches under another, which only the caller knows."""
    aliases = aliases_of(region.graph)
    shared = {name: aliases[name] for name in region.containers() if name in aliases}
    names_of = Counter(shared.values())
    return any(names_of[memory] > 1 for name, memory in shared.items() if name in call.outputs)


def _region(chosen: list[Node | State]) -> Region:
    states = list(dict.fromkeys(each if isinstance(each, State) else each.state for each in chosen))
    nodes = [each for each in chosen if isinstance(each, Node)]
    return _node_region(nodes) if len(states) == 1 and len(nodes) == len(chosen) else _state_region(states)


def _state_region(chosen: list[State]) -> StateRegion:
    graph = chosen[0].graph
    reachable = {graph.start: None} | graph.descendants(graph.start)
    live = [state for state in chosen if state in reachable]
    entry = _common_dominator(graph, live) if len(live) > 1 else (live or chosen)[0]

    def before(state: State) -> list[State]:
        return [] if state is entry else [other for other in graph.predecessors(state) if other in reachable]

    inside = {*chosen, *reach(live, before)}
    return StateRegion(graph, [entry, *(state for state in graph.states() if state in inside and state is not entry)])


def _common_dominator(graph: Graph, states: list[State]) -> State:
    import networkx as nx  # Importing it takes longer than most commands run.

    parents = nx.immediate_dominators(graph.networkx(), graph.start)
    candidates = set(states)
    # A dominator comes before all that it dominates, so the last of several candidates gives way to its own.
    for state in reversed(reverse_postorder([graph.start], graph.successors)):
        if state in candidates and len(candidates) > 1:
            candidates.remove(state)
            candidates.add(parents[state])
    return candidates.pop()


def _node_region(chosen: list[Node]) -> NodeRegion:
    state = chosen[0].state
    ladders = [[node, *state.scopes_of(node)] for node in chosen]
    scope = next((entry for entry in state.scopes_of(chosen[0]) if all(entry in each[1:] for each in ladders)), None)
    roots = [ladder[-1] if scope is None else ladder[ladder.index(scope) - 1] for ladder in ladders]
    core = _convex(state, roots)
    while late := _late_copy_sources(state, scope, core):
        core = _convex(state, [*core, *late])
    region = NodeRegion(state.graph, state, scope, core)
    for node in core:
        for edge in state.all_edges(node):
            other = edge.src if edge.dst is node else edge.dst
            if other in core or (not edge.memlet.is_empty and _belongs_to(node, other)):
                _include(region, edge)
        _include_binding(region, node)
    return region


def _belongs_to(node: Node, other: Node) -> bool:
    """Whether the data edge between a core node and a neighbour is the region's work.

    A copy to or from a neighbouring access node is not, but one across the scope's border has no other owner.
    """
    scope = node.state.scope_of(node)
    crosses = scope is not None and other in (scope, scope.exit)
    return crosses or not isinstance(node, Access)


def _convex(state: State, nodes: list[Node]) -> dict[Node, None]:
    """The nodes, with maps made whole and with whatever lies on a path from one to another."""
    inside = set(nodes)
    inside.update(node.exit for node in nodes if isinstance(node, MapEntry))
    inside.update(node.entry for node in nodes if isinstance(node, MapExit))
    ends = [node for node in state.nodes() if node in inside]
    after = state.descendants(*ends)
    inside.update(node for node in state.ancestors(*ends) if node in after)
    for node in state.nodes():
        if isinstance(node, MapEntry) and node in inside:
            inside.update(state.body(node))
    return {node: None for node in state.nodes() if node in inside}


def _late_copy_sources(state: State, scope: MapEntry | None, core: dict[Node, None]) -> list[Node]:
    """A copy into the core from outside runs before it, unless an empty edge holds it back. Then it must come in."""
    late: list[Node] = []
    for node in core:
        edges = state.in_edges(node) if isinstance(node, Access) else []
        if any(edge.memlet.is_empty and edge.src in core for edge in edges):
            late += [edge.src for edge in edges if isinstance(edge.src, Access) and not edge.memlet.is_empty]
    return [node for node in late if node not in core and state.scope_of(node) is scope]


def _include(region: NodeRegion, edge: Edge) -> None:
    region.edges[edge] = None
    for end in (edge.src, edge.dst):
        if isinstance(end, Access) and end not in region.core and end not in region.border:
            region.border[end] = None
            _include_binding(region, end)


def _include_binding(region: NodeRegion, node: Node) -> None:
    if isinstance(node, Access) and (edge := region.state.view_edge(node)) is not None:
        _include(region, edge)
