"""Which containers hold values that matter on either side of a region. In doubt, they do."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from anyorder.ir.cutouts.regions import NodeRegion, Region, StateRegion
from anyorder.ir.graph import Graph, State, side_subset, storage_name
from anyorder.ir.nodes import VIEWS, Access, Edge, data_edges, reads_back
from anyorder.ir.subsets import Subset
from anyorder.ir.symbols import facts_at, lifetimes


@dataclass
class Usage:
    """What some edges do to memory. A view counts as the container beneath it."""

    #: Read, perhaps before these edges have written what is read.
    exposed: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    #: Surely overwritten in full.
    killed: set[str] = field(default_factory=set)


def _needs_old_value(edge: Edge) -> bool:
    return any(each.memlet.wcr or reads_back(each) for each in edge.src.state.memlet_tree(edge))


def _surely_written(edge: Edge) -> Subset | None:
    memlet = edge.memlet
    if memlet.dynamic or memlet.volume is not None or _needs_old_value(edge) or VIEWS in (edge.src_conn, edge.dst_conn):
        return None
    if any(leaf.src_conn == VIEWS for leaf in edge.src.state.leaf_edges(edge)):
        return None
    return side_subset(edge, source=False)


class Liveness:
    """A backward dataflow analysis of one graph, by whole containers."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.facts = facts_at(graph)
        containers = graph.containers.values()
        #: The containers whose values outlive the call.
        self.lasting = {each.name for each in containers if not each.transient or each.lifetime == "persistent"}
        self.usages = {state: self.usage(state, state.edges()) for state in graph.states()}

    @cached_property
    def carried(self) -> set[str]:
        """The containers that keep their values from one state to the next."""
        return {name for name, home in lifetimes(self.graph).items() if home is self.graph}

    def usage(self, state: State, edges: Iterable[Edge]) -> Usage:
        usage = Usage()
        sure: dict[Access, list[Subset]] = {}
        reads: list[tuple[Access, Subset | None]] = []
        for edge in data_edges(edges):
            if isinstance(edge.src, Access) and edge.src_conn != VIEWS:
                reads.append((edge.src, side_subset(edge, source=True)))
            if isinstance(edge.dst, Access) and edge.dst_conn != VIEWS:
                name = storage_name(edge.dst)
                usage.written.add(name)
                if _needs_old_value(edge):
                    reads.append((edge.dst, None))
                if name == edge.dst.data and (subset := _surely_written(edge)) is not None:
                    sure.setdefault(edge.dst, []).append(subset)
        killers: dict[str, list[Access]] = {}
        for node, subsets in sure.items():
            if state.scope_of(node) is None and self._covered(self.graph.containers[node.data].whole, subsets):
                killers.setdefault(node.data, []).append(node)
        usage.killed.update(killers)
        for node, subset in reads:
            name = storage_name(node)
            if name not in usage.exposed and not self._covered(subset, sure.get(node, [])):
                earlier = [killer for killer in killers.get(name, []) if killer is not node]
                if not earlier or state.ancestors(node).keys().isdisjoint(earlier):
                    usage.exposed.add(name)
        return usage

    def _covered(self, subset: Subset | None, written: list[Subset]) -> bool:
        return subset is not None and any(each.covers(subset, self.facts) for each in written)

    def live_after(self, at_end: set[str]) -> dict[State, set[str]]:
        """For each state, the containers whose values may be read once it has run."""
        graph = self.graph
        live = {state: set() if _always_continues(state) else set(at_end) for state in graph.states()}
        pending = deque(reversed(live))
        while pending:
            state = pending.popleft()
            wanted = self.live_before(state, live[state])
            for transition in graph.in_edges(state):
                needed = wanted | {name for name in transition.names if name in graph.containers}
                if not needed <= live[transition.src]:
                    live[transition.src] |= needed
                    pending.append(transition.src)
        return live

    def live_before(self, state: State, after: set[str]) -> set[str]:
        return self.usages[state].exposed | (after - self.usages[state].killed)

    def read_after(self, region: Region) -> set[str]:
        live = self.live_after(self.lasting)
        if isinstance(region, NodeRegion):
            later = region.core | region.border | region.state.descendants(*region.core)
            edges = [e for e in region.state.edges() if e not in region.edges and (e.src in later or e.dst in later)]
            return self.lasting | (live[region.state] & self.carried) | _read_by(edges)
        inside = set(region.states)
        needed = set(self.lasting)
        for state in region.states:
            for transition in self.graph.out_edges(state):
                if transition.dst not in inside:
                    needed |= self.live_before(transition.dst, live[transition.dst]) | set(transition.names)
        return needed & self.carried

    def defined_before(self, region: Region) -> set[str]:
        graph, defined = self.graph, set(self.lasting)
        if isinstance(region, StateRegion):
            inside = set(region.states)
            entering = [state for state in graph.predecessors(region.states[0]) if state not in inside]
            earlier = [*entering, *graph.ancestors(*entering)]
            outside = [node for state in graph.states() if state not in inside for node in state.accesses()]
        else:
            earlier = list(graph.ancestors(region.state))
            # A write that follows only part of the region may still run before the rest of it.
            edges = [edge for edge in region.state.edges() if edge not in region.edges]
            defined |= self.usage(region.state, edges).written
            kept = region.core | region.border
            outside = [node for state in graph.states() for node in state.accesses() if node not in kept]
        for state in earlier:
            defined |= self.usages[state].written & self.carried
        return defined | {node.data for node in outside if node.setzero}


def _read_by(edges: list[Edge]) -> set[str]:
    nodes = [edge.src for edge in data_edges(edges) if edge.src_conn != VIEWS]
    nodes += [edge.dst for edge in data_edges(edges) if _needs_old_value(edge)]
    return {storage_name(node) for node in nodes if isinstance(node, Access)}


def _always_continues(state: State) -> bool:
    return any(transition.is_unconditional for transition in state.graph.out_edges(state))
