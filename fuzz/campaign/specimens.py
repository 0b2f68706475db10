"""Specimens: small programs in which a pass applies, cut from larger ones, and the near misses made from them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from random import Random

from anyorder import ir
from anyorder.fuzz.generate.nudges import initialise, nudge
from anyorder.fuzz.judge.oracle import parsed
from anyorder.fuzz.judge.prober import BASE, Observation, Prober
from anyorder.fuzz.reduce.regions import cutouts
from anyorder.fuzz.targets import Case, Step, Subject, Unusable

MOST_NODES = 20
_TRIES = 8
_NUDGE_COUNTS = (1, 2, 3, 3, 4)
_STEP_BUDGET = 3000
"""A nudge can make a loop endless."""


def new_specimens(
    prober: Prober, wanted: Sequence[str], made: Sequence[Observation], nudged: Sequence[Observation], rng: Random
) -> tuple[list[Case], list[Case]]:
    """For each wanted pass, one cut from a generated program, and a near miss in which the pass still applies.
    Nudges add up through the latter. Second come the cuts on which the pass failed."""
    cut = cut_specimens(prober, _one_for_each(wanted, made), rng)
    small = [each for each in nudged if parsed(each.case.subject.text).node_count() <= MOST_NODES]
    return _one_for_each(wanted, cut) + _one_for_each(wanted, small), [each.case for each in cut if each.failure]


def _one_for_each(names: Sequence[str], seen: Sequence[Observation]) -> list[Case]:
    active = [each.case for each in seen if each.variant == BASE and each.is_correct and each.result.applications]
    chosen: list[Case] = []
    for name in names:
        chosen += [case for case in active if case.steps == (Step(name),) and case not in chosen][:1]
    return chosen


def cut_specimens(prober: Prober, cases: Sequence[Case], rng: Random) -> list[Observation]:
    """For each case, the region of one application as a program of its own, and what the pass does there."""
    if not cases:
        return []
    traced = prober.observe_all([(case, BASE) for case in cases], trace=True)
    cut = [case for seen in traced if seen.is_correct and (case := next(_regions(prober, seen, rng), None))]
    return prober.observe_all([(case, BASE) for case in cut]) if cut else []


def _regions(prober: Prober, seen: Observation, rng: Random) -> Iterator[Case]:
    applications = [(each.before, each.changes) for each in seen.result.applications if each.before]
    if not applications:
        return
    before, changes = rng.choice(applications)
    with suppress(Unusable):
        oracle = prober.oracle(seen.case.subject)
        assert oracle is not None
        for region, inputs in cutouts(parsed(before.subject.text), oracle.inputs, changes):
            if region.node_count() > MOST_NODES:
                continue
            subject = Subject(ir.to_text(region), inputs={"seed": 0, "symbols": dict(inputs.symbols)})
            if prober.oracle(subject, _STEP_BUDGET):
                yield Case(subject, seen.case.steps)


def near_miss(prober: Prober, specimen: Subject, seed: int) -> Subject:
    """The specimen after a few nudges, as a valid program with a defined result. Unchanged if no try gave one."""

    def defined(program: ir.Graph) -> Subject:
        subject = Subject(ir.to_text(program), inputs={**specimen.inputs, "seed": seed})
        prober.oracle(subject, _STEP_BUDGET)
        return subject

    rng = Random(seed)
    for _ in range(_TRIES):
        program = parsed(specimen.text).copy()
        with suppress(Unusable, ir.IRError):
            nudge(program, rng.choice(_NUDGE_COUNTS), rng)
            try:
                return defined(program)
            except Unusable as reason:
                if isinstance(reason.__cause__, ir.ExecutionError) and reason.__cause__.kind == "uninitialised":
                    initialise(program, rng)
                    return defined(program)
    return specimen
