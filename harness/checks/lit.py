"""A lit command, checked one test file at a time, so that blame reruns only the file that differs."""

from __future__ import annotations

import re
from dataclasses import replace

from anyorder.harness.compare.difference import describe
from anyorder.harness.engine.order import Order
from anyorder.harness.engine.outcome import STDOUT, Outcome
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Finding, Report
from anyorder.harness.guest.children.lit import ONE_TEST
from anyorder.harness.reports.diagnostic import first_few

from .coverage import why_unfollowed
from .explore import Exploration
from .spec import CheckSpec

DEFAULT_ORDERS = 10  # For each file. A suite has many, and a cause seldom shows in only one.

_LISTING_SECONDS = 300.0
_VERDICT_LINE = re.compile(r"([A-Z_]+) (.+)")  # As the guest's `lit.report` prints them.
_SPECIAL_IN_A_PATTERN = re.compile(r"[.^$*+?{}\[\]\\|()]")  # `re.escape` would also escape spaces and hyphens.
_NOT_A_TEST = {"UNSUPPORTED": "lit skips it as unsupported here", "XFAIL": "lit expects it to fail, and it does"}


def _with_option(spec: CheckSpec, option: str) -> CheckSpec:
    return replace(spec, arguments=(*spec.arguments, option))


def _verdicts(outcome: Outcome) -> dict[str, str]:
    """lit's word for each test, by the test's name."""
    lines = [_VERDICT_LINE.fullmatch(line) for line in outcome.outputs.get(STDOUT, "").splitlines()]
    if not all(lines):  # Only the first MiB of a run's output is kept.
        raise UsageError("the names of lit's tests take more than 1 MiB; check one folder of them at a time")
    return {line[2]: line[1] for line in lines if line}


def list_tests(spec: CheckSpec) -> dict[str, str]:
    """The tests that a lit command selects, each with the verdict that lit gives it without running it."""
    with _with_option(spec, "--no-execute").new_session() as session:
        outcome = session.run(Order(start="cold"), timeout=max(spec.timeout, _LISTING_SECONDS)).outcome
    if not (tests := _verdicts(outcome)):
        why = "the command selects no test" if outcome.status == "returned" else outcome.message or describe(outcome)
        raise UsageError(f"{spec.title}: the tests could not be listed: {why}")
    return tests


def spec_for_test(spec: CheckSpec, name: str) -> CheckSpec:
    pattern = _SPECIAL_IN_A_PATTERN.sub(r"\\\g<0>", name)
    return _with_option(spec, f"{ONE_TEST}{pattern}$")


class LitReport:
    """Joins the searches of a suite's test files into one report, with a row for each file."""

    def __init__(self, listed: dict[str, str]) -> None:
        self._report = Report(details={"runs": 0})
        self.to_run = [name for name, verdict in listed.items() if verdict != "UNSUPPORTED"]
        self.blamed_sites: dict[str, str] = {}  # The id of the finding that each site has been blamed for.
        self._tests_by_finding: dict[str, list[str]] = {}
        self._tests_by_note: dict[str, list[str]] = {}
        self._sites: set[str] = set()
        for name, verdict in listed.items():
            self._report.account.ask("test", name, "most")
            if verdict == "UNSUPPORTED":
                self._report.account.leave_unjudged("test", name, _NOT_A_TEST[verdict])

    def add(self, name: str, exploration: Exploration, part: Report, is_required: bool = False) -> None:
        """`part` is the report of the test's own search. With `is_required`, a clean run needs its verdict."""
        report = self._report
        report.add(part.findings)
        report.variants += part.variants
        report.details["runs"] += exploration.runner.runs
        self._sites.update(exploration.runner.known_sites)
        found = [finding.id for finding in part.findings]
        found_again = [self.blamed_sites[site] for site in exploration.met_again]
        for finding_id in dict.fromkeys([*found, *found_again]):
            self._tests_by_finding.setdefault(finding_id, []).append(name)
        for each in exploration.explained:
            # Where the order gets out at another line than it is decided at, each file may have a line of its own.
            if each.finding.id in found and len(each.cause.sites) == 1 and each.cause.consumers == each.cause.sites:
                self.blamed_sites[each.cause.sites[0]] = each.finding.id
        for note in part.notes:
            self._tests_by_note.setdefault(note, []).append(name)
        if is_required:
            report.account.ask("test", name, "required")
        if (found or found_again) and not why_unfollowed(exploration):
            report.account.judge("test", name)
        else:
            self._account_for(name, exploration, part)

    def _account_for(self, name: str, exploration: Exploration, part: Report) -> None:
        account = self._report.account
        verdict = _verdicts(exploration.base.outcome).get(name, "") if exploration.variants else ""
        own_row = next(row for row in part.account if row.kind == "check")
        if why := _NOT_A_TEST.get(verdict) or own_row.why_unjudged:
            account.leave_unjudged("test", name, why)
        else:
            account.judge("test", name)
        if why_unfollowed(exploration) or (exploration.unsettled and exploration.variants > 1):
            account.ask("test", name, "required")
        for row in part.account.unjudged:
            if row.need == "optional":
                account.ask(row.kind, row.name, row.need)
                account.leave_unjudged(row.kind, row.name, str(row.why_unjudged))

    def where_it_shows(self, finding: Finding) -> str:
        names = self._tests_by_finding.get(finding.id)
        return f"it affects these lit tests: {first_few(names)}" if names else ""

    def finish(self) -> Report:
        report = self._report
        report.sites = len(self._sites)
        report.notes = [f"{first_few(names)}: {note}" for note, names in self._tests_by_note.items()]
        report.details["lit_tests"] = self._tests_by_finding
        report.findings = [
            replace(finding, hints=(self.where_it_shows(finding), *finding.hints)) for finding in report.findings
        ]
        return report
