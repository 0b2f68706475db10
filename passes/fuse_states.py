"""FuseStates: two states that always run one after the other become one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from anyorder.ir import Access, Editor, Graph, Node, State, Transition
from anyorder.ir.symbols import symbols_in
from anyorder.passes.analysis.control import ControlFlow
from anyorder.passes.analysis.timeline import Timeline
from anyorder.passes.analysis.touches import EFFECTS, MemoryModel, Touch
from anyorder.passes.base import Pass, check
from anyorder.passes.surgery import hand_over_zeroing, keep_for_whole_run


class Growth:
    """What is known of a state that takes in one successor after another. Each costs only its own size."""

    def __init__(self, memory: MemoryModel, state: State) -> None:
        self.timeline = Timeline(memory, state)
        self.symbols = symbols_in(state.nodes())
        self.last_writes: dict[str, Access] = {}
        self._noted = 0

    def last_write(self, name: str) -> Access | None:
        for node in self.timeline.order[self._noted :]:
            if isinstance(node, Access) and node in node.state and node.state.in_degree(node):
                self.last_writes[node.data] = node
        self._noted = len(self.timeline.order)
        return self.last_writes.get(name)


@dataclass
class Hazards:
    """The memories on which the second state would no longer surely come after the first."""

    read_after_write: set[str] = field(default_factory=set)
    write_after_read: set[str] = field(default_factory=set)
    write_after_write: set[str] = field(default_factory=set)
    effects: bool = False


class Fusion:
    """Two states, and the dataflow that they would have as one."""

    def __init__(self, transition: Transition, memory: MemoryModel, flow: ControlFlow, known: Growth | None) -> None:
        self.transition, self.first, self.second = transition, transition.src, transition.dst
        self.graph = self.first.graph
        self.memory, self.flow = memory, flow
        self._known = known

    def __str__(self) -> str:
        return f"{self.first} -> {self.second}"

    @cached_property
    def growth(self) -> Growth:
        return self._known or Growth(self.memory, self.first)

    @property
    def timeline(self) -> Timeline:
        return self.growth.timeline

    @cached_property
    def joins(self) -> dict[Node, Node]:
        """Each read at the top of the second state joins the first state's last write of that container."""
        sources = [node for node in self.second.sources() if isinstance(node, Access)]
        writes = {node: self.growth.last_write(node.data) for node in sources}
        return {node: write for node, write in writes.items() if write and not self.graph.containers[node.data].view}

    @cached_property
    def earlier(self) -> int:
        """The touches of the first state."""
        return self.timeline.everything

    @cached_property
    def later(self) -> list[Touch]:
        """The touches of the second state. Asking adds them to the timeline."""
        _ = self.earlier
        return self.timeline.extend(self.second, self.joins)

    @cached_property
    def hazards(self) -> Hazards:
        found, timeline = Hazards(), self.timeline
        for touch in self.later:
            unordered = self.earlier & ~timeline.before(touch.actor)
            if any(timeline.overlapping(touch, unordered & timeline.writes(touch.memory))):
                (found.write_after_write if touch.writes else found.read_after_write).add(touch.memory)
            if touch.writes and any(timeline.overlapping(touch, unordered & timeline.reads(touch.memory))):
                found.write_after_read.add(touch.memory)
        found.effects = EFFECTS in found.write_after_write
        found.write_after_write.discard(EFFECTS)
        return found


class FuseStates(Pass[Fusion]):
    """Merges a state into the one before it. Assignments between them move to the transitions before both."""

    resumes = True

    def match(self, graph: Graph) -> Iterator[Fusion]:
        memory, flow = MemoryModel(graph), ControlFlow(graph)
        for state in flow.states:
            if state in graph:
                yield from self._successors(state, memory, flow)

    def _successors(self, state: State, memory: MemoryModel, flow: ControlFlow) -> Iterator[Fusion]:
        known = None
        pending = state.graph.out_edges(state)
        while pending:
            fusion = Fusion(pending.pop(), memory, flow, known)
            if fusion.second is not state:
                yield fusion
            known = None
            if fusion.second not in state.graph:
                known, pending = fusion.growth, state.graph.out_edges(state)

    @check
    def only_exit(self, match: Fusion) -> bool:
        """The transition is unconditional, and the only way out of the first state."""
        return match.transition.is_unconditional and match.graph.out_degree(match.first) == 1

    @check
    def only_entry(self, match: Fusion) -> bool:
        """The transition is the only way into the second state."""
        return match.graph.in_degree(match.second) == 1 and match.second is not match.graph.start

    @check
    def assignments_have_a_place(self, match: Fusion) -> bool:
        """Every way into the first state is a transition, which can take the assignments."""
        has_place = match.first is not match.graph.start and match.graph.in_degree(match.first) > 0
        return has_place or not match.transition.assignments

    @check
    def assigned_symbols_unused(self, match: Fusion) -> bool:
        """The first state uses no symbol that would now be assigned before it."""
        return not any(name in match.growth.symbols for name, _ in match.transition.assignments)

    @check
    def assignments_read_nothing_written(self, match: Fusion) -> bool:
        """The assignments read no container that the first state writes."""
        memories = (match.memory.aliases.get(name, name) for name in match.transition.names)
        return not any(match.timeline.writes(memory) & match.earlier for memory in memories)

    @check
    def reads_follow_writes(self, match: Fusion) -> bool:
        """A path orders each read of the second state after the writes that it overlaps."""
        return not match.hazards.read_after_write

    @check
    def writes_follow_reads(self, match: Fusion) -> bool:
        """A path orders each write of the second state after the reads that it overlaps."""
        return not match.hazards.write_after_read

    @check
    def writes_follow_writes(self, match: Fusion) -> bool:
        """A path orders each write of the second state after the writes that it overlaps."""
        return not match.hazards.write_after_write

    @check
    def effects_keep_order(self, match: Fusion) -> bool:
        """A path orders the side effects of the second state after those of the first."""
        return not match.hazards.effects

    def apply(self, editor: Editor, match: Fusion) -> None:
        graph, first, second = match.graph, match.first, match.second
        _ = match.later  # The growth must cover the second state, even if no check asked.
        match.growth.symbols |= symbols_in(second.nodes())
        if match.flow.repeats(first):
            self._keep_carried_values(editor, match)
        editor.move_nodes(second.nodes(), first)
        for read, write in match.joins.items():
            assert isinstance(read, Access) and isinstance(write, Access)
            hand_over_zeroing(editor, read, write)
            editor.merge_nodes(read, write)
        editor.remove_transition(match.transition)
        if match.transition.assignments:
            for incoming in graph.in_edges(first):
                # Assignments run one after another, so those at the end clash with none before them.
                editor.update_transition(incoming, assignments=incoming.assignments + match.transition.assignments)
        for outgoing in graph.out_edges(second):
            editor.update_transition(outgoing, src=first)
        editor.remove_state(second, [first])

    def _keep_carried_values(self, editor: Editor, match: Fusion) -> None:
        """A transient of both states lived through the loop round them, and must go on doing so."""
        for name in dict.fromkeys(node.data for node in match.second.accesses()):
            if match.first.accesses(name):
                keep_for_whole_run(editor, match.graph, name)
