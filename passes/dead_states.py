"""DeadStateElimination: transitions that are never taken go, and so do states that are never reached."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from anyorder.ir import TRUE, Access, Editor, Graph, State, Transition
from anyorder.ir.algebra import Facts
from anyorder.ir.symbols import facts_at
from anyorder.passes.analysis.conditions import decide, known_on_entry
from anyorder.passes.analysis.control import ControlFlow
from anyorder.passes.base import Pass, check
from anyorder.passes.surgery import release


class Reachability:
    """What control reaches at the start of a sweep. Removing things only ever makes these answers cautious."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.flow = graph, ControlFlow(graph)
        reachable = {graph.start, *graph.descendants(graph.start)}
        self.unreachable = dict.fromkeys(state for state in graph.states() if state not in reachable)
        self.reached = {graph.start}
        """The states that control still reaches when the transitions met so far are settled."""

    @cached_property
    def facts(self) -> Facts:
        return facts_at(self.graph)

    def cut_off(self, state: State) -> list[State]:
        """A state with all that lead to it, if control reaches none of them."""
        behind, seen = [state], {state}
        for each in behind:
            if each in self.reached:
                return []
            earlier = [before for before in self.graph.predecessors(each) if before not in seen]
            seen.update(earlier)
            behind += earlier
        return behind


@dataclass(frozen=True)
class ControlPart:
    """A conditional transition, or a state."""

    part: Transition | State
    machine: Reachability

    def __str__(self) -> str:
        part = self.part
        return str(part) if isinstance(part, State) else f"{part.src} -> {part.dst} if {part.condition}"

    @cached_property
    def truth(self) -> bool | None:
        """What a transition's condition always gives, if that is known."""
        assert isinstance(self.part, Transition)
        condition = self.part.condition.substitute(known_on_entry(self.part.src))
        return decide(condition, self.machine.graph, self.machine.facts)


class DeadStateElimination(Pass[ControlPart]):
    """Settles conditions that always give the same answer, and removes the states that control cannot reach."""

    resumes = True

    def match(self, graph: Graph) -> Iterator[ControlPart]:
        machine = Reachability(graph)
        for state in graph.states():
            if state in graph and state is not graph.start:
                yield ControlPart(state, machine)
        pending = [graph.start]
        for state in pending:
            for transition in graph.out_edges(state):
                if not transition.is_unconditional:
                    yield ControlPart(transition, machine)
            pending += [later for later in graph.successors(state) if later not in machine.reached]
            machine.reached.update(graph.successors(state))

    @check
    def is_unreachable(self, match: ControlPart) -> bool:
        """No path leads from the start to the state."""
        return isinstance(match.part, Transition) or match.part in match.machine.unreachable

    @check
    def is_decided(self, match: ControlPart) -> bool:
        """The condition is the same for all values that its symbols can have there."""
        return isinstance(match.part, State) or match.truth is not None

    def apply(self, editor: Editor, match: ControlPart) -> None:
        part, machine = match.part, match.machine
        # Dead states go together: one may use a symbol that only the way from another assigns.
        if isinstance(part, State):
            _remove(editor, machine, [*dict.fromkeys([part, *machine.unreachable])])
            return
        read = part.names
        if match.truth:
            editor.update_transition(part, condition=TRUE)
        else:
            editor.remove_transition(part)
        for name in read:
            release(editor, name, machine.flow)
        pending = [part.dst]
        while pending:
            state = pending.pop()
            dead = machine.cut_off(state) if state in machine.graph else []
            pending += [later for each in dead for later in machine.graph.successors(each)]
            _remove(editor, machine, dead)


def _remove(editor: Editor, machine: Reachability, states: list[State]) -> None:
    uses: list[Access | str] = []
    for state in states:
        if state in machine.graph:
            uses += state.accesses()
            uses += [name for transition in machine.graph.all_edges(state) for name in transition.names]
            editor.remove_state(state)
    for use in uses:
        release(editor, use, machine.flow)
