"""RedundantArray: `x -> T -> B` becomes `x -> B`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, partial

from anyorder.ir import Access, Edge, Editor, Graph, MapEntry, MapExit, Node, State, Subset
from anyorder.ir.nodes import data_edges, depends_on_strides, reads_back
from anyorder.ir.symbols import parameters_in, read_by_transitions
from anyorder.passes.analysis.footprint import is_filled
from anyorder.passes.analysis.placement import Placement, same_subscripts
from anyorder.passes.analysis.timeline import Timeline
from anyorder.passes.analysis.touches import MemoryModel, bound_view, is_copy, subset_at
from anyorder.passes.base import Pass, check
from anyorder.passes.surgery import order, retarget


class WholeGraphAnalyses:
    """What one sweep over a graph knows. Removing a buffer keeps conflicting touches in order, so it stays true."""

    def __init__(self, graph: Graph) -> None:
        self.memory = MemoryModel(graph)
        self.read_by_transitions = read_by_transitions(graph)
        self._timelines: dict[State | MapEntry, Timeline] = {}

    def timeline_with(self, copy: Edge) -> Timeline:
        state = copy.src.state
        scope = state.scope_of(copy.src)
        timeline = self._timelines.get(scope or state)
        touch = None if timeline is None else timeline.find(copy, writes=True)
        if timeline is None or touch is None or touch.node is not copy.dst:
            timeline = self._timelines[scope or state] = Timeline(self.memory, state, scope).look_ahead()
        return timeline


class Detour:
    """A buffer that is written, and then copied to a target."""

    def __init__(self, copy: Edge, facts: WholeGraphAnalyses) -> None:
        self.copy, self.facts, self.state = copy, facts, copy.src.state
        ends = self.state.copy_of(copy)
        assert ends is not None and ends.src_subset is not None and ends.dst_subset is not None
        self.buffer, self.read, self.target, self.written = ends.src, ends.src_subset, ends.dst, ends.dst_subset
        self.source = self.state.graph.containers[self.buffer.data]
        self.destination = self.state.graph.containers[self.target.data]
        self.names = self.buffer.data, self.target.data

    def __str__(self) -> str:
        return f"{self.buffer} -> {self.target}"

    @cached_property
    def placement(self) -> Placement | None:
        return Placement.of(self.read, self.written)

    @cached_property
    def producers(self) -> list[Edge]:
        return data_edges(self.state.in_edges(self.buffer))

    @cached_property
    def leaves(self) -> list[Edge]:
        return [leaf for edge in self.producers for leaf in self.state.leaf_edges(edge)]

    def subset_of(self, edge: Edge) -> Subset:
        """What an edge on the way to the buffer writes of it."""
        return subset_at(edge, writes=True) or self.source.whole


class RedundantArray(Pass[Detour]):
    """Removes a transient that only passes data on: its producers write straight to where it was copied."""

    resumes = True

    def match(self, graph: Graph) -> Iterator[Detour]:
        facts = WholeGraphAnalyses(graph)
        for state in graph.states():
            for node in self.buffers(state):
                copies = self._copies(node) if node in state else []
                if copies:
                    yield Detour(copies[0], facts)

    def buffers(self, state: State) -> list[Access]:
        """The candidates, upstream first: then no copy has moved by the time that its turn comes."""
        return [node for node in state.topological() if isinstance(node, Access) and self._copies(node)]

    def _copies(self, node: Access) -> list[Edge]:
        state = node.state
        if state.graph.containers[node.data].view or all(edge.memlet.is_empty for edge in state.in_edges(node)):
            return []
        return [edge for edge in state.out_edges(node) if isinstance(edge.dst, Access) and is_copy(edge)]

    @check
    def is_transient(self, match: Detour) -> bool:
        """The buffer is no argument."""
        return match.source.transient

    @check
    def has_one_reader(self, match: Detour) -> bool:
        """Nothing but the copy leaves the buffer, or a view that writes it."""
        return match.state.out_degree(match.buffer) == 1 and all(map(_only_writes, match.leaves))

    @check
    def appears_nowhere_else(self, match: Detour) -> bool:
        """No other access node and no transition names the buffer."""
        name = match.source.name
        return match.state.graph.access_count(name) == 1 and name not in match.facts.read_by_transitions

    @check
    def is_copied_whole(self, match: Detour) -> bool:
        """The copy takes all of the buffer, in order."""
        return match.read == match.source.whole

    @check
    def holds_only_what_is_written(self, match: Detour) -> bool:
        """No zeroes and no values from an earlier run show through the buffer's writes."""
        starts_undefined = match.source.lifetime == "scope" and not match.buffer.setzero
        is_blind = len(match.leaves) == 1 and not reads_back(match.leaves[0])
        return starts_undefined or (is_blind and is_filled(match.buffer))

    @check
    def copy_overwrites(self, match: Detour) -> bool:
        """The copy has no WCR, which would be lost."""
        return match.copy.memlet.wcr is None

    @check
    def same_type(self, match: Detour) -> bool:
        """Both containers have one dtype and one storage."""
        return (match.source.dtype, match.source.storage) == (match.destination.dtype, match.destination.storage)

    @check
    def subsets_compose(self, match: Detour) -> bool:
        """The copy is no reshape, and each write means the same in the target's coordinates."""
        placement = match.placement
        if placement is None or any(map(match.facts.memory.layouts.may_fold, match.names)):
            return False
        maps = [entry for leaf in match.leaves for entry in match.state.scopes_of(leaf.src)]
        outside = match.state.scopes_of(match.buffer)
        hidden = parameters_in(entry for entry in maps if entry not in outside)
        written = ((leaf, match.subset_of(leaf)) for leaf in match.leaves)
        suited = all(same_subscripts(leaf, subset, placement(subset)) for leaf, subset in written)
        return suited and hidden.isdisjoint(match.written.names)

    @check
    def producers_keep_strides(self, match: Detour) -> bool:
        """A view or a nested graph that writes the buffer finds the same strides in the target."""
        if match.placement is None:
            return True
        is_stale = any(map(match.facts.memory.layouts.is_stale, match.names))
        if not is_stale and match.placement.keeps_strides(match.source, match.destination):
            return True
        return not any(map(depends_on_strides, match.leaves))

    @check
    def target_is_undisturbed(self, match: Detour) -> bool:
        """Whatever else touches that part of the target is over before the producers start, or follows the copy."""
        timeline = match.facts.timeline_with(match.copy)
        write = timeline.find(match.copy, writes=True)
        assert write is not None
        others = (timeline.reads(write.memory) | timeline.writes(write.memory)) & ~timeline.bit(write)
        others &= ~timeline.after(match.target)
        actors = (actor for edge in match.producers for actor in _writers(edge))
        return not any(any(timeline.overlapping(write, others & ~timeline.before(actor))) for actor in actors)

    def apply(self, editor: Editor, match: Detour) -> None:
        state, target = match.state, match.target
        edges = [edge for producer in match.producers for edge in state.memlet_tree(producer)]
        retarget(editor, edges, {match.source.name: (target.data, partial(self.relocate, match))})
        for edge in state.in_edges(match.buffer):
            if edge.memlet.is_empty:
                order(editor, edge.src, target)
            else:
                editor.update_edge(edge, dst=target)
        editor.remove_node(match.buffer, [target])
        editor.remove_container(state.graph, match.source.name)

    def relocate(self, match: Detour, subset: Subset) -> Subset:
        """A part of the buffer, as a part of the target."""
        assert match.placement is not None
        return match.placement(subset)


def _only_writes(edge: Edge) -> bool:
    view = bound_view(edge)
    if view is None:
        return True
    state = view.state
    feeding = [leaf for inner in state.in_edges(view) for leaf in state.leaf_edges(inner)]
    return state.view_edge(view) is edge and state.out_degree(view) == 1 and all(map(_only_writes, feeding))


def _writers(edge: Edge) -> Iterator[Node | Edge]:
    """The nodes and copies that do the writing which an edge brings, through views if need be."""
    view = bound_view(edge)
    if view is not None:
        for inner in data_edges(view.state.in_edges(view)):
            yield from _writers(inner)
    elif isinstance(edge.src, MapExit):
        yield edge.src.entry
    else:
        yield edge if is_copy(edge) else edge.src
