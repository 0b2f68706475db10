"""MapFusion: a map and the map that reads its results become one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from anyorder.ir import Editor, Graph, Memlet, Subset, container, free_connector, symbol
from anyorder.ir.nodes import Access, Edge, MapEntry, MapExit, Node, Tasklet
from anyorder.ir.symbols import range_inputs, read_by_transitions
from anyorder.passes.analysis.footprint import Footprint, footprint
from anyorder.passes.analysis.iterations import iteration_touches, meet_across_iterations
from anyorder.passes.analysis.placement import index_counts
from anyorder.passes.analysis.timeline import completion
from anyorder.passes.analysis.touches import MemoryModel, Touch
from anyorder.passes.base import Pass, check
from anyorder.passes.parameters import names_inside, rename_parameters, unused_parameters
from anyorder.passes.surgery import cut, order


class MapPair:
    """Two maps in one scope, with the access nodes that the first writes and the second reads."""

    def __init__(self, first: MapEntry, second: MapEntry, memory: MemoryModel) -> None:
        self.first, self.second, self.state, self.memory = first, second, first.state, memory
        between = [node for node in self.state.successors(first.exit) if second in self.state.successors(node)]
        containers = self.state.graph.containers
        self.intermediates = [node for node in between if isinstance(node, Access) and not containers[node.data].view]

    def __str__(self) -> str:
        return f"{self.first} -> {self.second}"

    def writes(self, node: Access) -> list[Edge]:
        """The edges inside the first map that lead to an intermediate."""
        outer = [edge for edge in self.state.in_edges(node) if edge.src is self.first.exit]
        return [inner for edge in outer for inner in self.state.inner_edges(edge)]

    def reads(self, node: Access) -> list[Edge]:
        outer = [edge for edge in self.state.out_edges(node) if edge.dst is self.second]
        return [inner for edge in outer for inner in self.state.inner_edges(edge)]

    def covering_writes(self) -> Iterator[list[Footprint]]:
        """For each read of an intermediate, the writes of the same iteration that cover it."""
        for node in self.intermediates:
            written = [footprint(edge, True) for edge in self.writes(node)]
            for edge in self.reads(node):
                read = _by_position(footprint(edge, False).subset, self.second)
                yield [each for each in written if _by_position(each.subset, self.first).covers(read)]

    @cached_property
    def conflicts(self) -> list[tuple[Touch, Touch]]:
        """Touches of one memory by both maps, with a write among them, apart from the flow through intermediates."""
        earlier, later = self._touches(self.first), self._touches(self.second)
        pairs = ((ours, theirs) for ours in earlier for theirs in later if ours.memory == theirs.memory)
        return [(ours, theirs) for ours, theirs in pairs if self._conflict(ours, theirs)]

    def _conflict(self, ours: Touch, theirs: Touch) -> bool:
        flows = ours.node is theirs.node and ours.node in self.intermediates
        return (ours.writes or theirs.writes) and not flows

    def _touches(self, entry: MapEntry) -> list[Touch]:
        touches = iteration_touches(self.memory, self.state, entry)
        return [replace(each, subset=each.subset and _by_position(each.subset, entry)) for each in touches]

    def can_keep_order(self, ours: Touch, theirs: Touch) -> bool:
        """Whether two touches meet within an iteration only, where an edge can order them."""
        spans = dict(zip(_positions(self.first), self.first.ranges, strict=True))
        if meet_across_iterations(ours, theirs, spans):
            return False
        return completion(ours.actor) is not self.first.exit and _gate(theirs.actor) is not self.second


def _positions(entry: MapEntry) -> list[str]:
    """Names for the parameters that both maps share, and that no symbol can have."""
    return [f"${position}" for position in range(len(entry.params))]


def _by_position(subset: Subset, entry: MapEntry) -> Subset:
    return subset.substitute(dict(zip(entry.params, map(symbol, _positions(entry)), strict=True)))


def _gate(actor: Node | Edge) -> Node:
    """The node whose predecessors a node or a copy waits for."""
    if isinstance(actor, Node):
        return actor
    return actor.dst if isinstance(actor.dst, Access) else actor.src


class MapFusion(Pass[MapPair]):
    """Fuses a map with the one that consumes its results. A scalar between them becomes private to an iteration."""

    resumes = True

    def match(self, graph: Graph) -> Iterator[MapPair]:
        memory = MemoryModel(graph)
        for state in graph.states():
            for first in state.topological():
                if isinstance(first, MapEntry) and first in state:
                    yield from self._consumers(first, memory)

    def _consumers(self, first: MapEntry, memory: MemoryModel) -> Iterator[MapPair]:
        state = first.state
        results = [node for node in state.successors(first.exit) if isinstance(node, Access)]
        for second in dict.fromkeys(later for node in results for later in state.successors(node)):
            if isinstance(second, MapEntry):
                yield MapPair(first, second, memory)

    @check
    def same_ranges(self, match: MapPair) -> bool:
        """The ranges are equal, whatever the parameters are called."""
        first, second = match.first, match.second
        return first.ranges == second.ranges and not range_inputs(first) and not range_inputs(second)

    @check
    def no_other_path(self, match: MapPair) -> bool:
        """Nothing but the intermediates lies between the maps, and only the first map leads to those."""
        state, end = match.state, match.first.exit
        if any(state.predecessors(node) != [end] for node in match.intermediates):
            return False
        others = [node for node in state.predecessors(match.second) if node is not end]
        others = [node for node in others if node not in match.intermediates]
        return end not in state.ancestors(*others)

    @check
    def no_conflict_resolution(self, match: MapPair) -> bool:
        """No intermediate is written with a WCR: its value is complete only when the whole map is."""
        return all(edge.memlet.wcr is None for node in match.intermediates for edge in match.state.in_edges(node))

    @check
    def reads_own_iteration(self, match: MapPair) -> bool:
        """An iteration of the second map reads only what the same iteration of the first may write."""
        layouts = match.memory.layouts
        is_stale = any(layouts.is_stale(node.data) for node in match.intermediates)
        return not is_stale and all(match.covering_writes())

    @check
    def surely_written(self, match: MapPair) -> bool:
        """Those writes are not dynamic, and leave no element out."""
        return all(not writes or any(write.complete for write in writes) for writes in match.covering_writes())

    @check
    def other_data_at_same_point(self, match: MapPair) -> bool:
        """Whatever else one map writes and the other touches, through views too, they share within an iteration."""
        return all(match.can_keep_order(ours, theirs) for ours, theirs in match.conflicts)

    def apply(self, editor: Editor, match: MapPair) -> None:
        first, second = match.first, match.second
        meeting = [(ours, theirs) for ours, theirs in match.conflicts if ours.may_overlap(theirs)]
        orderings = [(completion(ours.actor), _gate(theirs.actor)) for ours, theirs in meeting]
        _share_parameters(editor, first, second)
        for node in match.intermediates:
            self._bridge(editor, match, node)
        for edge in match.state.out_edges(first.exit):
            if edge.dst is second:
                editor.remove_edge(edge)
        _merge_border(editor, second.exit, first.exit)
        _merge_border(editor, second, first)
        for before, after in orderings:
            order(editor, before, after)
        for edge in match.state.in_edges(first.exit):
            # A producer that now feeds the second body needs no tie to the exit any more.
            if edge.memlet.is_empty and match.state.out_degree(edge.src) > 1 and match.state.in_degree(first.exit) > 1:
                editor.remove_edge(edge)

    def _bridge(self, editor: Editor, match: MapPair, node: Access) -> None:
        """Lead an intermediate from its producers to its consumers inside the map."""
        state, graph = match.state, match.state.graph
        writes, reads = match.writes(node), match.reads(node)
        for edge in state.out_edges(node):
            if edge.dst is match.second:
                editor.remove_edge(edge)
        if not reads:
            return
        needed = _is_needed_outside(node)
        if _passes_a_scalar(match, node, writes, reads):
            inner = _private_scalar(editor, node, writes[0], reads)
            for edge in () if needed else writes:
                cut(editor, edge)
        else:
            inner = _move_inside(editor, node, writes, reads)
        if not needed:
            editor.remove_node(node, [inner])
        if not graph.access_count(node.data):
            editor.remove_container(graph, node.data)


def _is_needed_outside(node: Access) -> bool:
    """An intermediate that is an argument, or is used elsewhere, must still be written in full."""
    graph = node.state.graph
    outlives_call = not graph.containers[node.data].transient or graph.containers[node.data].lifetime == "persistent"
    has_other_use = node.state.out_degree(node) > 0 or graph.access_count(node.data) > 1
    return outlives_call or has_other_use or node.data in read_by_transitions(graph)


def _passes_a_scalar(match: MapPair, node: Access, writes: list[Edge], reads: list[Edge]) -> bool:
    memory = match.memory.name_of(node)
    if len(writes) != 1 or any(ours.memory == memory for ours, _ in match.conflicts):
        return False
    ends = [writes[0].src, *(edge.dst for edge in reads)]
    are_scalars = all(edge.memlet.subset.is_element and not index_counts(edge) for edge in writes + reads)
    return are_scalars and all(isinstance(end, Tasklet) for end in ends)


def _private_scalar(editor: Editor, node: Access, write: Edge, reads: list[Edge]) -> Access:
    graph = node.state.graph
    name = editor.fresh_name(graph, f"{node.data}_element")
    scalar = editor.set_container(graph, container(name, graph.containers[node.data].dtype, transient=True))
    inner = editor.add_access(node.state, name)
    editor.add_edge(write.src, write.src_conn, inner, None, Memlet(name, scalar.whole, dynamic=write.memlet.dynamic))
    for edge in reads:
        editor.update_edge(edge, src=inner, src_conn=None, memlet=replace(edge.memlet, data=name, subset=scalar.whole))
    return inner


def _move_inside(editor: Editor, node: Access, writes: list[Edge], reads: list[Edge]) -> Access:
    """Access the same container inside the map. With no other use left, it becomes private to an iteration."""
    inner = editor.add_access(node.state, node.data, node.setzero)
    for edge in writes:
        editor.add_edge(edge.src, edge.src_conn, inner, None, edge.memlet)
        cut(editor, edge)
    for edge in reads:
        editor.update_edge(edge, src=inner, src_conn=None)
    return inner


def _share_parameters(editor: Editor, first: MapEntry, second: MapEntry) -> None:
    if first.params == second.params:
        return
    taken = names_inside(second) | {*second.params}
    if not taken.isdisjoint(first.params):
        rename_parameters(editor, first, unused_parameters(first, taken))
    rename_parameters(editor, second, first.params)


def _merge_border(editor: Editor, old: MapEntry | MapExit, new: MapEntry | MapExit) -> None:
    """Move the edges of an entry or an exit to another, on connectors that are free there."""
    state = old.state
    for stem in dict.fromkeys(edge.dst_conn[3:] for edge in state.in_edges(old) if edge.dst_conn):
        name = free_connector(new, stem)
        for edge in state.in_edges(old):
            if edge.dst_conn == f"IN_{stem}":
                editor.update_edge(edge, dst=new, dst_conn=f"IN_{name}")
        for edge in state.out_edges(old):
            if edge.src_conn == f"OUT_{stem}":
                editor.update_edge(edge, src=new, src_conn=f"OUT_{name}")
    editor.merge_nodes(old, new)
