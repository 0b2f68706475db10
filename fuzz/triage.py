"""From a failure that the search saw to a confirmed finding with its files: at once, and again when reduced."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from anyorder.fuzz.diagnosis import diagnose, with_finding
from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.judge.seek import reproduce_alone, same_failure_in, with_more_variants
from anyorder.fuzz.model import Dependence, Evidence, RunResult, Unusable
from anyorder.fuzz.reducer import Reducer
from anyorder.harness.findings import finding_id

UNREDUCED = "not yet reduced; if the campaign ends before that, run `anyorder reduce` on it"
REDUCTION_SECONDS = 60.0
"""For one failure in a campaign."""
_THOROUGH = 3
"""Times the search's own effort."""


@dataclass(frozen=True)
class TriageResult:
    """What became of a failure. Without `found`, `note` says why it is no finding."""

    found: Evidence | None = None
    files: Mapping[str, str | bytes] = field(default_factory=dict)
    note: str = ""
    is_lost: bool = False
    """Whether its worker died, so that it is worth another try."""
    is_left_open: bool = False
    """Whether it was neither confirmed nor refuted."""
    counters: Mapping[str, int] = field(default_factory=dict)


def triage(executor: Executor, seen: Evidence, seconds: float | None) -> TriageResult:
    """With no `seconds` it only confirms. With none left it does not reduce, but still blames."""
    executor.audits = seen.audited
    try:
        evidence = reproduce_alone(executor, seen)
        if evidence is None:
            note = f"{_title(seen)} was seen once, but did not happen again in a new process: {seen.failure.message}"
            # A busy machine explains a hang, and a counter that names things explains two outputs.
            return TriageResult(note=note, is_left_open=seen.failure.kind not in ("hang", "divergent"))
        is_reduced, nodes_as_found = False, executor.target.case_size(evidence.case)[0]
        if seconds is not None:
            evidence = _most_dependent(executor, evidence)
            reduced = (reducer := Reducer(executor, evidence, seconds)).run()
            is_reduced = reduced is not None or not reducer.is_out_of_time
            evidence = _most_dependent(executor, reduced) if reduced else evidence
        evidence = replace(
            evidence, case=replace(evidence.case, subject=executor.target.with_inputs(evidence.case.subject))
        )
        evidence = replace(evidence, is_reduced=is_reduced)
        # Which line took the order is all that tells two divergences apart, so they cannot be named without it.
        is_blamed = seconds is not None or evidence.failure.kind == "divergent"
        evidence = diagnose(executor, evidence) if is_blamed else with_finding(executor, evidence)
        finding = replace(evidence.reported, is_as_found=evidence.reported.nodes == nodes_as_found)
        return _concluded(executor, replace(evidence, finding=finding, is_reduced=is_reduced))
    finally:
        executor.audits = False


def _title(evidence: Evidence) -> str:
    return f"a failure ({evidence.failure.kind}) in {evidence.failure.pass_name}"


def _most_dependent(executor: Executor, evidence: Evidence) -> Evidence:
    """Before a failure is said to show in every order, many more are tried."""
    if evidence.dependence is Dependence.ORDER:
        return evidence
    seen = executor.observe_all([(evidence.case, variant) for variant in evidence.variants], trace=True)
    found = same_failure_in(executor, with_more_variants(executor, evidence.case, seen, _THOROUGH), evidence)
    if found is None or found.dependence >= evidence.dependence:
        return evidence
    return reproduce_alone(executor, found) or evidence


def _concluded(executor: Executor, evidence: Evidence) -> TriageResult:
    target, finding = executor.target, evidence.reported
    executor.show_life()
    confirmation = target.confirm(evidence)
    if not confirmation.confirmed:
        note = f"{_title(evidence)} was not confirmed: {confirmation.note}"
        return TriageResult(note=note, is_left_open=confirmation.is_left_open, counters=confirmation.counters)
    is_by_line = evidence.failure.kind == "divergent" and evidence.blamed
    cause = finding_id("fuzz", *(("divergent", *evidence.blamed) if is_by_line else target.cause(evidence)))
    hints = (*finding.hints, *filter(None, [confirmation.note]))
    finding = replace(finding, id=cause, kind=confirmation.kind or finding.kind, hints=hints)
    evidence = replace(
        _illustrated(executor, evidence), finding=finding, cause=cause, traits=target.traits_of(evidence)
    )
    files: dict[str, str | bytes] = {name + evidence.suffix: text for name, text in evidence.texts.items()}
    try:
        files.update(target.export(evidence))
    except Unusable as reason:  # The reproducer stands without them.
        finding = replace(finding, hints=(*finding.hints, f"no script or bug report could be written: {reason}"))
    if not evidence.is_reduced:
        finding = replace(finding, nodes=None, hints=(*finding.hints, UNREDUCED))
    saved = replace(evidence, finding=finding.portable(), result=RunResult(), position=None)
    return TriageResult(saved, files, counters=confirmation.counters)


def _illustrated(executor: Executor, evidence: Evidence) -> Evidence:
    target, application = executor.target, evidence.application
    before, after = evidence.texts_around(target.original_text(evidence.case.subject))
    texts = {name: text for name, text in {"before": before, "after": after, **evidence.texts}.items() if text}
    graphs = {name: graph for name, text in texts.items() if (graph := target.graph_of(text))}
    texts = {name: target.shown(text) for name, text in texts.items()}
    changes = dict(application.changes) if application else {}
    return replace(evidence, texts=texts, graphs=graphs, changes=changes, suffix=target.text_suffix)
