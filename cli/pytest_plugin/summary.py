"""The plugin's closing lines: what was compared, what was not, and whether the run may be called clean."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pytest

from anyorder.harness.account import Account
from anyorder.harness.findings import EXIT_CODES
from anyorder.harness.reports.diagnostic import plural, printable, what_was_compared
from anyorder.harness.suites.results import ALWAYS_FAILS, TestVerdict, account_of

from .names import REPORT_FIELD, is_asked_for

_NAMED_TESTS = 5
_PASSES_ONLY_HERE = (
    "it passes in plain pytest, but fails in every order under anyorder, so its orders were not compared"
)
_FAILS_ONLY_HERE = (
    "it fails in plain pytest, but passed in every order tried; it may be flaky, or need more --anyorder-orders"
)


class TestSummary(NamedTuple):
    """What a test's report carries."""

    verdict: TestVerdict
    headlines: Mapping[str, str]  # By the id of each finding that fails it.
    accepted: Sequence[str]  # A note for each of its findings that is accepted.


class SummaryPlugin:
    """Gathers the verdicts from the tests' reports, which under xdist come from other processes."""

    def __init__(self, config: pytest.Config) -> None:
        self._is_verbose = config.getoption("verbose", 0) > 0
        self._has_flag = is_asked_for(config)
        self._tests: dict[str, TestSummary] = {}

    def add(self, report: pytest.TestReport) -> None:
        if report.skipped and not self._has_flag:  # A marked test that is skipped must not fail the suite around it.
            return
        data = getattr(report, REPORT_FIELD)
        verdict = TestVerdict(**data["verdict"])
        if report.passed and verdict.why_unjudged == ALWAYS_FAILS:
            verdict.obstacle = _PASSES_ONLY_HERE
        elif report.failed and verdict.why_unjudged is None and not verdict.failed:
            verdict.obstacle = _FAILS_ONLY_HERE
        self._tests[report.nodeid] = TestSummary(**{**data, "verdict": verdict})

    def _account(self) -> Account:
        # Nor must one that has no graph, where only the configuration asks for graphs.
        return account_of({name: test.verdict for name, test in self._tests.items()}, needs_graphs=self._has_flag)

    def _closing_line(self, account: Account) -> str:
        verdicts = [test.verdict for test in self._tests.values()]
        variants = plural(sum(verdict.variants for verdict in verdicts), "variant")
        sites = plural(len({site for verdict in verdicts for site in verdict.sites}), "order site")
        if dependent := [test.headlines for test in self._tests.values() if test.headlines]:
            verdict = f"{plural(len(set().union(*dependent)), 'finding')} in {plural(len(dependent), 'test')}"
        elif reason := account.why_inconclusive():
            verdict = f"inconclusive: {reason}"
        else:
            verdict = "clean"
        return f"{verdict} ({what_was_compared(account)}; {variants}, {sites})"

    def _lines(self) -> Iterator[str]:
        account = self._account()
        listed: dict[str, list[str]] = {}
        for name, test in self._tests.items():
            for note in test.accepted:
                listed.setdefault(f"note: {note}", []).append(name)
        for row in account.unjudged:
            listed.setdefault(f"not compared: {row.why_unjudged}", []).append(row.name)
        for heading, names in listed.items():
            shown = sorted(names)[: None if self._is_verbose else _NAMED_TESTS]
            yield f"{heading}:"
            yield from (f"  {name}" for name in shown)
            if len(shown) < len(names):
                yield f"  and {len(names) - len(shown):,} more (-v names them)"
        for name, test in sorted(self._tests.items()):
            yield from (f"{name} {headline}" for headline in test.headlines.values())
        yield self._closing_line(account)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        is_worker = hasattr(session.config, "workerinput")
        has_passed = session.exitstatus == pytest.ExitCode.OK
        if self._tests and has_passed and not is_worker and self._account().why_inconclusive():
            session.exitstatus = EXIT_CODES["inconclusive"]

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._tests:
            terminalreporter.section("anyorder")
            for line in self._lines():
                terminalreporter.write_line(printable(line))
