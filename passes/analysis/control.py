"""The order in which the states of a graph can run."""

from __future__ import annotations

from collections.abc import Iterator

from anyorder.ir import Graph, State


class ControlFlow:
    """Facts about a state machine as it was when this was made."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.regions = self._regions()
        self.states = [state for region in self.regions for state in region]
        cycles = (each for each in self.regions if len(each) > 1 or each[0] in graph.successors(each[0]))
        self._cyclic = {state for region in cycles for state in region}

    def _regions(self) -> list[list[State]]:
        """The strongly connected components. Control never returns to an earlier one, and mostly runs forward in each.

        This is Kosaraju's algorithm. The one in networkx iterates sets, and a pass must not depend on their order.
        """
        order = self._reverse_postorder()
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

    def _reverse_postorder(self) -> list[State]:
        seen: set[State] = set()
        finished: list[State] = []
        stack: list[tuple[State | None, Iterator[State]]] = [(None, iter([self.graph.start, *self.graph.states()]))]
        while stack:
            state, successors = stack[-1]
            following = next((each for each in successors if each not in seen), None)
            if following is not None:
                seen.add(following)
                stack.append((following, iter(self.graph.successors(following))))
                continue
            stack.pop()
            if state is not None:
                finished.append(state)
        return finished[::-1]
