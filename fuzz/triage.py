"""From a failure that the search saw to a small, blamed and confirmed finding with its files."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from anyorder import ir
from anyorder.fuzz.diagnosis import Diagnosis, diagnose
from anyorder.fuzz.judge.oracle import parsed
from anyorder.fuzz.judge.prober import Prober
from anyorder.fuzz.judge.seek import again, matching, seek, variants_of, widened
from anyorder.fuzz.judge.witness import Dependence, Witness, witnesses
from anyorder.fuzz.reduce.reducer import Reducer
from anyorder.fuzz.stored import to_reproducer
from anyorder.fuzz.targets import IR, Evidence
from anyorder.harness.findings import Finding, finding_id

_THOROUGH = 3


@dataclass(frozen=True)
class Found:
    """A finding, with what a report needs to draw it."""

    finding: Finding
    dependence: Dependence
    blamed: tuple[str, ...] = ()
    before: str | None = None
    """IR text, just before the guilty application."""
    after: str | None = None
    changes: dict[str, list[int]] = field(default_factory=dict)
    seconds: float = 0.0
    """Into the campaign, when its cause was first reported."""
    programs: int = 0

    @property
    def merit(self) -> tuple[bool, int]:
        """Of two forms of one cause, the one with the least is kept."""
        return self.dependence != Dependence.ORDER, self.finding.nodes or 0


@dataclass(frozen=True)
class Triaged:
    found: Found | None = None
    reproducer: str = ""
    files: Mapping[str, str] = field(default_factory=dict)
    has_finer_cause: bool = False
    """Whether other failures with this symptom may have other causes."""
    note: str = ""
    is_lost: bool = False
    counters: Mapping[str, int] = field(default_factory=dict)


def triage(prober: Prober, suspect: Witness, seconds: float) -> Triaged:
    prober.audits = suspect.audited
    try:
        witness = again(prober, suspect)
        if witness is None:
            return Triaged(note=f"{_title(suspect)} did not come back when run alone: {suspect.failure.message}")
        witness = _as_written(prober, _most_dependent(prober, witness))
        reduced = again(prober, Reducer(prober, witness, seconds).run()) or witness
        return _concluded(prober, diagnose(prober, _pinned(prober, _most_dependent(prober, reduced))))
    finally:
        prober.audits = False


def _title(witness: Witness) -> str:
    return f"a failure ({witness.failure.kind}) in {witness.failure.pass_name}"


def _most_dependent(prober: Prober, witness: Witness) -> Witness:
    """Before a failure is said to show in every order, many more are tried."""
    if witness.dependence is Dependence.ORDER:
        return witness
    seen = prober.observe_all([(witness.case, variant) for variant in variants_of(witness)], trace=True)
    found = matching(witnesses(prober, widened(prober, witness.case, seen, _THOROUGH)), witness)
    if found is None or found.dependence >= witness.dependence:
        return witness
    return again(prober, found) or witness


def _as_written(prober: Prober, witness: Witness) -> Witness:
    """Writes the program out in its failing presentation, for a seed means another shuffle after every edit."""
    subject, presentation = witness.case.subject, witness.failing.presentation
    if subject.format != IR or presentation == 0:
        return witness
    text = ir.to_text(ir.present(parsed(subject.text), presentation))
    other = 0 if witness.dependence is Dependence.ORDER else 1
    passing = witness.passing and replace(witness.passing, presentation=other)
    guess = replace(witness, failing=replace(witness.failing, presentation=0), passing=passing)
    return seek(prober, replace(witness.case, subject=replace(subject, text=text)), guess) or witness


def _pinned(prober: Prober, witness: Witness) -> Witness:
    oracle = prober.oracle(witness.case.subject)
    if oracle is None:
        return witness
    return replace(witness, case=replace(witness.case, subject=oracle.pin_inputs(witness.case.subject)))


def _concluded(prober: Prober, diagnosis: Diagnosis) -> Triaged:
    target, witness = prober.target, diagnosis.witness
    evidence = Evidence(witness.case, witness.failure, witness.failing, witness.passing, diagnosis.guilt.result)
    prober.show_life()
    confirmation = target.confirm(evidence)
    if not confirmation.confirmed:
        return Triaged(note=f"{_title(witness)} was not confirmed: {confirmation.note}", counters=confirmation.counters)
    cause = tuple(target.cause(evidence))
    if witness.failure.kind == "divergent":
        # Which line took the order is all that tells two of these apart, whichever pass reached it.
        cause = ("divergent", *diagnosis.blamed) if diagnosis.blamed else cause
    hints = (*diagnosis.finding.hints, *filter(None, [confirmation.note]))
    finding = replace(diagnosis.finding, id=finding_id("fuzz", *cause), hints=hints)
    finding = replace(finding, kind=confirmation.kind or finding.kind)
    found = _found(prober, diagnosis, finding)
    pictures = {"before.air": found.before, "after.air": found.after}
    files = {name: text for name, text in pictures.items() if text is not None}
    files.update(target.export(replace(evidence, finding=finding)))
    text = to_reproducer(target.spec, witness, finding, target.describe().versions).to_text()
    return Triaged(found, text, files, cause != witness.failure.symptom, counters=confirmation.counters)


def _found(prober: Prober, diagnosis: Diagnosis, finding: Finding) -> Found:
    guilt = diagnosis.guilt
    oracle = prober.oracle(diagnosis.witness.case.subject)
    earlier = [each.program for each in guilt.result.applications[: guilt.position] if each.program is not None]
    original = oracle.reference.text if oracle else None
    before = earlier[-1] if earlier else original
    found = Found(Finding.from_data(finding.to_data()), diagnosis.witness.dependence, diagnosis.blamed, before)
    if guilt.application is None:
        return found
    return replace(found, after=guilt.application.program, changes=dict(guilt.application.changes))
