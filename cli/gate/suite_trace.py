"""Running a suite under the line tracer, with a record of what each test did."""

from __future__ import annotations

import contextlib
import json
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from anyorder.harness.engine.order import Order
from anyorder.harness.guest.tracing.per_test import SETTINGS
from anyorder.harness.guest.tracing.reach import SLOWDOWN, Aim, Reached, note_all
from anyorder.harness.isolation.settings import exchange_folder
from anyorder.harness.suites.collected import Collected
from anyorder.harness.suites.suite import Suite, Test

_PLUGIN = "anyorder_guest.tracing.per_test"
_Code = tuple[str, int]  # A file's name in the repository, and the first line of a function there.


@dataclass(frozen=True)
class TraceRecord:
    """What one test did, or what was done on import. The plugin's log has a key for each field."""

    entered: Mapping[str, Sequence[int]]  # The first lines of the project's functions that ran, by file.
    calls: Sequence[tuple[_Code, _Code]]  # A function of a changed file, and one that was on the stack below it.
    reached: Sequence[tuple[str, int, int]]
    opened: Sequence[str]
    written: Sequence[str]
    is_opaque: bool  # It started a process or replaced the tracer, so more may have run.
    met_choice: bool  # If not, and nothing on import did, it runs the same code in every order.
    changed_variables: Sequence[str]  # By this test or an earlier one. Only a file's last test has any.
    test: str = ""
    names: Sequence[str] = ()  # Of the test's function and class.
    is_function: bool = True
    fixtures: Sequence[str] = ()  # Those that it shares with other tests.
    outcomes: Sequence[str] = ()  # Of its setup, call and teardown.

    @property
    def has_passed(self) -> bool:
        return set(self.outcomes) == {"passed"}


@dataclass
class SuiteTrace:
    """One order of a suite. A test that was not collected, or that ended its process, has no record."""

    imports: list[TraceRecord] = field(default_factory=list)  # One for each process that was needed.
    tests: dict[Test, TraceRecord] = field(default_factory=dict)
    reached: Reached = field(default_factory=dict)  # By anything, child processes included.
    met_choice: bool = False

    @property
    def records(self) -> list[TraceRecord]:
        return [*self.imports, *self.tests.values()]

    def reached_without(self, tests: Collection[Test]) -> list[tuple[str, int, int]]:
        """The lines that ran, less those that only these tests ran."""
        others = [*self.imports, *(record for test, record in self.tests.items() if test not in tests)]
        by_any, by_others = _lines_of(self.records), _lines_of(others)
        return [(*line, level) for line, level in self.reached.items() if line in by_others or line not in by_any]


def _lines_of(records: Iterable[TraceRecord]) -> set[tuple[str, int]]:
    return {(file, line) for record in records for file, line, _ in record.reached}


def trace_suite(suite: Suite, tests: Sequence[Test], order: Order, aim: Aim, top: Path) -> SuiteTrace:
    """Imports, collects and runs the tests in one new process; after a crash or a hang, the rest in another."""
    trace, left = SuiteTrace(), list(tests)
    while left:
        with tempfile.NamedTemporaryFile("r", encoding="utf-8", dir=exchange_folder()) as log:
            settings = {"log": log.name, "top": str(top), "timeout": SLOWDOWN * suite.timeout}
            env = {**suite.env, SETTINGS: json.dumps(settings)}
            traced = replace(suite, arguments=("-p", _PLUGIN, *suite.arguments), env=env)
            with contextlib.closing(Collected(traced, (test.file for test in left))) as collected:
                run = collected.run(order, left, suite.timeout * (len(left) + 1), {}, lines=aim)
            records = [TraceRecord(**json.loads(line)) for line in log if line.endswith("\n")]
        note_all(trace.reached, [*run.facts.reached, *(each for record in records for each in record.reached)])
        trace.met_choice |= bool(run.sites) or run.died
        trace.imports += records[:1]
        waiting = iter(left)
        for record in records[1:]:
            if test := next((each for each in waiting if each.name.endswith(record.test)), None):
                trace.tests[test] = record
        left = list(waiting)[1:] if run.died and records else []
    return trace
