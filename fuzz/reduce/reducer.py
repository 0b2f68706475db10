"""Shrinks a failing case. Everything else here only proposes; `Reducer._accepts` alone decides."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from anyorder import ir
from anyorder.fuzz.judge.oracle import STEP_BUDGET, inputs_for, parsed
from anyorder.fuzz.judge.prober import Prober
from anyorder.fuzz.judge.seek import seek
from anyorder.fuzz.judge.witness import Witness, explained
from anyorder.fuzz.reduce.edits import EDITS, Edit
from anyorder.fuzz.reduce.regions import cutouts, inner_graphs
from anyorder.fuzz.reduce.tidy import scopes_in, tidy
from anyorder.fuzz.targets import IR, Case, FuzzTarget, Unusable

# An edit is made blindly, so it can meet any shape of program, also one that an earlier edit in its run has broken.
_MISFIRE = (ir.IRError, LookupError, ValueError)


class Size(NamedTuple):
    """The one order in which a case is smaller than another. Other passes go first, even at the price of nodes."""

    other_steps: int
    nodes: int
    rest: tuple[int, ...]


def size_of(target: FuzzTarget, case: Case, guilty: str) -> Size:
    subject = case.subject
    others = sum(step.name != guilty for step in case.steps)
    steps = sum(2 if step.match is None else 1 for step in case.steps)
    if subject.format != IR:
        nodes, *rest = target.size(subject)
        return Size(others, nodes, (1, steps, *rest))
    program = parsed(subject.text)
    states = program.all_states()
    edges = sum(len(state.edges()) for state in states)
    return Size(others, program.node_count(), (0, len(states), steps, edges, len(subject.text)))


class Reducer:
    def __init__(self, prober: Prober, witness: Witness, seconds: float) -> None:
        self._prober, self._target = prober, prober.target
        self.best = witness
        self._size = size_of(self._target, witness.case, witness.failure.pass_name)
        self._last_cost = prober.cost + self._target.reduction_runs
        self._deadline = time.monotonic() + seconds
        self._tried: set[int] = set()
        oracle = prober.oracle(witness.case.subject)
        self._budget = oracle.budget if oracle else STEP_BUDGET

    def run(self) -> Witness:
        settled = None
        while settled is not self.best and not self._is_spent():
            settled = self.best
            self._leap()
            for edit in EDITS:
                size = self._size
                self._sweep(edit)
                if self._size.nodes < size.nodes:
                    self._leap()
        return self.best

    def _is_spent(self) -> bool:
        return self._prober.cost >= self._last_cost or time.monotonic() >= self._deadline

    def _accepts(self, case: Case) -> bool:
        key = hash(repr(case))
        if key in self._tried or self._is_spent():
            return False
        self._tried.add(key)
        try:
            size = size_of(self._target, case, self.best.failure.pass_name)
            if size >= self._size:
                return False
            self._prober.oracle(case.subject, self._budget)
            found = seek(self._prober, case, self.best)
        except (Unusable, ir.IRError):
            return False
        if found is not None:
            self.best, self._size = found, size
        return found is not None

    def _leap(self) -> None:
        while not self._is_spent() and any(map(self._accepts, self._leaps(self.best))):
            pass

    def _leaps(self, witness: Witness) -> Iterator[Case]:
        """Candidates that follow from what the failing run did, and not from trial and error."""
        case, guilt = witness.case, explained(self._prober, witness)
        if guilt is None:
            return
        starts = [case]
        if guilt.application is not None and guilt.application.before is not None:
            starts.insert(0, guilt.application.before)
        for start in starts:
            if start.subject.format == IR and guilt.application is not None:
                yield from _cut_out(start, guilt.application.changes)
        yield from starts
        for dropped in range(len(case.steps) if len(case.steps) > 1 else 0):
            yield replace(case, steps=case.steps[:dropped] + case.steps[dropped + 1 :])
        yield from self._target.smaller(case, guilt.result)
        if case.subject.format == IR:
            yield from (_with_program(case, graph) for graph in inner_graphs(parsed(case.subject.text)))

    def _sweep(self, edit: Edit) -> None:
        """Tries all actions of one kind: many at a time where that is possible, then ever fewer."""
        if self.best.case.subject.format != IR:
            return
        run = max(self._count(edit) // 2, 1) if edit.in_bulk else 1
        while run:
            first = 0
            while first < self._count(edit) and not self._is_spent():
                candidate = self._edited(edit, slice(first, first + run))
                if candidate is None or not self._accepts(candidate):
                    first += run
            run //= 2

    def _symbols(self) -> Mapping[str, int | float]:
        oracle = self._prober.oracle(self.best.case.subject)
        return oracle.inputs.symbols if oracle else {}

    def _count(self, edit: Edit) -> int:
        return sum(1 for _ in edit.actions(ir.Editor(parsed(self.best.case.subject.text)), self._symbols()))

    def _edited(self, edit: Edit, chosen: slice) -> Case | None:
        editor = ir.Editor(parsed(self.best.case.subject.text).copy())
        scopes = scopes_in(editor.program)
        with suppress(*_MISFIRE):
            for action in list(edit.actions(editor, self._symbols()))[chosen]:
                action()
            tidy(editor, scopes)
            ir.validate(editor.program)
            return _with_program(self.best.case, editor.program)
        return None


def _cut_out(case: Case, changes: Mapping[str, list[int]]) -> Iterator[Case]:
    program = parsed(case.subject.text)
    for region, received in cutouts(program, inputs_for(program, case.subject), changes):
        # Made-up arrays are simpler, but an index array or a branch may need what the region really received.
        for inputs in ({"symbols": received.symbols}, received.to_data()):
            subject = replace(case.subject, text=ir.to_text(region), inputs={**case.subject.inputs, **inputs})
            yield replace(case, subject=subject)


def _with_program(case: Case, program: ir.Graph) -> Case:
    return replace(case, subject=replace(case.subject, text=ir.to_text(program)))
