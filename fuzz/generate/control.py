"""State machines: sequences, assignments and branches."""

from anyorder.fuzz.generate.affine import covers
from anyorder.fuzz.generate.conditions import Assignments, assignments, condition, maybe_assignments
from anyorder.fuzz.generate.dataflow import Dataflow
from anyorder.fuzz.generate.features import Feature
from anyorder.fuzz.generate.loops import add_loop
from anyorder.fuzz.generate.plans import is_readable, plan_operation, plan_write
from anyorder.fuzz.generate.workspace import Known, Part, Workspace
from anyorder.ir import State

_MAX_RUNS_OF_LOOP = 16


class Flow:
    """Appends pieces to one graph."""

    def __init__(self, space: Workspace) -> None:
        self.space, self.chooser, self.editor = space, space.chooser, space.editor
        self.dataflow = Dataflow(space)

    def piece(self) -> None:
        space = self.space
        if not self.chooser.chance(space.style.control):
            return self.operation()
        nests = space.may_grow
        self.chooser.weighted(
            [
                (self.operation, 0.5),
                (self._assign, 3 * space.has(Feature.ASSIGNMENT)),
                (
                    self._loop,
                    5 * (nests and space.has(Feature.LOOP) and space.repeats * space.lanes <= _MAX_RUNS_OF_LOOP),
                ),
                (self._branch, 2 * (nests and space.has(Feature.BRANCH))),
                (self._dead_branch, 1.5 * (nests and space.has(Feature.DEAD_STATE))),
                (self._unreachable, 0.7 * (nests and space.has(Feature.UNREACHABLE_STATE))),
                (self._early_exit, 0.7 * (space.parent is None and space.has(Feature.EARLY_EXIT))),
            ]
        )()

    def operation(self, source: Part | None = None, to_result: bool = False) -> None:
        space = self.space
        if space.state.node_count() and space.wants(Feature.STATES, space.style.new_state):
            self.dataflow.advance()
        self.dataflow.add(plan_operation(space, source, to_result))

    def keep_results(self) -> None:
        """Let the last values of transients reach an argument, since only a difference there is seen."""
        space = self.space
        for array, window in list(space.unread.items()):
            source = Part(array, window)
            if array.transient and array in space.unread and not is_readable(space, source) and space.known[array]:
                source = Part(array, space.known[array][-1])
            if array.transient and array in space.unread and is_readable(space, source):
                self._keep(source)

    def _keep(self, source: Part) -> None:
        if self.chooser.another_piece() and not self.space.wants(Feature.DEAD_WRITE, 0.5):
            self.operation(source, to_result=True)

    def _block(self, most: int = 3) -> None:
        for _ in range(self.chooser.weighted([(1, 5), (2, 3), (3, 1)][:most])):
            self.piece()

    def _loop(self) -> None:
        add_loop(self.dataflow, self._block)

    def _assign(self) -> None:
        self.dataflow.advance(assignments=assignments(self.space))
        if self.chooser.chance(0.8):
            self.operation()

    # Branches

    def _arm(self, fork: State, test: str | None) -> tuple[State, Assignments, Known]:
        """Build one way out of a fork. Returns its end and what holds values there, and forgets that again."""
        space = self.space
        before = dict(space.known)
        with space.region():
            space.state = fork
            if test is None:
                self.dataflow.enter(self.editor.add_state(space.graph))
            else:
                self.dataflow.advance(test, maybe_assignments(space))
            self._block(most=2)
            closing = maybe_assignments(space)
        after = space.known
        space.forget_since(before)
        return space.state, closing, after

    def _branch(self, conditions: tuple[str, str] | None = None) -> None:
        space, fork = self.space, self.space.state
        holds, fails = conditions or condition(self.space)
        arms = [self._arm(fork, holds)]
        if self.chooser.chance(0.5):
            arms.append(self._arm(fork, fails))
        join = self.editor.add_state(space.graph)
        for end, closing, _ in arms:
            self.editor.add_transition(end, join, assignments=closing)
        if len(arms) == 1:
            self.editor.add_transition(fork, join, fails)
        else:
            self._note_common(arms[0][2], arms[1][2])
        self.dataflow.enter(join)

    def _note_common(self, first: Known, second: Known) -> None:
        for array in self.space.known:
            for window in first.get(array, ()):
                if any(covers(other, window) for other in second.get(array, ())):
                    self.space.note_values(array, window)

    def _dead_branch(self) -> None:
        never, always = self.chooser.pick((("0", "1"), ("1 < 0", "1 >= 0"), ("2 == 3", "not (2 == 3)")))
        self._branch((always, never) if self.chooser.chance(0.3) else (never, always))

    def _unreachable(self) -> None:
        fork = self.space.state
        end, _, _ = self._arm(fork, None)
        self.space.state = fork
        self.editor.add_transition(end, self.dataflow.advance())

    def _early_exit(self) -> None:
        self.dataflow.advance(self.chooser.pick(condition(self.space)))


def fill_nested_graph(space: Workspace, outputs: list[Part]) -> None:
    flow = Flow(space)
    updated = [output for output in outputs if space.holds_values(output.array, output.window)]
    for _ in range(space.chooser.weighted([(0, 3), (1, 3), (2, 2), (3, 1)])):
        flow.piece()
    for output in outputs:
        # An argument that came with values holds them whether or not all of it has been overwritten.
        written = output not in updated and space.holds_values(output.array, output.window)
        if not written or space.chooser.chance(0.3):
            flow.dataflow.add(plan_write(space, output))
