"""Loops. Each counts up or down to a bound, so each ends."""

from collections.abc import Callable
from typing import NamedTuple

from anyorder.fuzz.generate import conditions
from anyorder.fuzz.generate.affine import ZERO, Linear, Variable, swept, value_of, variables_of
from anyorder.fuzz.generate.dataflow import Dataflow
from anyorder.fuzz.generate.features import Feature
from anyorder.fuzz.generate.plans import plan_operation
from anyorder.fuzz.generate.tasklets import within
from anyorder.fuzz.generate.workspace import Space
from anyorder.ir import State

_QUIRKS = ("tested last", "break", "busy guard", "second step", "second condition")
_SMALL = 6  # A variable below this may be a loop's bound, as the loop then runs no longer than one over a size.


class _Bounds(NamedTuple):
    """The counter runs between `low` and `last`, a text that lies within `low` and `high` whenever it is read."""

    low: Linear
    last: str
    high: Linear
    is_exact: bool


def _bounds(space: Space) -> _Bounds:
    chooser = space.chooser
    usual = chooser.pick(space.shared.sizes).shifted(-1)
    if not space.departs():
        return _Bounds(ZERO, space.text(usual), usual, is_exact=True)
    if (read := conditions.element(space, integer=True)) is not None:
        return _Bounds(ZERO, within(read, f"({space.text(usual.shifted(1))})"), usual, is_exact=False)
    small = [each for each in space.live if each.low.least() >= 0 and each.high.most() < _SMALL]
    if small and chooser.chance(0.5):
        variable = chooser.pick(small)
        value, is_fixed = value_of(variable), variable.role != "assigned"
        return _Bounds(ZERO, space.text(value), value if is_fixed else variable.high, is_fixed)
    low = Linear(chooser.between(0, min(1, usual.least())))
    high = usual.shifted(-chooser.between(0, min(1, usual.least() - low.constant)))
    return _Bounds(low, space.text(high), high, is_exact=True)


class LoopWriter:
    """Draws the form of one loop, and then adds it round the states that `body` makes."""

    def __init__(self, dataflow: Dataflow, body: Callable[[], None]) -> None:
        self.dataflow, self.body = dataflow, body
        self.space = space = dataflow.space
        self.bounds = _bounds(space)
        self.step = 2 if space.wants(Feature.STEP, 0.2) else 1
        self.rises = not space.chooser.chance(space.style.irregular / 2)
        self.quirk = space.chooser.pick(_QUIRKS) if space.wants(Feature.IRREGULAR_LOOP, 0.4) else None
        self.extra = conditions.condition(space)[0] if self.quirk == "second condition" else None
        self.exits: list[tuple[State, str]] = []

    def build(self) -> None:
        space, bounds = self.space, self.bounds
        before = dict(space.known)
        start = space.text(bounds.low) if self.rises else bounds.last
        opening = conditions.maybe_assignments(space) if bounds.is_exact else ()
        with space.region(repeats=bounds.high.most() + 2):
            counter = space.variable("counter", bounds.low, bounds.high)
            name = space.name_of(counter)
            space.editor.add_symbol(space.graph, name)
            head = self.dataflow.advance(assignments=(*opening, (name, start)))
            if self.quirk == "tested last":
                self._tested_last(head, name)
            else:
                self._tested_first(head, counter)
        if self.quirk in ("break", "second condition"):
            space.forget_since(before)
        else:
            self._keep_what_was_written(counter)
        self.dataflow.enter(space.editor.add_state(space.graph))
        for state, leaves in self.exits:
            space.editor.add_transition(state, space.state, leaves)
        if space.has(Feature.ASSIGNMENT) and space.departs():
            conditions.any_value(space, name)

    def _test(self, value: str) -> tuple[str, str]:
        space, bounds = self.space, self.bounds
        is_strict = bounds.is_exact and space.chooser.chance(0.75)
        if self.rises:
            relation, limit = ("<", space.text(bounds.high.shifted(1))) if is_strict else ("<=", bounds.last)
        else:
            relation, limit = (">", space.text(bounds.low.shifted(-1))) if is_strict else (">=", space.text(bounds.low))
        holds, fails = conditions.comparison(space, value, relation, limit)
        return (f"{holds} and {self.extra}", f"not ({holds} and {self.extra})") if self.extra else (holds, fails)

    def _next(self, name: str) -> str:
        return f"{name} {'+' if self.rises else '-'} {self.step}"

    def _tested_last(self, head: State, name: str) -> None:
        self.body()
        holds, fails = self._test(self._next(name))
        self.space.editor.add_transition(self.space.state, head, holds, {name: self._next(name)})
        self.exits.append((self.space.state, fails))

    def _tested_first(self, guard: State, counter: Variable) -> None:
        space, dataflow, name = self.space, self.dataflow, self.space.name_of(counter)
        if self.quirk == "busy guard":
            # The guard also runs once with the counter beyond its bounds, so no index may use it there.
            space.live.pop()
            conditions.any_value(space, name)
            dataflow.add(plan_operation(space))
            space.live[-1] = counter
        holds, fails = self._test(name)
        self.exits.append((space.state, fails))
        dataflow.advance(holds, conditions.maybe_assignments(space))
        self.body()
        if self.quirk == "break":
            leaves, stays = conditions.condition(space)
            self.exits.append((space.state, leaves))
            dataflow.advance(stays)
        closing = conditions.assignments(space, may_declare=False) if space.wants(Feature.ASSIGNMENT, 0.4) else ()
        closing = tuple(each for each in closing if not conditions.involves(each, name))
        if self.quirk == "second step":
            dataflow.advance(assignments=(*closing, (name, self._next(name))))
            closing = ()
        space.editor.add_transition(space.state, guard, assignments=(*closing, (name, self._next(name))))

    def _keep_what_was_written(self, counter: Variable) -> None:
        """The body ran at least once. What it wrote counts as far as it can be said without the counter."""
        space = self.space
        took_every_value = self.step == 1 and self.bounds.is_exact and self.quirk != "second step"
        for array, windows in list(space.known.items()):
            space.known[array] = tuple(window for window in windows if counter not in variables_of(window))
            for window in windows:
                if took_every_value and (total := swept(window, counter)):
                    space.note_values(array, total)
                    if array in space.unread:
                        space.unread[array] = total
