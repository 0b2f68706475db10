"""From the runs of one case to the failures that they show, each charged to a pass."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from anyorder.fuzz.judge.differences import IN_MORE_THAN_LISTING, changed_counts, describe_counts, output_content
from anyorder.fuzz.judge.executor import Executor, Observation
from anyorder.fuzz.model import AppliedRewrite, Evidence, Failure

BY_PRESENTATION = "presentation"
"""The signature of two different outputs for two listings, which only `--strict` reports."""
_SCANNED_APPLICATIONS = 24


def failures_in(executor: Executor, seen: Sequence[Observation], sought: Evidence | None = None) -> Iterator[Evidence]:
    """One for each way in which these runs of one case failed, with the nearest run that passed.

    Naming a rule takes many runs, so if one failure is `sought`, those that are plainly others get none.
    """
    correct = [each for each in seen if each.is_correct]
    nearest = {each.variant.presentation: each.variant for each in reversed(correct)}
    failed = sorted((each for each in seen if each.failure), key=lambda each: each.variant.presentation not in nearest)
    met_choice = any(each.run.sites for each in seen)
    symptoms = set()
    for each in failed:
        if each.failure is not None and each.failure.symptom not in symptoms:
            symptoms.add(each.failure.symptom)
            passing = nearest.get(each.variant.presentation, correct[0].variant if correct else None)
            found = charge_to_pass(executor, each)
            if sought is None or sought.failure.symptom[1:] == found.failure.symptom[1:]:
                found = _with_rules(executor, replace(found, rules=sought.rules if sought else ()))
            yield replace(found, passing=passing, met_choice=met_choice)
    if failed:
        return
    if pair := _disagreeing(correct, lambda each: each.variant.presentation, lambda each: each.result.fingerprint):
        yield replace(_first_disagreement(executor, *pair), met_choice=met_choice)
    elif (pair := _two_outputs(executor, correct)) is not None:
        one, other = pair
        counts = changed_counts(other.result.summary or {}, one.result.summary or {})
        message = (
            f"in one order of the input's nodes, the output has {describe_counts(counts)}"
            if counts
            else IN_MORE_THAN_LISTING
        )
        failure = Failure("divergent", message, BY_PRESENTATION, one.case.steps[-1].name)
        yield Evidence(one.case, failure, one.variant, other.variant, one.result)


def _two_outputs(executor: Executor, correct: Sequence[Observation]) -> tuple[Observation, Observation] | None:
    """Two presentations whose outputs differ in more than the presentations themselves do."""

    def are_alike(one: str | None, other: str | None) -> bool:
        return bool(one and other and executor.target.listing_free(one) == executor.target.listing_free(other))

    pair = _disagreeing(correct, lambda each: each.variant.order, lambda each: output_content(executor, each))
    if pair is None or pair[0].result.summary is not None:
        return pair
    if are_alike(*(each.result.program for each in pair)):
        return None
    if executor.target.may_rename:
        inputs = (executor.observe(each.case.untransformed, each.variant).result.program for each in pair)
        return pair if are_alike(*inputs) else None
    return pair


def _disagreeing(
    correct: Sequence[Observation], group: Callable[[Observation], object], output: Callable[[Observation], object]
) -> tuple[Observation, Observation] | None:
    """A run, and an earlier one of its group with another output."""
    first: dict[object, Observation] = {}
    for each in correct:
        earlier = first.setdefault(group(each), each)
        if earlier is not each and (ours := output(each)) and (theirs := output(earlier)) and ours != theirs:
            return each, earlier
    return None


def charge_to_pass(executor: Executor, seen: Observation) -> Evidence:
    """Finds the first application that broke the program. What went wrong later is only its consequence."""
    assert seen.failure is not None
    case, result, judge = seen.case, seen.result, executor.target.judge_output
    if executor.target.has_traces and not seen.run.died and not seen.is_traced:
        result = executor.observe(case, seen.variant, trace=True).result
    found = Evidence(case, seen.failure, seen.variant, None, result, audited=executor.audits)
    stages = [(place, each.program) for place, each in enumerate(result.applications) if each.program is not None]
    # A later rewrite can mend a program by luck, so halving may find a break that is not the first. It is kept
    # for long traces, where judging every stage would cost more than reducing does.
    while len(stages) > _SCANNED_APPLICATIONS:
        middle = len(stages) // 2
        stages = stages[: middle + 1] if judge(case.subject, stages[middle][1]) else stages[middle + 1 :]
    for position, text in stages:
        if (failure := judge(case.subject, text)) is not None:
            guilty = result.applications[position].pass_name
            return replace(found, failure=replace(failure, pass_name=guilty), position=position)
    return replace(
        found, failure=replace(seen.failure, pass_name=seen.failure.pass_name or _guilty_step(executor, seen))
    )


def _with_rules(executor: Executor, found: Evidence) -> Evidence:
    return executor.target.narrowed_to_rules(found, lambda case: executor.observe(case, found.failing).result)


def _guilty_step(executor: Executor, seen: Observation) -> str:
    steps = seen.case.steps
    for length in range(1, len(steps)):
        if executor.observe(replace(seen.case, steps=steps[:length]), seen.variant).failure is not None:
            return steps[length - 1].name
    return steps[-1].name


def _first_disagreement(executor: Executor, one: Observation, other: Observation) -> Evidence:
    """Finds the first application at which two correct runs of one presentation differ."""
    ours, theirs = (executor.observe(each.case, each.variant, trace=True).result for each in (one, other))
    failure = Failure("divergent", "the two outputs differ", pass_name=one.case.steps[-1].name)
    found = Evidence(one.case, failure, one.variant, other.variant, ours)
    for position, (mine, yours) in enumerate(zip_longest(ours.applications, theirs.applications)):
        if _title(mine) != _title(yours):
            message = f"rewrite {position + 1} is {_title(mine)} in one order and {_title(yours)} in the other"
        elif mine.program != yours.program:
            message = f"rewrite {position + 1}, {_title(mine)}, gives a different program in each order"
        else:
            continue
        failure = Failure("divergent", message, pass_name=(mine or yours).pass_name)
        return replace(found, failure=failure, position=position if mine else None)
    return found


def _title(application: AppliedRewrite | None) -> str:
    if application is None:
        return "missing"
    return f"{application.pass_name} at {application.where}" if application.where else application.pass_name
