"""Proposing smaller forms of a failing case. The reducer alone decides which are kept."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from anyorder.fuzz.model import Case, RunResult, Subject


class Sweep(NamedTuple):
    """One kind of edit that makes a case smaller, with places that are numbered from 0."""

    count: Callable[[Case], int]
    edited: Callable[[Case, slice], Case | None]
    in_bulk: bool


class Shrinker:
    """Measures cases, and proposes smaller ones. By default it proposes none."""

    def size(self, subject: Subject) -> tuple[int, ...]:
        """Its dataflow nodes, then any tie-breakers. Smaller is simpler."""
        return (len(subject.text),)

    def case_size(self, case: Case) -> tuple[int, ...]:
        nodes, *rest = self.size(case.subject)
        return nodes, 1, sum(2 if step.match is None else 1 for step in case.steps), *rest

    def cut_outs(self, case: Case, changes: Mapping[str, list[int]]) -> Iterable[Case]:
        """The parts of a case round what the guilty application changed."""
        return ()

    def smaller(self, case: Case, result: RunResult) -> Iterator[Case]:
        """Cases to try in place of a failing one, boldest first; `result` is its traced failing run.

        The reducer asks again after each one that it accepts. It drops steps itself. A target on our IR has
        IR subjects reduced for it, so yielding the same program as IR, where that still fails, hands over all the rest.
        """
        return iter(())

    def sweeps(self) -> Iterable[Sweep]:
        return ()
