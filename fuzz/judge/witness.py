"""From the runs of one case to the failures that they show, each charged to a pass."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import zip_longest

from anyorder.fuzz.judge.prober import Observation, Prober
from anyorder.fuzz.targets import Application, Case, Failure, Result, Variant

_SCANNED_APPLICATIONS = 24


class Dependence(IntEnum):
    """What a failure depends on. The lowest makes the best reproducer."""

    ORDER = 0
    PRESENTATION = 1
    NOTHING = 2


@dataclass(frozen=True)
class Witness:
    case: Case
    failure: Failure
    failing: Variant
    passing: Variant | None
    """For a divergence, the variant with the other output."""
    met_choice: bool = False
    audited: bool = False
    """Whether only compiling the output shows it."""

    @property
    def dependence(self) -> Dependence:
        if self.passing is None:
            return Dependence.NOTHING
        return Dependence.ORDER if self.passing.presentation == self.failing.presentation else Dependence.PRESENTATION


@dataclass(frozen=True)
class Guilt:
    failure: Failure
    result: Result
    """Traced."""
    position: int | None = None
    """Of the first application that broke the program. None if the guilty one never finished."""

    @property
    def application(self) -> Application | None:
        return None if self.position is None else self.result.applications[self.position]


def witnesses(prober: Prober, seen: Sequence[Observation]) -> Iterator[Witness]:
    """One for each way in which these runs of one case failed, with the nearest run that passed."""
    correct = [each for each in seen if each.is_correct]
    nearest = {each.variant.presentation: each.variant for each in reversed(correct)}
    failed = sorted((each for each in seen if each.failure), key=lambda each: each.variant.presentation not in nearest)
    met_choice = any(each.run.sites for each in seen)
    symptoms = set()
    for each in failed:
        if each.failure is not None and each.failure.symptom not in symptoms:
            symptoms.add(each.failure.symptom)
            passing = nearest.get(each.variant.presentation, correct[0].variant if correct else None)
            yield Witness(each.case, guilt(prober, each).failure, each.variant, passing, met_choice, prober.audits)
    if not failed and (pair := _divergent_pair(correct)):
        one, other = pair
        yield Witness(one.case, parting(prober, other, one).failure, other.variant, one.variant, met_choice)


def _divergent_pair(correct: Sequence[Observation]) -> tuple[Observation, Observation] | None:
    first: dict[int, Observation] = {}
    for each in correct:
        if each.result.fingerprint:
            earlier = first.setdefault(each.variant.presentation, each)
            if earlier.result.fingerprint != each.result.fingerprint:
                return earlier, each
    return None


def guilt(prober: Prober, seen: Observation) -> Guilt:
    """Finds the first application that broke the program. What went wrong later is only its consequence."""
    assert seen.failure is not None
    result = seen.result
    if not seen.run.died and not seen.is_traced:
        result = prober.observe(seen.case, seen.variant, trace=True).result
    if (found := _first_broken(prober, seen.case, result)) is not None:
        return found
    return Guilt(replace(seen.failure, pass_name=seen.failure.pass_name or _guilty_step(prober, seen)), result)


def _first_broken(prober: Prober, case: Case, result: Result) -> Guilt | None:
    oracle = prober.oracle(case.subject)
    stages = [(place, each.program) for place, each in enumerate(result.applications) if each.program is not None]
    if oracle is None:
        return None
    # A later rewrite can mend a program by luck, so halving may find a break that is not the first. It is kept
    # for long traces, where judging every stage would cost more than reducing does.
    while len(stages) > _SCANNED_APPLICATIONS:
        middle = len(stages) // 2
        stages = stages[: middle + 1] if oracle.judge(stages[middle][1]) else stages[middle + 1 :]
    for position, text in stages:
        if (failure := oracle.judge(text)) is not None:
            return Guilt(replace(failure, pass_name=result.applications[position].pass_name), result, position)
    return None


def _guilty_step(prober: Prober, seen: Observation) -> str:
    steps = seen.case.steps
    for length in range(1, len(steps)):
        if prober.observe(replace(seen.case, steps=steps[:length]), seen.variant).failure is not None:
            return steps[length - 1].name
    return steps[-1].name


def parting(prober: Prober, one: Observation, other: Observation) -> Guilt:
    """Finds the first application at which two correct runs of one presentation differ."""
    ours, theirs = (prober.observe(each.case, each.variant, trace=True).result for each in (one, other))
    for position, (mine, yours) in enumerate(zip_longest(ours.applications, theirs.applications)):
        if _outline(mine) != _outline(yours):
            message = f"application {position + 1} is {_title(mine)} in one order and {_title(yours)} in the other"
            if _title(mine) == _title(yours):
                message = f"application {position + 1}, {_title(mine)}, gives two different programs"
            failure = Failure("divergent", message, pass_name=(mine or yours).pass_name)
            return Guilt(failure, ours, position if mine else None)
    return Guilt(Failure("divergent", "the two outputs differ", pass_name=one.case.steps[-1].name), ours)


def _outline(application: Application | None) -> tuple[str, str | None]:
    return _title(application), application.program if application else None


def _title(application: Application | None) -> str:
    if application is None:
        return "missing"
    return f"{application.pass_name} at {application.where}" if application.where else application.pass_name


def explained(prober: Prober, witness: Witness) -> Guilt | None:
    """The traced run behind a witness, or None if it does not fail this time."""
    failing = prober.observe(witness.case, witness.failing, trace=True)
    if witness.passing is not None and witness.failure.kind == "divergent":
        return parting(prober, failing, prober.observe(witness.case, witness.passing))
    return guilt(prober, failing) if failing.failure else None
