"""The state that earlier tests leave for a later one: which variables they changed, and at which lines."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator, Sequence
from typing import Any

import _pytest.runner
import pytest

from ..tracing.history import History


class Leftovers:
    """Notes the state of the process now, and that of each fixture which outlives a test once it is set up."""

    def __init__(self, session: pytest.Session) -> None:
        # pytest's own change to the environment would be taken for the test's.
        vars(_pytest.runner)["_update_current_test_var"] = lambda *_: None
        self._history = History()
        self._history.add_variable("os.environ", vars(os.environ)["_data"])
        self._history.add_variable("sys.path", sys.path)
        session.config.pluginmanager.register(self)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any, None]:
        test_class = request.cls if fixturedef.scope == "class" else None
        names_before = list(vars(test_class)) if test_class else []
        outcome = yield
        if fixturedef.scope == "function" or outcome.excinfo is not None:
            return
        if not fixturedef.func.__module__.startswith("_pytest."):
            self._history.add_variable(f"{fixturedef.argname} (a fixture)", outcome.get_result())
        if test_class:  # `setup_class` leaves what it makes on the class.
            for name, value in list(vars(test_class).items()):
                if name not in names_before:
                    self._history.add_variable(f"{test_class.__module__}.{test_class.__qualname__}.{name}", value)

    def restore(self, variables: Sequence[str]) -> None:
        self._history.restore(variables)

    def watch(self) -> None:
        """From now on, note the lines that change the restored variables."""
        self._history.watch()

    def finish(self) -> dict[str, Any]:
        """The fields of the host's `HistoryFacts`."""
        sys.settrace(None)
        return self._history.facts
