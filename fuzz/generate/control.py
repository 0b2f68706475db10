"""State machines: sequences, assignments, branches and loops. Every loop counts up or down to a bound, so all end."""

from anyorder.fuzz.generate.affine import ZERO, Linear, Variable, Window, covers, swept, value_of, variables_of, whole
from anyorder.fuzz.generate.dataflow import Dataflow
from anyorder.fuzz.generate.features import Feature
from anyorder.fuzz.generate.headroom import VALUE_BOUND
from anyorder.fuzz.generate.maps import MAX_DEPTH, MAX_RUNS
from anyorder.fuzz.generate.plans import is_readable, pick_source, plan_operation, plan_write
from anyorder.fuzz.generate.tasklets import within
from anyorder.fuzz.generate.windows import point_in
from anyorder.fuzz.generate.workspace import Array, Part, Workspace
from anyorder.ir import DTYPES, State

Assignments = tuple[tuple[str, str], ...]
Known = dict[Array, tuple[Window, ...]]
_OPPOSITE = {"<": ">=", ">": "<=", "<=": ">", ">=": "<", "==": "!=", "!=": "=="}


class Flow:
    """Appends pieces to one graph."""

    def __init__(self, space: Workspace) -> None:
        self.space, self.chooser, self.editor = space, space.chooser, space.editor
        self.dataflow = Dataflow(space)

    def piece(self) -> None:
        space = self.space
        if not self.chooser.chance(space.style.control):
            return self.operation()
        nests = space.depth < MAX_DEPTH - 1
        self.chooser.weighted(
            [
                (self.operation, 0.5),
                (self._assign, 3 * space.has(Feature.ASSIGNMENT)),
                (self._loop, 4 * (nests and space.has(Feature.LOOP) and space.repeats * space.lanes * 4 <= MAX_RUNS)),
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

    # Conditions and assignments

    def _element(self, integer: bool = False) -> str | None:
        space = self.space
        source = pick_source(space, []) if space.wants(Feature.DATA_CONDITION, 0.7) else None
        if source is None:
            return None
        name, is_float = source.array.name, DTYPES[source.array.dtype].is_float
        text = f"{name}[{space.indices(Part(source.array, point_in(space, source.window)))}]"
        if self.chooser.chance(0.7):
            space.unread.pop(source.array, None)
        if space.graph.containers[name].scalar and self.chooser.chance(0.7):
            text = name
        return f"int64({text})" if integer and is_float else text

    def _known_value(self) -> Linear:
        space = self.space
        return self.chooser.pick([*(value_of(variable) for variable in space.live[::-1]), *space.shared.sizes])

    def _condition(self) -> tuple[str, str]:
        """A condition and its opposite."""
        left = self._element()
        if left is None:
            value = self._known_value()
            middle = (value.least() + value.most()) // 2 + self.chooser.between(0, 1)
            left, right, relation = self.space.text(value), middle, self.chooser.pick(list(_OPPOSITE))
        else:
            right, relation = self.chooser.pick((0, 5, -5)), self.chooser.pick(("<", ">", "<=", ">="))
        return self._with_opposite(left, relation, str(right))

    def _with_opposite(self, left: str, relation: str, right: str) -> tuple[str, str]:
        holds = f"{left} {relation} {right}"
        return holds, f"{left} {_OPPOSITE[relation]} {right}" if self.chooser.chance(0.4) else f"not ({holds})"

    def _assignment(self) -> Assignments:
        """A symbol keeps the bounds that it was given first, so what was proved about earlier uses stays true."""
        space = self.space
        mine = [variable for variable in space.live if variable.role == "assigned" and space.owns(variable)]
        element = self._element(integer=True)
        source = element or f"({space.text(self._known_value().shifted(self.chooser.between(0, 2)))})"
        if mine and (len(mine) > 2 or self.chooser.chance(0.6)):
            variable = self.chooser.pick(mine)
        else:
            low, high = (
                (-VALUE_BOUND, VALUE_BOUND) if element and self.chooser.chance(0.4) else (0, self.chooser.between(1, 2))
            )
            variable = space.variable("assigned", Linear(low), Linear(high))
            self.editor.add_symbol(space.graph, space.name_of(variable))
        count = variable.high.constant + 1
        if element is None and self.chooser.chance(0.5):
            return ((space.name_of(variable), str(self.chooser.between(0, min(count, 4) - 1))),)
        if variable.low != ZERO:
            return ((space.name_of(variable), element or f"{source} % 7"),)
        return ((space.name_of(variable), within(source, str(count))),)

    def _maybe_assignment(self) -> Assignments:
        return self._assignment() if self.space.wants(Feature.ASSIGNMENT, 0.15) else ()

    def _assign(self) -> None:
        self.dataflow.advance(assignments=self._assignment())
        if self.chooser.chance(0.8):
            self.operation()

    # Branches

    def _arm(self, fork: State, condition: str | None) -> tuple[State, Assignments, Known]:
        """Build one way out of a fork. Returns its end and what holds values there, and forgets that again."""
        space = self.space
        before = dict(space.known)
        with space.region():
            space.state = fork
            if condition is None:
                self.dataflow.enter(self.editor.add_state(space.graph))
            else:
                self.dataflow.advance(condition, self._maybe_assignment())
            self._block(most=2)
            assignments = self._maybe_assignment()
        after = space.known
        self._forget(before)
        return space.state, assignments, after

    def _forget(self, before: Known) -> None:
        """Assume nothing of what ran since `before` held."""
        space = self.space
        initial = {array: (whole(array.shape),) for array in space.known if not array.transient and not space.parent}
        space.known = {array: before.get(array, initial.get(array, ())) for array in space.known}

    def _branch(self, conditions: tuple[str, str] | None = None) -> None:
        space, fork = self.space, self.space.state
        holds, fails = conditions or self._condition()
        arms = [self._arm(fork, holds)]
        if self.chooser.chance(0.5):
            arms.append(self._arm(fork, fails))
        join = self.editor.add_state(space.graph)
        for end, assignments, _ in arms:
            self.editor.add_transition(end, join, assignments=assignments)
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
        self.dataflow.advance(self.chooser.pick(self._condition()))

    # Loops

    def _bounds(self) -> tuple[Linear, Linear, Linear]:
        """The first and the last value of a counter, and an upper bound of the last that no transition changes."""
        space, chooser = self.space, self.chooser
        usual = chooser.pick(space.shared.sizes).shifted(-1)
        if not space.departs():
            return ZERO, usual, usual
        small = [v for v in space.live if v.low.least() >= 0 and v.high.most() < 6]
        if small and chooser.chance(0.5):
            variable = chooser.pick(small)
            return ZERO, value_of(variable), variable.high if variable.role == "assigned" else value_of(variable)
        low = Linear(chooser.between(0, min(1, usual.least())))
        high = usual.shifted(-chooser.between(0, min(1, usual.least() - low.constant)))
        return low, high, high

    def _loop(self) -> None:
        space, chooser = self.space, self.chooser
        low, last, high = self._bounds()
        step = (2 if space.wants(Feature.STEP, 0.2) else 1) * (-1 if chooser.chance(space.style.irregular / 2) else 1)
        quirks = ("bottom", "break", "guard", "skip", "condition")
        quirk = chooser.pick(quirks) if space.wants(Feature.IRREGULAR_LOOP, 0.5) else None
        start, bound = space.text(low if step > 0 else last), last if step > 0 else low
        extra = self._condition()[0] if quirk == "condition" else None
        before = dict(space.known)
        with space.region(repeats=high.most() + 2):
            counter = space.variable("counter", low, high)
            name = space.name_of(counter)
            self.editor.add_symbol(space.graph, name)
            head = self.dataflow.advance(assignments=((name, start),))
            if quirk == "bottom":
                exits = self._bottom_tested(head, name, bound, step)
            else:
                exits = self._top_tested(counter, self._test(name, bound, step, extra), step, quirk)
        complete = abs(step) == 1 and last == high and quirk in (None, "bottom", "guard")
        self._after_loop(counter, before if quirk in ("break", "condition") or last != high else None, complete)
        self.dataflow.enter(self.editor.add_state(space.graph))
        for state, condition in exits:
            self.editor.add_transition(state, space.state, condition)
        if space.has(Feature.ASSIGNMENT) and space.departs():
            space.variable("assigned", Linear(-VALUE_BOUND), Linear(VALUE_BOUND), name)

    def _test(self, value: str, bound: Linear, step: int, extra: str | None = None) -> tuple[str, str]:
        direction, relation = (1, "<") if step > 0 else (-1, ">")
        if self.chooser.chance(0.25):
            holds, fails = self._with_opposite(value, f"{relation}=", self.space.text(bound))
        else:
            holds, fails = self._with_opposite(value, relation, self.space.text(bound.shifted(direction)))
        return (f"{holds} and {extra}", f"not ({holds} and {extra})") if extra else (holds, fails)

    def _bottom_tested(self, head: State, name: str, bound: Linear, step: int) -> list[tuple[State, str]]:
        self._block()
        holds, fails = self._test(f"{name} + {step}", bound, step)
        self.editor.add_transition(self.space.state, head, holds, {name: f"{name} + {step}"})
        return [(self.space.state, fails)]

    def _top_tested(
        self, counter: Variable, test: tuple[str, str], step: int, quirk: str | None
    ) -> list[tuple[State, str]]:
        space, guard, name = self.space, self.space.state, self.space.name_of(counter)
        if quirk == "guard":
            # The guard also runs once with the counter beyond its bounds, so no index may use it there.
            space.live.pop()
            space.variable("assigned", Linear(-VALUE_BOUND), Linear(VALUE_BOUND), name)
            self.dataflow.add(plan_operation(space))
            space.live[-1] = counter
        exits = [(guard, test[1])]
        self.dataflow.advance(test[0])
        self._block()
        if quirk == "break":
            leaves, stays = self._condition()
            exits.append((space.state, leaves))
            self.dataflow.advance(stays)
        advance = (name, f"{name} {'+' if step > 0 else '-'} {abs(step)}")
        if quirk == "skip":
            self.dataflow.advance(assignments=(advance,))
        self.editor.add_transition(space.state, guard, assignments=(advance,))
        return exits

    def _after_loop(self, counter: Variable, before: Known | None, complete: bool) -> None:
        """Keep what the body wrote, unless it may not have run, as far as that can be said without the counter."""
        space = self.space
        if before is not None:
            return self._forget(before)
        for array, windows in list(space.known.items()):
            space.known[array] = tuple(window for window in windows if counter not in variables_of(window))
            for window in windows:
                if complete and (total := swept(window, counter)):
                    space.note_values(array, total)
                    if array in space.unread:
                        space.unread[array] = total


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
