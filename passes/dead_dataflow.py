"""DeadDataflowElimination: writes that nothing can read go, with whatever served only them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from anyorder.ir import Access, Edge, Editor, Graph, MapEntry, MapExit, Nested, Node, State, Tasklet
from anyorder.ir.graph import storage_name
from anyorder.ir.nodes import data_edges, has_effects, reads_back
from anyorder.passes.analysis.control import ControlFlow
from anyorder.passes.analysis.placement import index_counts
from anyorder.passes.analysis.timeline import Timeline
from anyorder.passes.analysis.touches import MemoryModel, Touch, bound_view, destination, is_copy
from anyorder.passes.base import Pass, check
from anyorder.passes.surgery import cut, dissolve, release


def _needs_old_value(touch: Touch) -> bool:
    """Besides reads: a WCR, and whoever can read back through an output."""
    if not touch.writes or touch.edge is None:
        return not touch.writes
    return any(map(_may_read_back, touch.edge.src.state.leaf_edges(touch.edge)))


def _may_read_back(leaf: Edge) -> bool:
    return reads_back(leaf) or leaf.memlet.wcr is not None or isinstance(leaf.src, Nested)


class LaterReads:
    """What may still be read, as a sweep goes backwards through a graph."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.memory, self.flow = graph, MemoryModel(graph), ControlFlow(graph)
        self.read_later: Counter[str] = Counter()
        """For each memory, how many other states read it that may run after the present one."""

    def reads_of(self, state: State) -> list[str]:
        return list(dict.fromkeys(touch.memory for touch in self.memory.in_scope(state) if _needs_old_value(touch)))


class Readers:
    """The touches of one state that need an old value, less those that have since been removed."""

    def __init__(self, memory: MemoryModel, state: State) -> None:
        self.memory, self.state = memory, state

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.memory, self.state)

    @cached_property
    def _remaining(self) -> int:
        return sum(self.timeline.bit(touch) for touch in self.timeline.touches if _needs_old_value(touch))

    def may_see(self, write: Edge, ignored: Node | Edge | None, again: bool) -> bool:
        """Whether any but `ignored` may read what an edge writes: in this run of the state, or else in the next."""
        timeline = self.timeline
        written = timeline.find(self.state.memlet_path(write)[-1], writes=True)
        assert written is not None
        among = self._remaining & (timeline.reads(written.memory) | timeline.writes(written.memory))
        earlier = timeline.before(written.actor)
        for touch in timeline.overlapping(written, among & (earlier if again else ~earlier)):
            if touch.edge not in self.state:
                self._remaining &= ~timeline.bit(touch)
            elif touch.actor is not ignored and touch.edge is not write:
                return True
        return False


@dataclass(frozen=True)
class Unread:
    """Writes of one tasklet, nested graph or copy. If `whole`, they are all that it has, and it goes too."""

    producer: Node | Edge
    writes: tuple[Edge, ...]
    whole: bool
    liveness: LaterReads
    readers: Readers

    def __str__(self) -> str:
        return str(self.producer if self.whole else self.writes[0])

    @property
    def removed(self) -> Node | Edge | None:
        return self.producer if self.whole else None

    @cached_property
    def targets(self) -> list[str]:
        nodes = [destination(edge) for edge in self.writes]
        return [storage_name(node) for node in nodes if node is not None]


class DeadDataflowElimination(Pass[Unread]):
    """Removes writes to transients that nothing reads, and the nodes and maps that are then left with no purpose."""

    resumes = True

    def match(self, graph: Graph) -> Iterator[Unread]:
        liveness = LaterReads(graph)
        for region in reversed(liveness.flow.regions):
            # In a cycle, every state may run after every other.
            reads = {state: liveness.reads_of(state) for state in region if len(region) > 1}
            liveness.read_later.update(name for names in reads.values() for name in names)
            for state in reversed(region):
                liveness.read_later.subtract(reads.get(state, ()))
                yield from self._in_state(state, liveness)
                liveness.read_later.update(liveness.reads_of(state))

    def _in_state(self, state: State, liveness: LaterReads) -> Iterator[Unread]:
        readers = Readers(liveness.memory, state)
        for node in reversed(state.topological()):
            if node not in state:
                continue
            for copy in state.out_edges(node):
                if copy in state and is_copy(copy):
                    yield Unread(copy, (copy,), True, liveness, readers)
            if not isinstance(node, Tasklet | Nested):
                continue
            writes = tuple(data_edges(state.out_edges(node)))
            yield Unread(node, writes, True, liveness, readers)
            if node in state and isinstance(node, Tasklet) and (len(writes) > 1 or node.side_effects):
                yield from (Unread(node, (edge,), False, liveness, readers) for edge in writes)

    @check
    def targets_are_transient(self, match: Unread) -> bool:
        """What is written is no argument, and does not outlive the call."""
        containers = [match.liveness.graph.containers[name] for name in match.targets]
        return all(container.transient and container.lifetime != "persistent" for container in containers)

    @check
    def unread_by_transitions(self, match: Unread) -> bool:
        """No condition or assignment reads it."""
        return match.liveness.flow.read_by_transitions.isdisjoint(match.targets)

    @check
    def unread_in_later_states(self, match: Unread) -> bool:
        """No other state that may run afterwards reads it, by any name."""
        return not any(match.liveness.read_later[name] for name in match.targets)

    @check
    def unread_in_this_state(self, match: Unread) -> bool:
        """Every read of it in this state comes before the write."""
        return not any(match.readers.may_see(edge, match.removed, again=False) for edge in match.writes)

    @check
    def unread_in_next_iteration(self, match: Unread) -> bool:
        """If a loop runs this state again, not even those earlier reads can see it."""
        if not match.liveness.flow.repeats(match.readers.state):
            return True
        return not any(match.readers.may_see(edge, match.removed, again=True) for edge in match.writes)

    @check
    def has_no_side_effects(self, match: Unread) -> bool:
        """A node that is removed does nothing but write."""
        return not match.whole or isinstance(match.producer, Edge) or not has_effects(match.producer)

    @check
    def only_scalars_become_local(self, match: Unread) -> bool:
        """A tasklet that stays still assigns to the lost output, which is possible only for a scalar."""
        return match.whole or not index_counts(match.writes[0])

    def apply(self, editor: Editor, match: Unread) -> None:
        producer, state = match.producer, match.readers.state
        if isinstance(producer, Tasklet) and not match.whole:
            self._make_local(editor, producer, match.writes[0])
        if isinstance(match.removed, Node):
            loose = _remove(editor, match.removed, state.all_edges(match.removed))
        else:
            loose = [each for edge in match.writes for each in cut(editor, edge)]
        while loose:
            loose += _prune(editor, loose.pop(), match.liveness.flow)

    def _make_local(self, editor: Editor, tasklet: Tasklet, edge: Edge) -> None:
        name = edge.src_conn
        if not any(other is not edge and other.src_conn == name for other in tasklet.state.out_edges(tasklet)):
            outputs = tuple(other for other in tasklet.outputs if other != name)
            declared = (*tasklet.locals, (name, self.local_dtype(tasklet, edge)))
            editor.update_node(tasklet, outputs=outputs, locals=declared)

    def local_dtype(self, tasklet: Tasklet, edge: Edge) -> str:
        """The output had its container's dtype, and the code may read it back."""
        return tasklet.state.graph.containers[edge.memlet.data].dtype


def _remove(editor: Editor, node: Node, edges: list[Edge]) -> list[Node]:
    """Remove a node or an empty map, with the data on these edges. Returns the nodes that this may leave idle."""
    loose = [each for edge in data_edges(edges) for each in cut(editor, edge)] + node.state.predecessors(node)
    dissolve(editor, node, node.exit if isinstance(node, MapEntry) else None)
    return loose


def _prune(editor: Editor, node: Node, flow: ControlFlow) -> list[Node]:
    """Remove a node or a map if it no longer does anything. Returns the nodes that this may leave idle in turn."""
    state = node.state
    if node not in state:
        return []
    if isinstance(node, MapEntry | MapExit):
        entry = node if isinstance(node, MapEntry) else node.entry
        if not all(edge.dst is entry.exit and edge.memlet.is_empty for edge in state.out_edges(entry)):
            return []
        return _remove(editor, entry, state.in_edges(entry))
    if not isinstance(node, Access) or _moves_data(node):
        return []
    loose = _remove(editor, node, state.all_edges(node))
    release(editor, node, flow)
    return loose


def _moves_data(node: Access) -> bool:
    return any(not edge.memlet.is_empty and bound_view(edge) is not node for edge in node.state.all_edges(node))
