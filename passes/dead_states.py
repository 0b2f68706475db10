"""DeadStateElimination: transitions that are never taken go, and so do states that are never reached."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from anyorder.ir import TRUE, Editor, Graph, State, Transition
from anyorder.ir.algebra import Facts
from anyorder.ir.symbols import facts_at
from anyorder.passes.analysis.conditions import decide, known_on_entry
from anyorder.passes.analysis.control import ControlFlow
from anyorder.passes.analysis.names import read_by_transitions
from anyorder.passes.base import Pass, check
from anyorder.passes.surgery import release


class Machine:
    """A state machine at the start of a sweep. Removing things only ever makes these answers cautious."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.flow = graph, ControlFlow(graph)
        self.reachable = graph.descendants(graph.start)
        self.read_by_transitions = read_by_transitions(graph)

    @cached_property
    def facts(self) -> Facts:
        return facts_at(self.graph)


@dataclass(frozen=True)
class Suspect:
    """A conditional transition, or a state."""

    part: Transition | State
    machine: Machine

    def __str__(self) -> str:
        part = self.part
        return str(part) if isinstance(part, State) else f"{part.src} -> {part.dst} if {part.condition}"

    @cached_property
    def truth(self) -> bool | None:
        """What a transition's condition always gives, if that is known."""
        assert isinstance(self.part, Transition)
        condition = self.part.condition.substitute(known_on_entry(self.part.src))
        return decide(condition, self.machine.graph, self.machine.facts)


class DeadStateElimination(Pass[Suspect]):
    """Settles conditions that always give the same answer, and removes the states that control cannot reach."""

    resumes = True

    def match(self, graph: Graph) -> Iterator[Suspect]:
        machine = Machine(graph)
        for state in [state for region in machine.flow.regions for state in region]:
            if state is not graph.start:
                yield Suspect(state, machine)
            for transition in graph.out_edges(state) if state in graph else ():
                if not transition.is_unconditional:
                    yield Suspect(transition, machine)

    @check
    def is_unreachable(self, match: Suspect) -> bool:
        """No path leads from the start to the state."""
        part = match.part
        return isinstance(part, Transition) or part not in match.machine.reachable or not part.graph.in_degree(part)

    @check
    def is_decided(self, match: Suspect) -> bool:
        """The condition is the same for all values that its symbols can have there."""
        return isinstance(match.part, State) or match.truth is not None

    def apply(self, editor: Editor, match: Suspect) -> None:
        part, machine = match.part, match.machine
        graph = machine.graph
        transitions = graph.all_edges(part) if isinstance(part, State) else [part]
        read = [name for transition in transitions for name in transition.names]
        nodes = part.accesses() if isinstance(part, State) else []
        if isinstance(part, State):
            editor.remove_state(part)
        elif match.truth:
            editor.update_transition(part, condition=TRUE)
        else:
            editor.remove_transition(part)
        for node in nodes:
            release(editor, node, graph, machine.flow, machine.read_by_transitions)
        for name in read:
            release(editor, name, graph, machine.flow, machine.read_by_transitions)
