"""Runs a program reproducer again."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from random import Random

from anyorder.fuzz.causes import same_symptom
from anyorder.fuzz.diagnosis import diagnose
from anyorder.fuzz.judge.executor import Executor, Observation
from anyorder.fuzz.judge.failures import BY_PRESENTATION, failures_in
from anyorder.fuzz.judge.seek import again, widened
from anyorder.fuzz.model import Evidence, Failure, Unusable
from anyorder.fuzz.registry import open_target
from anyorder.fuzz.stored import from_reproducer, require_subject
from anyorder.harness.diagnostic import plural
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Finding, Report
from anyorder.harness.reproducer import Reproducer
from anyorder.harness.stale import likely_successors

__all__ = ["replay"]

_EFFORT = 4
"""Times a campaign's, since a rare failure must not look fixed."""


def replay(reproducer: Reproducer, path: Path, python: str | None = None, plant: bool = True) -> Report:
    """A report with one finding if the same cause still fails, in the recorded order or in any other that is tried."""
    spec, recorded = from_reproducer(reproducer, path)
    try:
        with closing(open_target(replace(spec, python=python, plants=spec.plants if plant else ()))) as target:
            require_subject(target, recorded)
            if reason := target.describe().inconclusive:
                return Report(inconclusive=reason)
            report = _run(Executor(target), recorded)
    except Unusable as reason:
        return Report(inconclusive=f"its program cannot be run even untransformed: {reason}")
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    saved = reproducer.finding
    report.findings = [
        replace(each, id=saved.id, aliases=saved.aliases, reproducer=str(path)) for each in report.findings
    ]
    return report


def _run(executor: Executor, recorded: Evidence) -> Report:
    executor.audits = recorded.audited
    executor.target.oracle_for(recorded.case.subject)
    seen = [executor.observe_alone(recorded.case, variant) for variant in reversed(recorded.variants)]
    first, report = seen[-1], Report(programs=1)
    others: dict[tuple[str, ...], Failure] = {}

    def look(runs: list[Observation]) -> Evidence | None:
        for each in failures_in(executor, runs):
            if same_symptom(each.failure, recorded.failure):
                return each
            if each.failure.signature != BY_PRESENTATION:
                others.setdefault(each.failure.symptom, each.failure)
        return None

    found = look(seen)
    is_stale = found is None or (found.failing != recorded.failing and recorded.failure.kind != "divergent")
    for runs in _further_runs(executor, recorded, list(seen)) if found is None else ():
        seen += runs
        if found := (likely := look(runs)) and again(executor, likely):
            break
    report.variants, report.sites = len(seen), len({site for each in seen for site in each.run.sites})
    if is_stale:
        unmet = [site for site, _ in recorded.failing.order.rules if site not in first.run.sites]
        why = f"no longer applies ({unmet[0]} is not reached)" if unmet else "no longer fails"
        outcome = "found one that does fail" if found else "none fails for that cause"
        report.notes.append(
            f"the recorded order {why}; searched again in {plural(len(seen), 'variant')}, and {outcome}"
        )
    if found is not None:
        report.add([diagnose(executor, found).reported])
    elif all(each.result.skipped for each in seen):
        report.inconclusive = f"nothing was tested: {first.result.skipped}"
    report.others = tuple(
        Finding("", each.kind, "any", each.message, each.places, pass_name=each.pass_name) for each in others.values()
    )
    report.notes += [
        f"it fails for another cause: {each.kind} in {each.pass_name}: {each.message}" for each in others.values()
    ]
    return report


def _further_runs(executor: Executor, recorded: Evidence, first: list[Observation]) -> Iterator[list[Observation]]:
    case, failing = recorded.case, recorded.failing
    carried = likely_successors(failing.order, list(first[-1].run.sites))
    moved = executor.observe_all([(case, replace(failing, order=order)) for order in dict.fromkeys(carried)])
    yield widened(executor, case, first + moved, _EFFORT)
    # A match may go by another name or number now, so the pass is also tried wherever else it matches.
    if any(step.match is not None for step in case.steps):
        plans = executor.target.plan(case.subject, {step.name: 1.0 for step in case.steps}, Random(0))
        yield from (widened(executor, replace(case, steps=steps), [], 1) for steps in plans if steps != case.steps)
