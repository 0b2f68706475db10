"""Shrinks a failing case. The target only proposes; `Reducer._accepts` alone decides."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import replace

from anyorder.fuzz.backend import Sweep
from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.judge.seek import reproduce_alone, seek
from anyorder.fuzz.model import Case, Evidence, Unusable


class Reducer:
    """Keeps the smallest case that still shows a symptom, within a number of runs and of seconds."""

    def __init__(self, executor: Executor, evidence: Evidence, seconds: float) -> None:
        self._executor, self._target = executor, executor.target
        self.best = evidence
        self._size = self._size_of(evidence.case)
        self._last_cost = executor.cost + self._target.effort.reduction_runs
        self._deadline = time.monotonic() + seconds
        self._tried: set[int] = set()
        self._accepted: list[Evidence] = []

    def run(self) -> Evidence | None:
        """The smallest case that also fails in a process of its own, if any is smaller.

        A tool that reads stray memory fails by what ran before it, so the last few may not.
        """
        self._shrink()
        steps_back = (2**power for power in range(len(self._accepted).bit_length()))
        return next(filter(None, (reproduce_alone(self._executor, self._accepted[-back]) for back in steps_back)), None)

    def _shrink(self) -> None:
        settled = None
        while settled is not self.best and not self._is_spent():
            settled = self.best
            self._take_informed_steps()
            for sweep in self._target.sweeps():
                nodes = self._size[1]
                self._sweep(sweep)
                if self._size[1] < nodes:
                    self._take_informed_steps()

    def _size_of(self, case: Case) -> tuple[int, ...]:
        """The one order in which a case is smaller than another. Other passes go first, even at the price of nodes."""
        return sum(step.name != self.best.failure.pass_name for step in case.steps), *self._target.case_size(case)

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() >= self._deadline

    def _is_spent(self) -> bool:
        return self._executor.cost >= self._last_cost or self.is_out_of_time

    def _accepts(self, case: Case) -> bool:
        key = hash(repr(case))
        if key in self._tried:
            return False
        self._tried.add(key)
        try:
            size = self._size_of(case)
            if size >= self._size:
                return False
            self._target.oracle_for(case.subject, like=self.best.case.subject)
            found = seek(self._executor, case, self.best)
        except Unusable:
            return False
        if found is not None:
            self.best, self._size = found, size
            self._accepted.append(found)
        return found is not None

    def _take_informed_steps(self) -> None:
        """Starts again from the first candidate after each one that is accepted."""
        previous = None
        while previous is not self.best and not self._is_spent():
            previous = self.best
            for case in self._informed_candidates(self.best):
                if self._is_spent() or self._accepts(case):
                    break

    def _informed_candidates(self, evidence: Evidence) -> Iterator[Case]:
        """Candidates that follow from what the failing run did, and not from trial and error."""
        case, application = evidence.case, evidence.application
        if application is not None:
            for start in filter(None, (application.before, case)):
                yield from self._target.cut_outs(start, application.changes)
            yield from filter(None, [application.before])
        for dropped in range(len(case.steps) if len(case.steps) > 1 else 0):
            yield replace(case, steps=case.steps[:dropped] + case.steps[dropped + 1 :])
        yield from self._target.smaller(case, evidence.result)

    def _sweep(self, sweep: Sweep) -> None:
        """Tries all edits of one kind: many at a time where that is possible, then ever fewer."""
        run = max(sweep.count(self.best.case) // 2, 1) if sweep.in_bulk else 1
        while run:
            first = 0
            while first < sweep.count(self.best.case) and not self._is_spent():
                candidate = sweep.edited(self.best.case, slice(first, first + run))
                if candidate is None or not self._accepts(candidate):
                    first += run
            run //= 2
