"""A whole suite as one check: from pytest's command line to a report."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from anyorder.harness.account import Account
from anyorder.harness.checks.checking import Interrupted
from anyorder.harness.engine.process import unenforced_memory_note
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Finding, Report
from anyorder.harness.paths import portable
from anyorder.harness.reports.diagnostic import first_few

from .arguments import TestPlan
from .collected import CannotCollect, Collected, Selection
from .results import SuiteResult, account_of
from .search import SuiteSearch
from .stored import save
from .suite import Suite, Test
from .sweeps import Listener
from .wording import finding_of

_WHOLE_SUITE = "the suite"

Acceptance = Callable[[Finding], str | None]
"""Gives the reason for which the project lives with a finding, if it does."""


@dataclass
class Findings:
    """One for each cause, by id."""

    reported: dict[str, Finding] = field(default_factory=dict)
    accepted: dict[str, str] = field(default_factory=dict)  # With a note that gives the reason.


def save_findings(result: SuiteResult, out: Path | None, acceptance: Acceptance) -> Findings:
    findings = Findings()
    for cause, dependences in result.by_cause().items():
        finding = finding_of(dependences)
        if reason := acceptance(finding):
            findings.accepted[cause] = f"its finding {cause} is accepted ({reason})"
        else:
            findings.reported[cause] = finding if out is None else save(dependences, result, out)
    return findings


def _plans(selection: Selection, suite: Suite, orders: int | None) -> dict[Test, TestPlan]:
    plans = {}
    for test, marker, node_id, declares_its_place in selection.tests:
        try:
            plan = TestPlan.of(marker, suite.packages, orders)
        except UsageError as error:
            raise UsageError(f"{test.shown(suite.root)}: @pytest.mark.anyorder: {error}") from None
        plans[test] = plan._replace(node_id=node_id, declares_its_place=declares_its_place)
    return plans


def _add_rows_for_what_never_ran(account: Account, selection: Selection, left_out: Sequence[Test], root: Path) -> None:
    for file in selection.skipped_files:
        account.ask("test", portable(file, root), "most")
        account.leave_unjudged("test", portable(file, root), "the whole file was skipped")
    for test in left_out:
        account.ask("test", test.shown(root), "optional")
        account.leave_unjudged("test", test.shown(root), "its marker says orders=0")
    if not (selection.tests or selection.errors or selection.skipped_files):
        account.leave_unjudged("suite", _WHOLE_SUITE, "pytest selected no test; check the arguments after --")


def _report_of(result: SuiteResult, findings: Findings, root: Path) -> Report:
    verdicts = {test.shown(root): verdict for test, verdict in result.verdicts.items()}
    report = Report(
        findings=list(findings.reported.values()),
        variants=sum(verdict.variants for verdict in verdicts.values()),
        sites=len({site for verdict in verdicts.values() for site in verdict.sites}),
        account=account_of(verdicts),
    )
    tests_of = {cause: sorted(each.test.shown(root) for each in found) for cause, found in result.by_cause().items()}
    noted = {note: tests_of[cause] for cause, note in findings.accepted.items()}
    report.notes = [f"{first_few(tests)}: {note}" for note, tests in noted.items()]
    report.notes += filter(None, [unenforced_memory_note()])
    for name, verdict in verdicts.items():
        if why := verdict.why_unjudged:
            noted.setdefault(why, []).append(name)
    report.details = {
        "tests": sum(bool(verdict.passed or verdict.has_cause) for verdict in verdicts.values()),
        "dependent_tests": {cause: tests_of[cause] for cause in findings.reported},
        "noted_tests": noted,
    }
    return report


def _not_run(why: str) -> Report:
    report = Report()
    report.account.leave_unjudged("suite", _WHOLE_SUITE, why)
    return report


def check_suite(
    suite: Suite,
    *,
    orders: int | None = None,
    out: Path | None = None,
    acceptance: Acceptance = lambda _: None,
    progress: Callable[[str], None] = lambda _: None,
    announce: Callable[[str], None] = lambda _: None,
    choose: Callable[[Suite, Sequence[Test]], Sequence[Test]] | None = None,
) -> Report:
    """`suite.arguments` are pytest's whole command line. The report has one finding for each cause.

    `choose` picks the tests to run, and those that it leaves out get no row in the account. Raises `Interrupted` on
    Ctrl-C.
    """
    progress("collecting")
    search: SuiteSearch | None = None
    try:
        with Collected(suite, None) as collected:
            plans = _plans(collected.selection, suite, orders)
            left_out = [test for test, plan in plans.items() if not plan.orders]
            tests: Sequence[Test] = [test for test, plan in plans.items() if plan.orders]
            offered = len(tests)
            if choose:
                collected.finish_session()
                collected.expect_only(tests := choose(collected.suite, tests))
            search = SuiteSearch(collected.suite, {test: plans[test] for test in tests}, Listener(progress, announce))
            search.run(collected)
    except CannotCollect as error:
        return _not_run(str(error))
    except KeyboardInterrupt:
        result = search.result if search else SuiteResult()
        report = _report_of(result, save_findings(result, out, acceptance), suite.root)
        report.account.add(_not_run("the run was interrupted").account)
        raise Interrupted(report) from None
    report = _report_of(search.result, save_findings(search.result, out, acceptance), suite.root)
    for file, why in collected.selection.errors.items():
        report.account.leave_unjudged("file", portable(file, suite.root), f"it cannot be collected: {why}")
    if len(tests) == offered:
        _add_rows_for_what_never_ran(report.account, collected.selection, left_out, suite.root)
    return report
