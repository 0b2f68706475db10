"""Parents: small programs in which a pass applies, from which near misses are made."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from random import Random

from anyorder.fuzz.judge.executor import Executor, Observation
from anyorder.fuzz.model import BASE, Case, Step, Unusable

MOST_NODES = 20
"""In a larger program, a random change seldom falls near the match."""


def new_parents(
    executor: Executor, wanted: Sequence[str], made: Sequence[Observation], changed: Sequence[Observation], rng: Random
) -> tuple[list[Case], list[Case]]:
    """For each wanted pass, one cut from a generated program, and a near miss in which the pass still applies.
    Changes add up through the latter. Second come the cuts on which the pass failed."""
    target, excerpts = executor.target, []
    for seen in executor.observe_all([(case, BASE) for case in _one_for_each(wanted, made)], trace=True):
        with suppress(Unusable):
            subject = target.excerpt(seen.case, seen.result, rng)
            if subject and target.case_size(case := Case(subject, seen.case.steps))[0] <= MOST_NODES:
                target.oracle_for(subject, like=seen.case.subject)
                excerpts.append((case, BASE))
    cut = executor.observe_all(excerpts)
    small = [each for each in changed if wanted and target.case_size(each.case)[0] <= MOST_NODES]
    return _one_for_each(wanted, cut) + _one_for_each(wanted, small), [each.case for each in cut if each.failure]


def _one_for_each(names: Sequence[str], seen: Sequence[Observation]) -> list[Case]:
    active = [each.case for each in seen if each.variant == BASE and each.is_correct and each.result.applications]
    chosen: list[Case] = []
    for name in names:
        chosen += [case for case in active if case.steps == (Step(name),) and case not in chosen][:1]
    return chosen
