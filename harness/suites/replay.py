"""Replaying what the plugin saved: that one test, in the recorded orders and then, if need be, in others."""

from __future__ import annotations

import itertools
from dataclasses import replace
from pathlib import Path

from ..blame import Unsteady
from ..difference import describe
from ..errors import UsageError
from ..findings import Report
from ..replaying import carried_orders, settle
from ..reproducer import Reproducer
from .inquiry import Inquiry, fails
from .stored import failure_of, suite_of
from .suite import CannotCollect, Collected

_ORDERS = 64  # Twice what a marked test gets, since "fixed" is a stronger claim than "nothing found".
_MAX_CAUSES = 5  # Each costs a blame of its own.


def _replay(reproducer: Reproducer, inquiry: Inquiry, report: Report) -> None:
    base, test, collected = inquiry.base.outcome, inquiry.tests[-1], inquiry.collected
    if base.value == "absent":
        report.inconclusive = f"there is no test {test}"
        return
    recorded = [order for order in (reproducer.failing, reproducer.passing) if order is not None]
    orders = [*recorded, *carried_orders(reproducer, collected.session.known_sites), *inquiry.usual_orders(_ORDERS)]
    example = tuple(reproducer.target.get("example", ()))
    on_example = Inquiry(collected, inquiry.tests, example).search(recorded if example else ())
    settle(
        report,
        reproducer,
        itertools.islice(itertools.chain(on_example, inquiry.search(orders)), _MAX_CAUSES),
        lambda found: failure_of(found.failing.outcome, collected.suite.root) == reproducer.expected.get("failure"),
        lambda: base if all(map(fails, inquiry.tried.values())) else None,
    )
    if report.findings:
        report.findings = [replace(report.findings[0], id=reproducer.finding.id)]
        report.notes = report.notes if len(inquiry.tried) > len(recorded) else []
    elif base.value == "skipped":
        report.notes, report.inconclusive = [], f"{test} was skipped"
    elif all(map(fails, inquiry.tried.values())):
        report.notes, report.inconclusive = [], f"the test fails in every order tried, in another way: {describe(base)}"
    elif missing := sorted(set(collected.suite.packages) - collected.loaded):
        report.inconclusive = f"the test never loaded the package {', '.join(missing)}"
    elif inquiry.unexplained:
        report.inconclusive = "the test passes in some orders and fails in others, but no line accounts for it"


def replay(reproducer: Reproducer, path: Path, python: str | None) -> Report:
    try:
        suite, tests = suite_of(reproducer.target, path, python)
    except (ValueError, OverflowError) as error:
        raise UsageError(f"{path}: target.{error}") from None
    report = Report()
    try:
        with Collected(suite, [tests[-1].file]) as collected:
            inquiry = Inquiry(collected, tests)
            _replay(reproducer, inquiry, report)
            report.variants = max(len(inquiry.tried), 2 * len(report.findings))
            report.sites = len(collected.session.known_sites)
    except CannotCollect as error:
        report.inconclusive = str(error)
    except Unsteady:
        report.inconclusive = "the test passes and fails in one and the same order"
    report.findings = [replace(finding, reproducer=str(path)) for finding in report.findings]
    return report
