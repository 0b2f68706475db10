"""From a witness to a finding: which line took the order, and how to say what went wrong."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace

from anyorder.fuzz.judge.prober import Prober
from anyorder.fuzz.judge.witness import Dependence, Guilt, Witness, explained
from anyorder.fuzz.reduce.reducer import size_of
from anyorder.fuzz.targets import Result, Variant
from anyorder.harness.blame import Cause, explain
from anyorder.harness.findings import Finding, Place
from anyorder.harness.order import Order
from anyorder.harness.outcome import Run

_EFFECTS = {
    "crash": "crashes",
    "hang": "does not end",
    "invalid": "leaves an invalid program",
    "wrong": "changes what the program computes",
    "race": "leaves two conflicting accesses with no order between them",
    "divergent": "gives two different outputs for one input, though both are correct",
}


@dataclass(frozen=True)
class Diagnosis:
    witness: Witness
    """With the two smallest orders that disagree."""
    guilt: Guilt
    finding: Finding
    """It has no id yet."""
    blamed: tuple[str, ...]
    """The code that took the order, without line numbers."""


def diagnose(prober: Prober, witness: Witness) -> Diagnosis:
    cause = _cause(prober, witness)
    if cause is not None:
        number = witness.failing.presentation
        narrowed = replace(witness, failing=Variant(cause.failing, number), passing=Variant(cause.passing, number))
        guilt = explained(prober, narrowed)
        if guilt is not None and guilt.failure.symptom == witness.failure.symptom:
            witness = narrowed
    guilt = explained(prober, witness) or Guilt(witness.failure, Result())
    witness = replace(witness, failure=guilt.failure)
    return Diagnosis(witness, guilt, _finding(prober, witness, guilt, cause), cause.key if cause else ())


def _cause(prober: Prober, witness: Witness) -> Cause | None:
    if witness.passing is None or witness.dependence is not Dependence.ORDER:
        return None

    def verdict(run: Run) -> Hashable:
        prober.show_life()
        seen = prober.judge(witness.case, witness.failing, run)
        return seen.result.fingerprint if witness.failure.kind == "divergent" else seen.failure is None

    argument = prober.target.request(witness.case, witness.failing.presentation)
    failing, passing = witness.failing.order, witness.passing.order
    if "fresh" in (failing.start, passing.start):  # Blame mixes the two, and only a new process imports again.
        failing, passing = replace(failing, start="fresh"), replace(passing, start="fresh")
    # Against the base order, both sides can be shown element by element.
    base = Order(start=failing.start)
    if base not in (failing, passing):
        session = prober.target.session
        is_like_passing = verdict(session.run(base, argument)) == verdict(session.run(passing, argument))
        failing, passing = (failing, base) if is_like_passing else (base, passing)
    found = explain(prober.target.session, argument, verdict, failing, passing)
    return found or Cause(failing, passing, "uncontrolled")


def _finding(prober: Prober, witness: Witness, guilt: Guilt, cause: Cause | None) -> Finding:
    failure = witness.failure
    places: dict[tuple[str, int], Place] = {}
    for place in (*(cause.places if cause else ()), *failure.places):
        places.setdefault((place.file, place.line), place)  # A line's first role says most.
    oracle = prober.oracle(witness.case.subject)
    is_rounded = failure.kind == "wrong" and oracle is not None and oracle.tolerance
    hints = [f"results were compared with a relative tolerance of {oracle.tolerance}"] if oracle and is_rounded else []
    if origin := witness.case.subject.origin:
        hints.append(f"found in {origin}")
    finding = Finding(
        id="",
        kind=failure.kind,
        order="any",
        summary=_summary(witness, guilt),
        blame=tuple(places.values()),
        difference=failure.message,
        hints=tuple(hints),
        pass_name=failure.pass_name,
        nodes=size_of(prober.target, witness.case, failure.pass_name).nodes,
    )
    if cause is not None:
        return replace(finding, order=cause.order, failing_order=cause.failing_order, passing_order=cause.passing_order)
    if witness.passing is not None:
        failing, passing = _presentation(witness.failing), _presentation(witness.passing)
        return replace(finding, order="latent", failing_order=failing, passing_order=passing)
    return finding


def _summary(witness: Witness, guilt: Guilt) -> str:
    failure, application = witness.failure, guilt.application
    if application is None or guilt.position is None:
        return f"{failure.pass_name} {_EFFECTS[failure.kind]}"
    where = f" at {application.where}" if application.where else ""
    steps = ", ".join(step.name for step in witness.case.steps)
    return f"{failure.pass_name}{where} (application {guilt.position + 1} in {steps}) {_EFFECTS[failure.kind]}"


def _presentation(variant: Variant) -> str:
    named = {0: "as written", 1: "in reverse"}.get(variant.presentation, f"shuffled with seed {variant.presentation}")
    return f"the program's states, nodes, edges and containers {named}"
