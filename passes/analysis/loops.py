"""Recognises counted loops."""

from __future__ import annotations

from dataclasses import dataclass

from anyorder.ir import Expr, Range, State, Transition, binary, difference, symbol
from anyorder.passes.analysis.conditions import MIRRORED, NEGATED, without_not

_COUNTER_DTYPES = ("int32", "int64")


@dataclass(frozen=True)
class ForLoop:
    """A guard state that compares a counter with a bound, and one body state that leads back to it."""

    init: Transition
    enter: Transition
    back: Transition
    leave: Transition
    counter: str
    start: Expr
    stop: Expr
    step: int

    @property
    def guard(self) -> State:
        return self.enter.src

    @property
    def body(self) -> State:
        return self.enter.dst

    @property
    def span(self) -> Range:
        return Range(self.start, self.stop, self.step)


def loop_round(body: State) -> ForLoop | None:
    graph = body.graph
    if graph.in_degree(body) != 1 or graph.out_degree(body) != 1 or body is graph.start:
        return None
    (enter,), (back,) = graph.in_edges(body), graph.out_edges(body)
    guard = enter.src
    inits = [transition for transition in graph.in_edges(guard) if transition is not back]
    leaves = [transition for transition in graph.out_edges(guard) if transition is not enter]
    if back.dst is not guard or guard is graph.start or not back.is_unconditional or not len(inits) == len(leaves) == 1:
        return None
    test, other = without_not(enter.condition), without_not(leaves[0].condition)
    if test.op not in NEGATED or leaves[0].dst is guard:
        return None
    if other not in (binary(NEGATED[test.op], *test.args), binary(MIRRORED[NEGATED[test.op]], *test.args[::-1])):
        return None
    readings = (test, binary(MIRRORED[test.op], *test.args[::-1]))
    return next(filter(None, (_counted(inits[0], enter, back, leaves[0], each) for each in readings)), None)


def _counted(init: Transition, enter: Transition, back: Transition, leave: Transition, test: Expr) -> ForLoop | None:
    variable, bound = test.args
    counter = variable.name
    start, update = dict(init.assignments).get(counter), dict(back.assignments).get(counter)
    if variable.op != "name" or start is None or update is None or counter in bound.names + start.names:
        return None
    step = difference(update, symbol(counter))
    if not step or init.src.graph.symbols[counter] not in _COUNTER_DTYPES:
        return None
    stops = {"<": bound, "<=": bound + 1} if step > 0 else {">": bound, ">=": bound - 1}
    return ForLoop(init, enter, back, leave, counter, start, stops[test.op], step) if test.op in stops else None
