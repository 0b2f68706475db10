"""The order in which the states of a graph can run."""

from __future__ import annotations

from anyorder.ir import Graph, State
from anyorder.ir.digraph import reverse_postorder
from anyorder.ir.symbols import read_by_transitions


class ControlFlow:
    """Facts about a state machine as it was when this was made."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.read_by_transitions = read_by_transitions(graph)
        self.regions = self._regions()
        self.states = [state for region in self.regions for state in region]
        cycles = (each for each in self.regions if len(each) > 1 or each[0] in graph.successors(each[0]))
        self._cyclic = {state for region in cycles for state in region}

    def _regions(self) -> list[list[State]]:
        """The strongly connected components. Control never returns to an earlier one, and mostly runs forward in each.

        This is Kosaraju's algorithm. The one in networkx iterates sets, and a pass must not depend on their order.
        """
        order = reverse_postorder([self.graph.start, *self.graph.states()], self.graph.successors)
        leaders: dict[State, State] = {}
        for leader in order:
            pending = [leader]
            while pending:
                if (state := pending.pop()) not in leaders:
                    leaders[state] = leader
                    pending += self.graph.predecessors(state)
        regions: dict[State, list[State]] = {}
        for state in order:
            regions.setdefault(leaders[state], []).append(state)
        return list(regions.values())

    def repeats(self, state: State) -> bool:
        """Whether a state lies on a cycle."""
        return state in self._cyclic
