"""Replaying what the plugin saved: that one test, in the recorded orders and then, if need be, in others."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from anyorder.harness.blame import Unsteady
from anyorder.harness.difference import describe
from anyorder.harness.findings import Finding, Report
from anyorder.harness.outcome import Outcome
from anyorder.harness.reproducer import Reproducer
from anyorder.harness.wording import Explained

from .inquiry import Inquiry, fails
from .stored import failure_of, suite_of
from .suite import CannotCollect, Collected

_ORDERS = 64
_MAX_OTHER_CAUSES = 4
_SEARCHED = "the recorded order no longer fails, so the search was run again, and it"


def _fails_as_recorded(reproducer: Reproducer, outcome: Outcome, root: Path) -> bool:
    return failure_of(outcome.error, outcome.message, root) == reproducer.expected.get("failure")


def _is_same_cause(reproducer: Reproducer, found: Explained, root: Path) -> bool:
    """The same line; or, where that line is gone, what is plainly its successor."""
    old, new = reproducer.finding, found.finding
    functions = {place.function for finding in (old, new) for place in finding.blame[:1]}
    is_successor = len(functions) == 1 or _fails_as_recorded(reproducer, found.failing.outcome, root)
    return new.kind == old.kind and (new.id == old.id or is_successor)


def _search(reproducer: Reproducer, inquiry: Inquiry, report: Report) -> None:
    recorded = [order for order in (reproducer.failing, reproducer.passing) if order is not None]
    others: list[Finding] = []
    for found in inquiry.search([*recorded, *inquiry.usual_orders(_ORDERS)]):
        if _is_same_cause(reproducer, found, inquiry.collected.suite.root):
            report.findings = [replace(found.finding, id=reproducer.finding.id)]
            report.notes += [f"{_SEARCHED} found the same cause"] * (len(inquiry.tried) > len(recorded))
            return
        others.append(found.finding)
        if len(others) >= _MAX_OTHER_CAUSES:
            break
    report.notes.append(f"{_SEARCHED} did not find that cause")
    distinct = {other.id: other for other in others}.values()
    report.notes += [f"another finding: {other.kind} [{other.id}], {other.summary}" for other in distinct]


def _fails_in_every_order(reproducer: Reproducer, outcome: Outcome, report: Report) -> None:
    """Sorting the set into the bad order is no fix."""
    report.notes = []
    if outcome.kind == reproducer.finding.kind and reproducer.finding.summary.startswith(outcome.error):
        summary = f"{describe(outcome)}, now in every order"
        report.findings = [replace(reproducer.finding, order="any", summary=summary, passing_order="")]
    else:
        report.inconclusive = f"the test fails in every order tried, in another way: {describe(outcome)}"


def _replay(reproducer: Reproducer, inquiry: Inquiry, report: Report) -> None:
    base, test = inquiry.base.outcome, inquiry.tests[-1]
    if base.value == "absent":
        report.inconclusive = f"there is no test {test}"
        return
    _search(reproducer, inquiry, report)
    missing = sorted(set(inquiry.collected.suite.packages) - inquiry.collected.loaded)
    if report.findings:
        return
    if base.value == "skipped":
        report.notes, report.inconclusive = [], f"{test} was skipped"
    elif all(map(fails, inquiry.tried.values())):
        _fails_in_every_order(reproducer, base, report)
    elif missing:
        report.inconclusive = f"the test never loaded the package {', '.join(missing)}"
    elif inquiry.unexplained:
        report.inconclusive = "the test passes in some orders and fails in others, but no line accounts for it"


def replay(reproducer: Reproducer, path: Path, python: str | None) -> Report:
    suite, tests = suite_of(reproducer, path, python)
    report = Report()
    try:
        with Collected(suite, [tests[-1].file]) as collected:
            inquiry = Inquiry(collected, tests)
            _replay(reproducer, inquiry, report)
            report.variants, report.sites = len(inquiry.tried), len(collected.session.known_sites)
    except CannotCollect as error:
        report.inconclusive = str(error)
    except Unsteady:
        report.inconclusive = "the test passes and fails in one and the same order"
    report.findings = [replace(finding, reproducer=str(path)) for finding in report.findings]
    return report
