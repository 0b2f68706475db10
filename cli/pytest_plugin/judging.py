"""Getting a verdict on every chosen test before the first one runs, and putting it into that test's report.

The user's own pytest process never has its orders taken over, and runs each test once, as it always does.
"""

from __future__ import annotations

import fcntl
import itertools
import pickle
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

import pytest

from anyorder.cli.suites import acceptance_in
from anyorder.harness.errors import UsageError
from anyorder.harness.guest.suites.items import name_of, path_of
from anyorder.harness.interrupts import stopping_gently
from anyorder.harness.paths import write_atomically
from anyorder.harness.privacy import hide
from anyorder.harness.reports.diagnostic import format_finding, printable
from anyorder.harness.suites.arguments import TestPlan
from anyorder.harness.suites.checking import Findings, save_findings
from anyorder.harness.suites.results import SuiteResult, TestDependence
from anyorder.harness.suites.search import SuiteSearch
from anyorder.harness.suites.suite import Test
from anyorder.harness.suites.sweeps import Listener
from anyorder.harness.suites.wording import headline_of

from .names import MARKER, REPORT_FIELD
from .settings import PluginSettings

_T = TypeVar("_T")
_PROGRESS_WIDTH = 70
_CLEAR_LINE = "\r\x1b[K"


def _test_of(item: pytest.Item) -> Test:
    return Test(str(path_of(item)), name_of(item))


class _Terminal:
    """pytest's terminal, if it has one. Progress is shown only where a line can be redrawn."""

    def __init__(self, config: pytest.Config) -> None:
        self._reporter = config.pluginmanager.get_plugin("terminalreporter")
        self._can_redraw = self._reporter is not None and config.get_terminal_writer().hasmarkup

    def show_progress(self, stage: str) -> None:
        if self._reporter is not None and self._can_redraw:
            text = printable(f"anyorder: {stage}"[:_PROGRESS_WIDTH]) if stage else ""
            self._reporter.write(_CLEAR_LINE + text, flush=True)

    def write_line(self, text: str) -> None:
        self.show_progress("")
        if self._reporter is not None:
            self._reporter.write(printable(text) + "\n", flush=True)


def _once_among_workers(file: Path, make: Callable[[], _T]) -> _T:
    """What `make` gives in the first xdist worker to ask. `file` is in the folder that pytest keeps for this run."""
    with file.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not file.exists():
            write_atomically(file, pickle.dumps(make()))
    made: _T = pickle.loads(file.read_bytes())
    return made


class _VerdictPlugin:
    """Searches the tests, and puts what it found into the report of each."""

    def __init__(self, config: pytest.Config) -> None:
        self._settings, self._terminal = PluginSettings.of(config), _Terminal(config)
        self._result, self._findings = SuiteResult(), Findings()
        self._dependences: dict[Test, list[TestDependence]] = {}
        self._refusals: dict[pytest.Item, str] = {}
        self._is_within_test = False

    def plan_for(self, item: pytest.Item) -> TestPlan | None:
        try:
            return self._settings.plan_for(item)
        except UsageError as error:
            self._refusals[item] = f"@pytest.mark.{MARKER}: {error}"
            return None

    def _search(self, plans: Mapping[Test, TestPlan]) -> SuiteResult:
        listener = Listener(self._terminal.show_progress, lambda news: self._terminal.write_line(f"anyorder: {news}"))
        search = SuiteSearch(self._settings.suite, plans, listener)
        try:
            with stopping_gently():
                search.run()
        except UsageError as error:  # The engine refuses this interpreter, or the project cannot be kept safe.
            for verdict in search.result.verdicts.values():
                verdict.obstacle = str(error)
        except KeyboardInterrupt:  # No test will get a report, so this is the only place to show the findings.
            for finding in self._save(search.result).reported.values():
                self._terminal.write_line(format_finding(finding))
            raise
        self._terminal.show_progress("")
        return search.result

    def _save(self, result: SuiteResult) -> Findings:
        try:
            return save_findings(result, self._settings.out, acceptance_in(self._settings.project))
        except UsageError as error:  # An acceptance has no reason.
            self._terminal.write_line(f"anyorder: {error}")
            return save_findings(result, self._settings.out, lambda _: None)

    def search_alone(self, plans: Mapping[Test, TestPlan]) -> None:
        self._result = self._search(plans)
        self._keep(self._save(self._result))

    def search_with_others(self, plans: Mapping[Test, TestPlan], worker: Mapping[str, Any], folder: Path) -> None:
        """Each xdist worker begins with a share of its own, then takes the result of, or does, each of the others."""
        shares = _shares(list(plans), worker["workercount"])
        own = int(worker["workerid"].removeprefix("gw"))
        folder.mkdir(parents=True, exist_ok=True)

        def result_of(number: int) -> SuiteResult:
            share = {test: plans[test] for test in shares[number]}
            return _once_among_workers(folder / f"share-{number}", lambda: self._search(share))

        for step in range(len(shares)):
            self._result.merge(result_of((own + step) % len(shares)))
        self._keep(_once_among_workers(folder / "findings", lambda: self._save(self._result)))

    def _keep(self, findings: Findings) -> None:
        self._findings = findings
        for dependence in itertools.chain(*self._result.by_cause().values()):
            self._dependences.setdefault(dependence.test, []).append(dependence)

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if item in self._refusals:
            pytest.fail(self._refusals[item], pytrace=False)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        """A report made meanwhile is a subtest's, and the verdict is on the test as a whole."""
        self._is_within_test = True
        yield
        self._is_within_test = False

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report: pytest.TestReport = (yield).get_result()
        test = _test_of(item)
        is_decisive = report.when == "call" or (report.when == "setup" and not report.passed)
        if not is_decisive or self._is_within_test or test not in self._result.verdicts:
            return
        verdict, findings = self._result.verdicts[test], self._findings
        own = self._dependences.get(test, [])
        reported = [each for each in own if each.finding.id in findings.reported]
        if reported:
            _fail(report, "\n\n".join(map(self._diagnosis, reported)))
        summary = {  # The fields of the summary's `TestSummary`.
            "verdict": asdict(verdict),
            "headlines": {each.finding.id: headline_of(each) for each in reported},
            "accepted": [findings.accepted[each.finding.id] for each in own if each.finding.id in findings.accepted],
        }
        setattr(report, REPORT_FIELD, summary)

    def _diagnosis(self, dependence: TestDependence) -> str:
        saved = self._findings.reported[dependence.finding.id]
        text = format_finding(replace(dependence.finding, reproducer=saved.reproducer, hints=saved.hints))
        parts = [headline_of(dependence), text.replace("; --package ", "; --anyorder=")]
        if dependence.failure:
            parts.append(f"In the failing order:\n{printable(hide(dependence.failure))}")
        return "\n\n".join(parts)


def _fail(report: pytest.TestReport, text: str) -> None:
    if not report.failed:
        report.outcome, report.longrepr = "failed", text
        vars(report).pop("wasxfail", None)
    elif hasattr(report.longrepr, "addsection"):  # Then JUnit files and `--show-capture=no` have it too.
        report.longrepr.addsection(MARKER, text)  # type: ignore[union-attr]
    else:
        report.longrepr = f"{report.longreprtext}\n\n{text}"


def _shares(tests: Sequence[Test], count: int) -> list[list[Test]]:
    """About equal parts, with each file whole, since its tests may build on each other."""
    shares: list[list[Test]] = [[] for _ in range(count)]
    for _, group in itertools.groupby(sorted(tests, key=lambda test: test.file), lambda test: test.file):
        min(shares, key=len).extend(group)
    return shares


def _runs_no_test(session: pytest.Session) -> bool:
    option = session.config.option
    has_stopped = session.testsfailed and not option.continue_on_collection_errors
    return bool(has_stopped or option.collectonly or getattr(option, "setuponly", False) or not session.items)


def judge(session: pytest.Session) -> None:
    if _runs_no_test(session):
        return
    config = session.config
    plugin = _VerdictPlugin(config)
    plans = {_test_of(item): plan for item in session.items if (plan := plugin.plan_for(item))}
    worker, private = getattr(config, "workerinput", None), getattr(config.option, "basetemp", None)
    if worker and private:
        plugin.search_with_others(plans, worker, Path(private).parent / MARKER)
    else:
        plugin.search_alone(plans)
    config.pluginmanager.register(plugin)
