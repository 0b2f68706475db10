"""The plugin's closing lines: what was exercised, what could not be, and whether that leaves anything at all."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pytest

from anyorder.harness.findings import EXIT_CODES
from anyorder.harness.reports.diagnostic import plural, printable
from anyorder.harness.suites.checking import why_untested
from anyorder.harness.suites.survey import TestVerdict

from .names import REPORT_FIELD, is_asked_for

_NAMED_TESTS = 5


def _note(verdict: TestVerdict, report: pytest.TestReport) -> str:
    if verdict.note or verdict.finding:
        return verdict.note
    if report.passed and verdict.failed and not verdict.passed:
        return "it passes here but failed in every order under the engine, so its orders were not tested"
    if report.failed and verdict.passed and not verdict.failed:
        return "it fails here but passed in every order tried; it may be flaky, or need more --anyorder-orders"
    return verdict.unseen


class SummaryPlugin:
    """Gathers the verdicts from the tests' reports, which under xdist come from other processes."""

    def __init__(self, config: pytest.Config) -> None:
        self.verbose = config.getoption("verbose", 0) > 0
        self.has_flag = is_asked_for(config)
        self.verdicts: dict[str, TestVerdict] = {}
        self.notes: dict[str, list[str]] = {}

    def add(self, report: pytest.TestReport) -> None:
        if report.skipped:
            return
        verdict = self.verdicts[report.nodeid] = TestVerdict(**getattr(report, REPORT_FIELD))
        if note := _note(verdict, report):
            self.notes.setdefault(note, []).append(report.nodeid)

    def _why_untested(self) -> str | None:
        # Without a flag, a marked test that is skipped, or has no graph, must not fail the suite around it.
        return why_untested(self.verdicts.values(), self.has_flag) if self.verdicts or self.has_flag else None

    def _closing_line(self) -> str:
        verdicts = self.verdicts.values()
        dependent = [verdict.finding for verdict in verdicts if verdict.finding]
        counts = (
            plural(sum(bool(verdict.passed or verdict.finding) for verdict in verdicts), "test"),
            plural(sum(verdict.passed + verdict.failed for verdict in verdicts), "variant"),
            plural(len({site for verdict in verdicts for site in verdict.sites}), "order site"),
        )
        said = "no finding, but see the notes" if self.notes else "clean"
        if all(verdict.passed + verdict.failed < 2 for verdict in verdicts):
            said += ", in the base order only"
        if reason := self._why_untested():
            said = f"inconclusive: {reason}"
        if dependent:
            said = f"{plural(len(set(dependent)), 'finding')} in {plural(len(dependent), 'test')}"
        return f"{said} ({', '.join(counts)})"

    def _lines(self) -> Iterator[str]:
        for note, tests in self.notes.items():
            named = sorted(tests)[: None if self.verbose else _NAMED_TESTS]
            yield f"note: {note}:"
            yield from (f"  {test}" for test in named)
            if len(named) < len(tests):
                yield f"  and {len(tests) - len(named):,} more (-v names them)"
        for test, verdict in sorted(self.verdicts.items()):
            if verdict.finding:
                yield f"{test} {verdict.headline}"
        yield self._closing_line()

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        is_worker = hasattr(session.config, "workerinput")
        if session.exitstatus == pytest.ExitCode.OK and self._why_untested() and not is_worker:
            session.exitstatus = EXIT_CODES["inconclusive"]

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.verdicts or self.has_flag:
            terminalreporter.section("anyorder")
            for line in self._lines():
                terminalreporter.write_line(printable(line))
