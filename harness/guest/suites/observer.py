"""The plugin through which the guest hears how collecting and testing went."""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any, NoReturn

import pytest

from .comparisons import FailedComparisons
from .items import path_of

PASSED, FAILED, SKIPPED, ABSENT = "passed", "failed", "skipped", "absent"


class OutcomeObserver:
    """Holds what became of the latest test, and of each file that gave no tests."""

    def __init__(self, own_options: Sequence[str], on_test_module: Callable[[Path], None]) -> None:
        self._own_options, self._on_test_module = own_options, on_test_module
        self.comparisons = FailedComparisons()
        self.collection_errors: dict[Path, BaseException] = {}
        self.skipped_files: list[Path] = []
        self._collecting: dict[str, Path] = {}
        self.begin_test()

    def begin_test(self) -> None:
        self.error: BaseException | None = None
        self._outcomes: set[str] = set()
        self._failure_text = ""
        self._last_raised: BaseException | None = None
        self._about_order_only: list[bool] = []  # For each failure. Subtests can give several.

    @property
    def outcome(self) -> str:
        return next((outcome for outcome in (FAILED, SKIPPED) if outcome in self._outcomes), PASSED)

    @property
    def only_order_differs(self) -> bool:
        return bool(self._about_order_only) and all(self._about_order_only)

    def raise_failure(self) -> NoReturn:
        """pytest's own failures become assertions, and Hypothesis's example joins the message."""
        error = _first_leaf(self.error or AssertionError(self._failure_text))
        name = type(error).__name__
        is_assertion = isinstance(error, (AssertionError, pytest.fail.Exception)) or name == "DocTestFailure"
        message = "\n".join([str(error), *map(str, getattr(error, "__notes__", ()))])
        raise type(name, (AssertionError if is_assertion else Exception,), {})(message).with_traceback(
            error.__traceback__
        )

    def pytest_configure(self, config: pytest.Config) -> None:
        config.addinivalue_line("markers", "anyorder")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(
        self, early_config: pytest.Config, parser: pytest.Parser
    ) -> Generator[None, None, None]:
        early_config.known_args_namespace.cov_source = []  # pytest-cov starts this early, and erases its data file.
        yield
        if "anyorder.cli.pytest_plugin" not in sys.modules:
            for option in self._own_options:  # They may stand in `addopts`.
                parser.addoption(option)

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.File):
            self._collecting[collector.nodeid] = path_of(collector)
        if type(collector) is pytest.Module:
            self._on_test_module(path_of(collector))

    def pytest_collectreport(self, report: Any) -> None:
        if report.skipped and report.nodeid in self._collecting:
            self.skipped_files.append(self._collecting[report.nodeid])

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        self._last_raised = call.excinfo.value if call.excinfo else None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and FAILED not in self._outcomes:
            self.error, self._failure_text = self._last_raised, report.longreprtext
        self._outcomes.add(report.outcome)

    def pytest_exception_interact(self, node: pytest.Item | pytest.Collector, call: pytest.CallInfo[Any]) -> None:
        if call.excinfo is None:
            return
        error = call.excinfo.value
        if isinstance(node, pytest.Collector):
            self.collection_errors[path_of(node)] = error.__cause__ or error
            return
        self.error = self.error or error  # unittest hands its failures over only after the report is begun.
        self._about_order_only.append(self.comparisons.is_about_order_only(_first_leaf(error)))


def _first_leaf(error: BaseException) -> BaseException:
    """The first error of a group."""
    while getattr(error, "exceptions", None):
        error = error.exceptions[0]  # type: ignore[attr-defined]
    return error
