"""From a failure to a finding: which swap and which line decide it, and how to say what went wrong."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

from anyorder.fuzz.judge.differences import output_content
from anyorder.fuzz.judge.executor import Executor, Observation
from anyorder.fuzz.judge.seek import reproduce_alone, same_failure_in, with_more_variants
from anyorder.fuzz.model import CaseVariant, Dependence, Evidence, RunResult
from anyorder.harness.blame.bisection import Cause, explain
from anyorder.harness.blame.swaps import DEPENDS, Presentation, explain_order
from anyorder.harness.engine.order import Order
from anyorder.harness.engine.outcome import Run
from anyorder.harness.findings import Finding, Place, first_of_each
from anyorder.harness.guest.graphs.presentation import REVERSED

_EFFECTS = {
    "crash": "crashes",
    "hang": "does not end",
    "invalid": "leaves an invalid program",
    "wrong": "changes what the program computes",
    "race": "leaves a data race: two conflicting accesses with no order between them",
    "divergent": "gives two different outputs for one program",
}
_RESEEDING_EFFORT = 8
"""About 15 listings, in search of a pair to stand for two seeds of the target's own."""


def diagnose(executor: Executor, evidence: Evidence) -> Evidence:
    """With the two nearest variants that disagree, and a finding that has no id yet."""
    if evidence.dependence is Dependence.ORDER:
        return _by_order(executor, evidence)
    if evidence.dependence is Dependence.PRESENTATION:
        return _by_presentation(executor, evidence)
    return with_finding(executor, evidence)


def _by_order(executor: Executor, evidence: Evidence) -> Evidence:
    case, presentation, session = evidence.case, evidence.failing.presentation, executor.target.session

    def verdict(run: Run) -> Hashable:
        executor.show_life()
        seen = executor.judge(case, CaseVariant(run.order, presentation), run)
        return seen.result.fingerprint if evidence.failure.kind == "divergent" else seen.failure is None

    argument = executor.target.adapter_argument(case, presentation)
    failing, passing = (variant.order for variant in evidence.variants)
    if "fresh" in (failing.start, passing.start):  # Blame mixes the two, and only a new process imports again.
        failing, passing = replace(failing, start="fresh"), replace(passing, start="fresh")
    # Against the base order, both sides can be shown element by element.
    base = Order(start=failing.start)
    if base not in (failing, passing):
        is_like_passing = verdict(session.run(base, argument)) == verdict(session.run(passing, argument))
        failing, passing = (failing, base) if is_like_passing else (base, passing)
    cause = explain(session, argument, verdict, failing, passing) or Cause(failing, passing, "uncontrolled")
    narrowed = replace(
        evidence, failing=CaseVariant(cause.failing, presentation), passing=CaseVariant(cause.passing, presentation)
    )
    confirmed = reproduce_alone(executor, narrowed)
    evidence = confirmed if confirmed and confirmed.dependence is Dependence.ORDER else evidence
    wording = {"order": cause.order, "failing_order": cause.failing_order, "passing_order": cause.passing_order}
    evidence = replace(evidence, blamed=cause.key, is_reduced=narrowed.is_reduced)
    return with_finding(executor, evidence, cause.places, **wording)


def _by_presentation(executor: Executor, evidence: Evidence) -> Evidence:
    case, pair = evidence.case, evidence
    if any(isinstance(each.presentation, int) and each.presentation > 0 for each in evidence.variants):
        pair = (
            same_failure_in(executor, with_more_variants(executor, case, [], _RESEEDING_EFFORT), evidence) or evidence
        )
    if pair.dependence is not Dependence.PRESENTATION:
        return _by_order(executor, pair) if pair.passing else with_finding(executor, evidence)
    order, ends = pair.failing.order, [variant.presentation for variant in pair.variants]

    def listed(presentation: Presentation) -> RunResult:
        return executor.observe(case.untransformed, CaseVariant(Order(), presentation)).result

    def run(presentation: Presentation) -> tuple[Hashable, Mapping[str, Any]]:
        seen = executor.observe(case, CaseVariant(order, presentation))
        is_end = presentation in ends
        return _verdict(executor, seen, evidence), (listed(presentation) if is_end else seen.result).listing

    if (cause := explain_order(run, *ends)) is None:
        return with_finding(executor, evidence)
    swapped = replace(pair, failing=CaseVariant(order, cause.failing), passing=CaseVariant(order, cause.passing))
    if (narrowed := reproduce_alone(executor, swapped)) is None:
        return with_finding(executor, evidence)
    listings = {"failing": listed(cause.failing).program, "passing": listed(cause.passing).program}
    texts = {name: text for name, text in listings.items() if text}
    narrowed = replace(narrowed, blamed=cause.key, texts=texts, is_reduced=evidence.is_reduced)
    return with_finding(executor, narrowed, cause.places, **cause.wording())


def _verdict(executor: Executor, seen: Observation, evidence: Evidence) -> Hashable:
    if seen.failure is not None:
        return seen.failure.symptom[1:]
    return seen.result.skipped or (evidence.failure.kind == "divergent" and repr(output_content(executor, seen)))


def with_finding(executor: Executor, evidence: Evidence, blamed: tuple[Place, ...] = (), **wording: Any) -> Evidence:
    """With a finding that says what is known so far."""
    failure, subject = evidence.failure, evidence.case.subject
    # A line's first role says most.
    places = first_of_each((*blamed, *failure.places), lambda place: (place.file, place.line))
    hints = executor.target.finding_hints(evidence)
    if subject.origin:
        where = f"a copy of {subject.origin} that anyorder changed a little" if subject.is_near_miss else subject.origin
        hints = [*hints, f"found in {where}"]
    finding = Finding(
        id="",
        kind=failure.kind,
        order=("varies", "latent", "any")[evidence.dependence],
        summary=_summary(evidence),
        blame=tuple(places),
        difference=failure.message,
        hints=tuple(hints),
        pass_name=failure.pass_name,
        nodes=executor.target.case_size(evidence.case)[0],
    )
    if evidence.dependence is Dependence.PRESENTATION:
        failing, passing = (_listing(variant.presentation) for variant in evidence.variants)
        finding = replace(
            finding, summary=f"{finding.summary}; {DEPENDS}", failing_order=failing, passing_order=passing
        )
    return replace(evidence, finding=replace(finding, **wording))


def _summary(evidence: Evidence) -> str:
    failure, application = evidence.failure, evidence.application
    if application is None or evidence.position is None:
        return f"{failure.pass_name} {_EFFECTS[failure.kind]}"
    where = f" at {application.where}" if application.where else ""
    steps = ", ".join(step.name for step in evidence.case.steps)
    return f"{failure.pass_name}{where} (application {evidence.position + 1} in {steps}) {_EFFECTS[failure.kind]}"


def _listing(presentation: Presentation) -> str:
    named: dict[Presentation, str] = {0: "as written", REVERSED: "listed in reverse"}
    return f"the program {named.get(presentation, 'listed in another order')}"
