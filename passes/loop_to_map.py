"""LoopToMap: a counted loop whose iterations are independent becomes a map."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from anyorder.ir import TRUE, ZERO, Editor, Graph, Memlet, Subset, free_connector, maximum
from anyorder.ir.nodes import Access, Edge, MapEntry, MapExit, Nested, Node, reads_back
from anyorder.ir.symbols import lifetimes, state_symbols
from anyorder.passes.analysis.conditions import is_index
from anyorder.passes.analysis.iterations import iteration_touches, meet_across_iterations
from anyorder.passes.analysis.loops import ForLoop, loop_round
from anyorder.passes.analysis.summaries import extent_summary, inner_wcr
from anyorder.passes.analysis.touches import EFFECTS, MemoryModel, Touch
from anyorder.passes.base import Pass, check


@dataclass(frozen=True)
class Candidate:
    """A counted loop, with what one of its iterations touches."""

    loop: ForLoop

    def __str__(self) -> str:
        return f"{self.loop.body} for {self.loop.counter} in {self.loop.span}"

    @property
    def graph(self) -> Graph:
        return self.loop.body.graph

    @cached_property
    def shared(self) -> set[str]:
        """The containers that keep their values from one iteration to the next."""
        homes = lifetimes(self.graph)
        return {name for name, home in homes.items() if home is self.graph and not self.graph.containers[name].view}

    @cached_property
    def memory(self) -> MemoryModel:
        return MemoryModel(self.graph)

    @cached_property
    def touches(self) -> list[Touch]:
        every = iteration_touches(self.memory, self.loop.body, None)
        return [touch for touch in every if touch.memory in self.shared or touch.node is None]

    def collisions(self, writes: bool) -> Iterator[tuple[Touch, Touch]]:
        """Each write, with each write or each read of another iteration that it may meet."""
        spans = {self.loop.counter: self.loop.span}
        for write in (touch for touch in self.touches if touch.writes and touch.memory != EFFECTS):
            for other in self.touches:
                if other.writes == writes and meet_across_iterations(write, other, spans):
                    yield write, other


class LoopToMap(Pass[Candidate]):
    """Turns a counted loop round one state into a map. Run FuseStates first to get a body of one state."""

    def match(self, graph: Graph) -> Iterator[Candidate]:
        for state in graph.states():
            loop = loop_round(state) if state.node_count() else None
            if loop is not None and not _resizes_shared_memory(candidate := Candidate(loop)):
                yield candidate

    @check
    def only_counts(self, match: Candidate) -> bool:
        """The guard is empty, and the loop assigns nothing but its counter."""
        loop = match.loop
        return not loop.guard.node_count() and not loop.enter.assignments and len(loop.back.assignments) == 1

    @check
    def bounds_are_fixed(self, match: Candidate) -> bool:
        """The start and the bound read no memory, and no symbol that changes once the start is taken."""
        loop = match.loop
        assigned = [name for name, _ in loop.init.assignments]
        changed = set(assigned[assigned.index(loop.counter) :])
        are_symbolic = is_index(loop.start, match.graph) and is_index(loop.stop, match.graph)
        return are_symbolic and changed.isdisjoint(loop.start.names)

    @check
    def has_no_side_effects(self, match: Candidate) -> bool:
        """Side effects would lose their order."""
        return all(touch.memory != EFFECTS for touch in match.touches)

    @check
    def writes_are_disjoint(self, match: Candidate) -> bool:
        """No two iterations write one element, unless both use the same WCR."""
        return all(_commute(first, second) for first, second in match.collisions(writes=True))

    @check
    def reads_see_no_other_iteration(self, match: Candidate) -> bool:
        """No iteration reads an element that another writes."""
        return not any(match.collisions(writes=False))

    def apply(self, editor: Editor, match: Candidate) -> None:
        loop = match.loop
        self._wrap(editor, match)
        # The counter keeps the value that the loop would have left in it, if anything looks.
        final = [(loop.counter, loop.span.at(maximum(ZERO, loop.span.size)))] if _counter_is_read(loop) else []
        before = [each for each in loop.init.assignments if final or each[0] != loop.counter]
        editor.update_transition(loop.init, dst=loop.body, assignments=before)
        after = [*final, *loop.leave.assignments]
        editor.update_transition(loop.leave, src=loop.body, condition=TRUE, assignments=after)
        editor.remove_state(loop.guard, [loop.body])

    def _wrap(self, editor: Editor, match: Candidate) -> None:
        state = match.loop.body
        sources, sinks = state.sources(), [node for node in state.sinks() if state.scope_of(node) is None]
        outside = dict.fromkeys(node for node in sources + sinks if _can_stay_outside(node, match))
        entry, end = editor.add_map(state, [match.loop.counter], Subset([match.loop.span]), label=state.label)
        summaries = []
        for node in sources:
            if node in outside:
                summaries += [_route(editor, edge, entry) for edge in state.out_edges(node)]
            else:
                editor.add_ordering(entry, node)
        for node in sinks:
            if node in outside:
                summaries += [_route(editor, edge, end) for edge in state.in_edges(node)]
            else:
                editor.add_ordering(node, end)
        if not state.in_degree(end):
            editor.add_ordering(entry, end)
        for edge in summaries:
            editor.update_edge(edge, memlet=replace(extent_summary(edge), wcr=inner_wcr(edge)))
        for node in state.body(entry):
            editor.update_node(node)  # They now run in a map, which a trace should show.


def _resizes_shared_memory(match: Candidate) -> bool:
    """Memory outside a map cannot have a layout that follows its parameter."""
    containers = match.graph.containers
    nodes = match.loop.body.accesses()
    return any(match.loop.counter in containers[node.data].names and node.data in match.shared for node in nodes)


def _commute(first: Touch, second: Touch) -> bool:
    leaves = [leaf for touch in (first, second) if touch.edge for leaf in touch.edge.src.state.leaf_edges(touch.edge)]
    # The WCR on a nested graph's edge is a summary: some writes inside may be plain.
    kinds = {None if isinstance(leaf.src, Nested) or reads_back(leaf) else leaf.memlet.wcr for leaf in leaves}
    return len(kinds) == 1 and None not in kinds


def _counter_is_read(loop: ForLoop) -> bool:
    graph = loop.body.graph
    others = [each for each in graph.transitions() if each not in (loop.enter, loop.back, loop.leave)]
    names = [name for transition in others for name in transition.names]
    names += [name for _, value in loop.leave.assignments for name in value.names]
    names += [name for container in graph.containers.values() for name in container.names]
    return loop.counter in names or any(loop.counter in state_symbols(state) for state in graph.states())


def _can_stay_outside(node: Node, match: Candidate) -> bool:
    """A node with orderings stays inside the map, where they still hold. So does one that no summary would suit."""
    if not isinstance(node, Access) or node.data not in match.shared or match.memory.layouts.is_stale(node.data):
        return False
    return not any(edge.memlet.is_empty or reads_back(edge) for edge in node.state.all_edges(node))


def _route(editor: Editor, edge: Edge, border: MapEntry | MapExit) -> Edge:
    """Lead an edge through a map's entry or exit. Returns the new outer edge."""
    node = edge.src if isinstance(border, MapEntry) else edge.dst
    assert isinstance(node, Access)
    name = free_connector(border, node.data)
    whole = Memlet(node.data, node.state.graph.containers[node.data].whole)
    if isinstance(border, MapEntry):
        editor.update_edge(edge, src=border, src_conn=f"OUT_{name}")
        return editor.add_edge(node, None, border, f"IN_{name}", whole)
    editor.update_edge(edge, dst=border, dst_conn=f"IN_{name}")
    return editor.add_edge(border, f"OUT_{name}", node, None, whole)
