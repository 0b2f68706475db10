"""Getting a verdict on every chosen test before the first one runs, and putting it into that test's report.

The user's own pytest process never has its orders taken over, and runs each test once, as it always does.
"""

from __future__ import annotations

import fcntl
import itertools
import json
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pytest

from anyorder.cli.suites import acceptance_in
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Finding
from anyorder.harness.paths import write_atomically
from anyorder.harness.reports.diagnostic import format_finding
from anyorder.harness.suites.arguments import Wish
from anyorder.harness.suites.guest import name_of, path_of
from anyorder.harness.suites.suite import Test
from anyorder.harness.suites.survey import Survey, TestVerdict

from .names import MARKER, REPORT_FIELD
from .settings import PluginSettings

_Verdicts = dict[str, dict[str, Any]]


def _test_of(item: pytest.Item) -> Test:
    return Test(str(path_of(item)), name_of(item))


def _progress(config: pytest.Config) -> Callable[[str], None]:
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    if terminal is None or not config.get_terminal_writer().hasmarkup:
        return lambda _: None
    return lambda text: terminal.write(f"\r\x1b[K{text and 'anyorder: '}{text[:60]}", flush=True)


class _SurveyPlugin:
    """Holds the verdicts, and puts each into the report of its test."""

    def __init__(self, config: pytest.Config) -> None:
        self.config, self.settings = config, PluginSettings.of(config)
        self.verdicts: _Verdicts = {}
        self.refusals: dict[pytest.Item, str] = {}
        self.is_within_test = False

    def wish_of(self, item: pytest.Item) -> Wish | None:
        try:
            return self.settings.wish_for(item.get_closest_marker(MARKER))
        except UsageError as error:
            self.refusals[item] = f"@pytest.mark.{MARKER}: {error}"
            return None

    def survey(self, wishes: Mapping[Test, Wish]) -> _Verdicts:
        settings, progress = self.settings, _progress(self.config)
        verdicts = Survey(settings.suite, settings.out, acceptance_in(settings.project), progress).of(wishes)
        progress("")
        return {str(test): asdict(verdict) for test, verdict in verdicts.items()}

    def survey_with_others(self, wishes: Mapping[Test, Wish], worker: Mapping[str, Any], folder: Path) -> _Verdicts:
        """Each xdist worker begins with a share of its own, then takes the result of, or does, each of the others."""
        shares = _shares(list(wishes), worker["workercount"])
        own = int(worker["workerid"].removeprefix("gw"))
        folder.mkdir(parents=True, exist_ok=True)
        verdicts: _Verdicts = {}
        for number in ((own + step) % len(shares) for step in range(len(shares))):
            result = folder / f"{number}.json"
            with result.with_suffix(".lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not result.exists():
                    write_atomically(result, json.dumps(self.survey({test: wishes[test] for test in shares[number]})))
            verdicts |= json.loads(result.read_text(encoding="utf-8"))
        return verdicts

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if item in self.refusals:
            pytest.fail(self.refusals[item], pytrace=False)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        """A report made meanwhile is a subtest's, and the verdict is on the test as a whole."""
        self.is_within_test = True
        yield
        self.is_within_test = False

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report: pytest.TestReport = (yield).get_result()
        is_decisive = report.when == "call" or (report.when == "setup" and not report.passed)
        data = self.verdicts.get(str(_test_of(item))) if is_decisive and not self.is_within_test else None
        if data is not None:
            _amend(report, TestVerdict(**data))
            setattr(report, REPORT_FIELD, data)


def _amend(report: pytest.TestReport, verdict: TestVerdict) -> None:
    if not verdict.finding:
        return
    diagnosis = format_finding(Finding.from_data(verdict.fields)).replace("; --package ", "; --anyorder=")
    text = f"{verdict.headline}\n\n{diagnosis}\n\nIn the failing order:\n{verdict.failure}"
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
    plugin = _SurveyPlugin(config)
    wishes = {_test_of(item): wish for item in session.items if (wish := plugin.wish_of(item))}
    worker, private = getattr(config, "workerinput", None), getattr(config.option, "basetemp", None)
    try:
        if worker and private:
            plugin.verdicts = plugin.survey_with_others(wishes, worker, Path(private).parent / MARKER)
        else:
            plugin.verdicts = plugin.survey(wishes)
    except UsageError as error:  # The engine refuses this interpreter, or an acceptance has no reason.
        plugin.verdicts = {str(test): asdict(TestVerdict([], note=str(error))) for test in wishes}
    config.pluginmanager.register(plugin)
