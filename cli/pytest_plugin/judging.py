"""Getting a verdict on every chosen test before the first one runs, and putting it into that test's report.

The user's own pytest process never has its orders taken over, and runs each test once, as it always does.
"""

from __future__ import annotations

import fcntl
import itertools
import json
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from anyorder.harness.errors import UsageError
from anyorder.harness.paths import write_atomically
from anyorder.harness.suites.guest import name_of
from anyorder.harness.suites.suite import Test
from anyorder.harness.suites.survey import Survey, Verdict

from . import MARKER, REPORT_FIELD
from .settings import SWEPT_ORDERS, Settings

_Verdicts = dict[str, dict[str, Any]]


class _Wish(NamedTuple):
    packages: tuple[str, ...]
    orders: int
    is_marked: bool


def _test_of(item: pytest.Item) -> Test:
    return Test(str(item.path), name_of(item))


def _progress(config: pytest.Config) -> Callable[[str], None]:
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    if terminal is None or not config.get_terminal_writer().hasmarkup:
        return lambda _: None
    return lambda text: terminal.write(f"\r\x1b[K{text and 'anyorder: '}{text[:60]}", flush=True)


class _Judge:
    def __init__(self, config: pytest.Config) -> None:
        self.config, self.settings = config, Settings.of(config)
        self.verdicts: _Verdicts = {}
        self.refusals: dict[pytest.Item, str] = {}
        self.is_within_test = False

    def wish_of(self, item: pytest.Item) -> _Wish | None:
        marker, settings = item.get_closest_marker(MARKER), self.settings
        if marker is None:
            wish = _Wish(settings.suite.packages, settings.orders or SWEPT_ORDERS, is_marked=False)
            return wish if wish.packages else None
        try:
            wish = _Wish(*settings.for_marker(marker), is_marked=True)
        except UsageError as error:
            self.refusals[item] = f"@pytest.mark.{MARKER}: {error}"
            return None
        return wish if wish.orders else None

    def survey(self, wishes: Mapping[Test, _Wish]) -> _Verdicts:
        settings, progress = self.settings, _progress(self.config)
        verdicts: dict[Test, Verdict] = {}
        for packages in dict.fromkeys(wish.packages for wish in wishes.values()):
            alike = {test: wish for test, wish in wishes.items() if wish.packages == packages}
            swept = [test for test, wish in alike.items() if not wish.is_marked]
            marked = {test: wish.orders for test, wish in alike.items() if wish.is_marked}
            survey = Survey(replace(settings.suite, packages=packages), settings.out, settings.acceptance, progress)
            verdicts |= survey.of(swept, settings.orders or SWEPT_ORDERS, marked)
        progress("")
        return {str(test): asdict(verdict) for test, verdict in verdicts.items()}

    def survey_with_others(self, wishes: Mapping[Test, _Wish], worker: Mapping[str, Any], folder: Path) -> _Verdicts:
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
            _amend(report, Verdict(**data))
            setattr(report, REPORT_FIELD, data)


def _amend(report: pytest.TestReport, verdict: Verdict) -> None:
    text = f"{verdict.headline}\n\n{verdict.diagnosis}"
    if verdict.finding and not report.failed:
        report.outcome, report.longrepr = "failed", text
        vars(report).pop("wasxfail", None)
    elif verdict.finding and report.failed:
        if hasattr(report.longrepr, "addsection"):  # Then JUnit files and `--show-capture=no` have it too.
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
    plugin = _Judge(config)
    wishes = {_test_of(item): wish for item in session.items if (wish := plugin.wish_of(item))}
    worker, private = getattr(config, "workerinput", None), getattr(config.option, "basetemp", None)
    try:
        if worker and private:
            plugin.verdicts = plugin.survey_with_others(wishes, worker, Path(private).parent / MARKER)
        else:
            plugin.verdicts = plugin.survey(wishes)
    except UsageError as error:  # The engine refuses this interpreter, or an acceptance has no reason.
        plugin.verdicts = {str(test): asdict(Verdict([], note=str(error))) for test in wishes}
    config.pluginmanager.register(plugin)
