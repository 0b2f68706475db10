"""A pytest plugin that records what each test of a traced run executes, and what it shares with other tests.

The gate loads it with `-p`, and chooses tests by its log. The log has a line of JSON for the imports, and then one for
each test as it ends.
"""

from __future__ import annotations

import faulthandler
import json
import os
import resource
import sys
from collections.abc import Callable, Iterable
from types import CodeType, FrameType
from typing import Any

from .. import processes
from ..core import control, sites
from ..core.native import real_id, replace_builtin
from . import reach
from .file_reads import watch_opens
from .history import History

SETTINGS = "ANYORDER_PER_TEST"
"""The environment variable that holds, as JSON, the `log` file, the repository's `top` and the `timeout` of a test."""
MODULE_LINE = 0
"""Stands for the first line of the code that runs when a module is imported."""

_set_trace = sys.settrace


def _child_activity() -> int:
    """Grows whenever a child process has been waited for, however it was started."""
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt


class _Recorder:
    """Gathers one record at a time. Files of the project go by their names in the repository."""

    def __init__(self, tracer: reach.Tracer, log: str, top: str, timeout: float) -> None:
        self._tracer, self._top, self._timeout = tracer, os.path.join(top, ""), timeout
        self._log = open(log, "a", encoding="utf-8", buffering=1)  # noqa: SIM115
        self._nowhere = open(os.devnull, "w")  # noqa: SIM115
        self._pid = os.getpid()
        self._names: dict[str, str] = {}
        self._known_calls: dict[tuple[int, int], tuple[CodeType, CodeType]] = {}
        self._history: History | None = None
        self._begin()
        self._is_opaque = tracer.has_entered_aimed_file  # pytest itself uses the project, and has loaded it already.
        tracer.on_call = self._on_call
        watch_opens(self._on_open)  # An audit hook would be called for every frame that the tracer looks at.
        replace_builtin(sys, "settrace", self._on_set_trace)

    def _begin(self) -> None:
        self._tracer.entered = {}
        self._choices_before, self._children_before = self._count_choices(), _child_activity()
        self._calls: list[tuple[CodeType, CodeType]] = []
        self._opened: dict[str, bool] = {}  # With whether it was written.
        self._is_opaque = False
        self._trace_function = sys.gettrace()

    def _count_choices(self) -> int:
        """A set that is walked again keeps its order, so the engine counts it only once, and the tracer each time."""
        return self._tracer.walks + sum(use.count for use in list(control.state.variant.uses.values()))

    def _name_of(self, path: str) -> str:
        """Empty for a file outside the repository. The path of a private copy ends in the real one."""
        if path not in self._names:
            self._names[path] = "" if path.startswith("<") else os.path.realpath(path).partition(self._top)[2]
        return self._names[path]

    def _on_call(self, frame: FrameType) -> None:
        code = frame.f_code
        if self._tracer.aimed_file(code):
            for caller in (each.f_code for each in sites.stack(frame.f_back)):
                if (real_id(code), real_id(caller)) not in self._known_calls:
                    self._known_calls[real_id(code), real_id(caller)] = code, caller
                    self._calls.append((code, caller))

    def _on_open(self, path: str, _: bool, is_written: bool) -> None:
        if path != os.devnull and "__pycache__" not in path:
            self._opened[path] = is_written or self._opened.get(path, False)

    def _on_set_trace(self, function: Any) -> None:
        self._is_opaque = True
        _set_trace(function)

    def _place_of(self, code: CodeType) -> tuple[str, int]:
        return self._name_of(code.co_filename), MODULE_LINE if code.co_name == "<module>" else code.co_firstlineno

    def _changed_variables(self) -> Iterable[str]:
        """Each by the name that it, or its class, has in its module."""
        for variable in self._history.changed() if self._history else ():
            module, _, name = variable.rpartition(".")
            while module and module not in sys.modules:
                module, _, name = module.rpartition(".")
            yield name

    def end_record(self, test: dict[str, Any], looks_at_variables: bool) -> None:
        if os.getpid() != self._pid:
            return
        faulthandler.cancel_dump_traceback_later()
        has_lost_tracer = self._is_opaque or sys.gettrace() is not self._trace_function
        _set_trace(None)
        entered: dict[str, list[int]] = {}
        for name, line in map(self._place_of, list(self._tracer.entered.values())):
            if name:
                entered.setdefault(name, []).append(line)
        calls = [(self._place_of(callee), self._place_of(caller)) for callee, caller in self._calls]
        opened = {self._name_of(path) or path: is_written for path, is_written in list(self._opened.items())}
        record = {
            "entered": entered,
            "calls": [(callee, caller) for callee, caller in calls if caller[0]],
            "reached": self._tracer.take_recent(),
            "opened": list(opened),
            "written": [name for name, is_written in opened.items() if is_written],
            "is_opaque": has_lost_tracer or _child_activity() != self._children_before or processes.has_children(),
            "met_choice": self._count_choices() != self._choices_before,
            "changed_variables": list(self._changed_variables()) if looks_at_variables else [],
        }
        self._log.write(json.dumps({**test, **record}) + "\n")
        self._history = self._history or History()
        _set_trace(self._trace_function)
        self._begin()

    def limit_time(self) -> None:
        faulthandler.dump_traceback_later(self._timeout, exit=True, file=self._nowhere)


def _untraced(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        trace_function = sys.gettrace()
        _set_trace(None)
        try:
            return function(*arguments, **options)
        finally:
            _set_trace(trace_function)

    return call


def _shared_fixtures(item: Any) -> Iterable[str]:
    """Those that outlive the test, apart from the ones that pytest and its plugins give to every test."""
    request = getattr(item, "_request", None)
    for name, fixture in getattr(request, "_fixture_defs", {}).items():
        is_installed = "-packages" in getattr(getattr(fixture.func, "__code__", None), "co_filename", "")
        if fixture.scope != "function" and (fixture.baseid or not is_installed):
            yield f"{fixture.baseid}::{name}"


class _Hooks:
    """What pytest calls."""

    def __init__(self, recorder: _Recorder) -> None:
        self._recorder = recorder
        self._test: dict[str, Any] = {}
        self._is_last_of_file = False
        self._has_started = False

    def pytest_runtest_logstart(self) -> None:
        if not self._has_started:
            self._has_started = True
            self._recorder.end_record({}, looks_at_variables=False)
        self._test = {"outcomes": []}
        self._recorder.limit_time()

    def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
        if call.when != "teardown":  # By then pytest has dropped the test's fixtures.
            names = [getattr(node, "originalname", None) or node.name for node in item.listchain()]
            is_function = hasattr(item, "originalname")  # A doctest's code, say, is in no file that can be read.
            self._test |= {"test": item.name, "names": names, "is_function": is_function}
            self._test["fixtures"] = list(_shared_fixtures(item))

    def pytest_runtest_teardown(self, item: Any, nextitem: Any) -> None:
        self._is_last_of_file = nextitem is None or nextitem.location[0] != item.location[0]

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._test["outcomes"].append(report.outcome)

    def pytest_runtest_logfinish(self) -> None:
        self._recorder.end_record(self._test, looks_at_variables=self._is_last_of_file)


def pytest_addoption(pluginmanager: Any) -> None:
    """The first hook that pytest calls, before it imports any conftest.py."""
    if reach.running is not None and SETTINGS in os.environ:
        # Rewriting assertions runs none of the project's code, and under the tracer it takes longer than most suites.
        rewriter = vars(sys.modules["_pytest.assertion.rewrite"])
        rewriter["_rewrite_test"] = _untraced(rewriter["_rewrite_test"])
        pluginmanager.register(_Hooks(_Recorder(reach.running, **json.loads(os.environ.pop(SETTINGS)))))
