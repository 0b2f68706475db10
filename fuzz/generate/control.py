"""The pieces that a graph is a sequence of: operations, common idioms of them, assignments, branches and loops."""

from collections.abc import Callable

from anyorder.fuzz.generate.affine import ONE, ZERO, Linear, Span, covers, squeezed, whole
from anyorder.fuzz.generate.conditions import Assignments, assignments, condition, maybe_assignments
from anyorder.fuzz.generate.dataflow import Dataflow
from anyorder.fuzz.generate.features import Feature
from anyorder.fuzz.generate.layouts import new_array, usual_shape
from anyorder.fuzz.generate.loops import LoopWriter
from anyorder.fuzz.generate.plans import can_overwrite, is_readable, pick_source, plan_operation, plan_write
from anyorder.fuzz.generate.targets import Plan
from anyorder.fuzz.generate.tasklets import can_unroll
from anyorder.fuzz.generate.windows import point_elsewhere, point_in
from anyorder.fuzz.generate.workspace import Known, Part, Space
from anyorder.ir import State

_MAX_RUNS_OF_LOOP = 16  # A place that runs more often gets no loop, which would multiply the interpreter's work again.


class Flow:
    """Appends pieces to one graph."""

    def __init__(self, space: Space) -> None:
        self.space, self.chooser, self.editor = space, space.chooser, space.editor
        self.dataflow = Dataflow(space)

    def piece(self) -> None:
        space = self.space
        is_control = self.chooser.chance(space.style.control / (1 + space.depth))
        self.chooser.weighted(self._control_pieces() if is_control else self._dataflow_pieces())()

    def _dataflow_pieces(self) -> list[tuple[Callable[[], None], float]]:
        space, style = self.space, self.space.style
        can_stage = space.may_grow and space.has(Feature.COPY) and space.has(Feature.MAP)
        return [
            (self.operation, 1),
            (self._write_back, style.write_back / 4),
            (self._fill_in_parts, 0.15 if space.has(Feature.PARTIAL) else 0),
            (self._update_through_buffer, 0.12 if can_stage else 0),
        ]

    def _control_pieces(self) -> list[tuple[Callable[[], None], float]]:
        space, style, nests = self.space, self.space.style, self.space.may_grow
        can_loop = nests and space.repeats * space.lanes <= _MAX_RUNS_OF_LOOP
        return [
            (self.operation, 0.5),
            (self._assign, style.assignments if space.has(Feature.ASSIGNMENT) else 0),
            (self._loop, style.loops if can_loop and space.has(Feature.LOOP) else 0),
            (self._branch, 2 if nests and space.has(Feature.BRANCH) else 0),
            (self._dead_branch, 1.5 if nests and space.has(Feature.DEAD_STATE) else 0),
            (self._unreachable, 0.7 if nests and space.has(Feature.UNREACHABLE_STATE) else 0),
            (self._early_exit, 0.7 if space.parent is None and space.has(Feature.EARLY_EXIT) else 0),
        ]

    def _place(self, plan: Plan) -> None:
        space = self.space
        if space.state.node_count() and space.wants(Feature.STATES, space.style.new_state):
            self.dataflow.advance()
        self.dataflow.add(plan)

    def operation(self, source: Part | None = None, to_result: bool = False) -> None:
        self._place(plan_operation(self.space, source, to_result))

    def _write_back(self) -> None:
        """Overwrite exactly what this state has read, as a time step or a recurrence does."""
        space = self.space
        parts = [part for part in self.dataflow.parts_read() if can_overwrite(space, part)]
        if not parts:
            return self.operation()
        part = self.chooser.pick(parts[-3:])
        self._place(plan_write(space, part))
        if space.counter is not None and self.chooser.chance(0.7):
            space.unread.pop(part.array, None)  # The next iteration reads it.

    def _fill_in_parts(self) -> None:
        """A new transient whose border and interior come from different operations."""
        space = self.space
        shape = usual_shape(space)
        if not shape or shape[0] == ONE or not (space.has(Feature.MAP) or can_unroll(space, shape)):
            shape = (Linear(2),)
        array = new_array(space, shape, transient=True)
        space.admit(array, initialised=False)
        for span in self.chooser.shuffled([Span(ZERO), Span(ONE, shape[0].shifted(-1))]):
            space.unread.pop(array, None)
            self._place(plan_write(space, Part(array, (span, *whole(shape[1:])))))
        space.unread[array] = whole(shape)

    def _update_through_buffer(self) -> None:
        """Compute an array's new values aside, and copy them over the old ones."""
        space = self.space
        part = pick_source(space, [])
        if part is None or part.is_point or not can_overwrite(space, part):
            return self.operation(part)
        array = new_array(space, squeezed(part.shape), transient=True, dtype=part.array.dtype)
        space.admit(array, initialised=False)
        buffer = Part(array, whole(array.shape))
        self._place(Plan("map", [part], [buffer]))
        self._place(Plan("copy", [buffer], [part]))

    def keep_results(self) -> None:
        """Let the last values of transients reach an argument, since only a difference there is seen."""
        space = self.space
        for array, window in list(space.unread.items()):
            source = Part(array, window)
            if array.transient and array in space.unread and not is_readable(space, source) and space.known.get(array):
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
        if not self.space.unread and self.chooser.chance(0.6):
            self.operation()
        LoopWriter(self.dataflow, self._loop_body).build()

    def _loop_body(self) -> None:
        """Often one operation with a result for each iteration, which is the commonest loop in real programs."""
        if self.chooser.chance(0.42):
            return self._recur() if self.chooser.chance(0.2) else self.operation(to_result=True)
        self._block()
        if self.chooser.chance(self.space.style.write_back):
            self._write_back()

    def _recur(self) -> None:
        """Compute one element of an array from another."""
        space, counter = self.space, self.space.counter
        parts = [Part(array, windows[-1]) for array, windows in space.known.items() if windows and array.writable]
        if counter is None or not parts:
            return self.operation()
        part = self.chooser.pick(parts)
        source, target = point_elsewhere(space, part.window, [counter]), point_in(space, part.window)
        self._place(Plan("tasklet", [Part(part.array, source)], [Part(part.array, target)]))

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


def fill_nested_graph(space: Space, outputs: list[Part]) -> None:
    flow = Flow(space)
    updated = [output for output in outputs if space.holds_values(output.array, output.window)]
    for _ in range(space.chooser.weighted([(0, 3), (1, 3), (2, 2), (3, 1)])):
        flow.piece()
    for output in outputs:
        # An argument that came with values holds them whether or not all of it has been overwritten.
        written = output not in updated and space.holds_values(output.array, output.window)
        if not written or space.chooser.chance(0.3):
            flow.dataflow.add(plan_write(space, output))
