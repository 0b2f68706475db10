"""Which tests the gate may leave out, because the branch cannot affect them in any order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from anyorder.cli.gate.diff.changes import Changes
from anyorder.cli.gate.diff.references import Definition, References
from anyorder.cli.gate.suite_trace import SuiteTrace
from anyorder.cli.gate.trees import Trees
from anyorder.harness.guest.tracing.per_test import MODULE_LINE
from anyorder.harness.isolation.settings import exchange_folder
from anyorder.harness.suites.suite import Test


class NeedsAllTests(Exception):
    """No test can be shown to be unaffected. The message names the change that is the reason."""


def affected_tests(tests: Sequence[Test], trace: SuiteTrace, changes: Changes, trees: Trees) -> list[Test]:
    """For a branch with no change that `Changes.why_untraceable` names. Raises `NeedsAllTests`."""
    selector = _Selector(trace, changes, trees, {Path(test.file).resolve() for test in tests})
    selector.require_placed_changes()
    chosen = selector.with_sharers(filter(selector.may_reach_change, tests))
    return [test for test in tests if test in chosen]


class _Selector:
    """Applies the rules in docs/reference/gate.md, "Which tests run", to one traced run of the suite."""

    def __init__(self, trace: SuiteTrace, changes: Changes, trees: Trees, test_files: set[Path]) -> None:
        self._trace, self._changes, self._test_files = trace, changes, test_files
        edited = (*changes.diffs, *changes.prose)
        self._own_folders = (str(trees.scratch), str(exchange_folder()))  # The logs of the gate and of the engine.
        self._changed_files = {(trees.head.top / name).resolve() for name in edited}
        self._functions = {
            (name, ".".join(function)): set(lines)
            for name, diff in changes.diffs.items()
            for function, lines in diff.changed_functions().items()
        }
        self._function_at = {(key[0], line): key for key, lines in self._functions.items() for line in lines}
        loaded = {name for record in trace.records for name in record.entered}
        self._references = References(trees.head.top, (name for name in trees.files if name.endswith(".py")), loaded)
        self._entered = {test: set(self._definitions(record.entered)) for test, record in trace.tests.items()}
        self._reaching = self._tests_using(self._references.users_of(self._starting_points()))
        if any(changes.diffs[file].file not in test_files for file, _ in self._functions):
            self._reaching |= self._reaching_by_reflection()

    def _definitions(self, lines_by_file: Mapping[str, Iterable[int]]) -> Iterator[Definition]:
        for file, lines in lines_by_file.items():
            yield from self._references.at(file, lines)

    def _callers(self) -> Iterator[tuple[tuple[str, str], str, int]]:
        """Each changed function with the file and line of one that was seen to call it, directly or not."""
        for record in self._trace.records:
            for (file, line), caller in record.calls:
                if function := self._function_at.get((file, line)):
                    yield function, *caller

    def _starting_points(self) -> Iterator[Definition]:
        """What changed, and what was seen to call it, since that need not name it."""
        for (file, _), lines in self._functions.items():
            yield from self._references.at(file, [min(lines)])
        for _, file, line in self._callers():
            yield from self._references.at(file, [line])
        for name, diff in self._changes.diffs.items():
            if diff.file in self._test_files:  # Another test file may import what this one declares.
                yield from self._references.at(name, (each.span.start for each in diff.now))

    def _reaching_by_reflection(self) -> set[Test]:
        """Code that looks things up by a computed name can reach anything, if another order gives it another name."""
        tests = self._tests_using(self._references.users_of(self._references.reflective))
        if any(record.met_choice for record in self._trace.imports):
            return tests
        return {test for test in tests if self._trace.tests[test].met_choice}

    def require_placed_changes(self) -> None:
        """Raises `NeedsAllTests` unless the trace shows through which tests each change acts."""
        trace = self._trace
        if len(trace.imports) != 1:
            raise NeedsAllTests("the suite could not be traced in one process")
        if unreadable := self._references.unreadable:
            raise NeedsAllTests(f"anyorder's Python cannot parse {unreadable[0]}")
        for name in self._changes.prose:
            if any(name in record.opened for record in trace.records):
                raise NeedsAllTests(f"{name} changed, and the suite reads it")
        if self._functions and trace.imports[0].is_opaque:
            raise NeedsAllTests("some code that runs on import could not be traced")
        on_import = [*self._changed_in(trace.imports[0].entered)]
        on_import += [function for function, _, line in self._callers() if line == MODULE_LINE]
        for file, function in on_import:
            raise NeedsAllTests(f"{function} in {file} changed, and runs on import")
        entered = {function for record in trace.tests.values() for function in self._changed_in(record.entered)}
        for file, function in self._functions:
            if (file, function) not in entered and self._changes.diffs[file].file not in self._test_files:
                raise NeedsAllTests(f"{function} in {file} changed, and no test was seen to call it")

    def _changed_in(self, entered: Mapping[str, Sequence[int]]) -> Iterator[tuple[str, str]]:
        for file in self._changes.diffs.keys() & entered.keys():
            yield from filter(None, (self._function_at.get((file, line)) for line in entered[file]))

    def _tests_using(self, definitions: set[Definition]) -> set[Test]:
        """A test's own class counts, though all its code may be inherited."""
        names = {name for definition in definitions for name in definition.defines}
        return {
            test
            for test, record in self._trace.tests.items()
            if not (definitions.isdisjoint(self._entered[test]) and names.isdisjoint(record.names))
        }

    def may_reach_change(self, test: Test) -> bool:
        record = self._trace.tests.get(test)
        if record is None or record.is_opaque or Path(test.file).resolve() in self._changed_files:
            return True
        return test in self._reaching or (bool(self._functions) and not record.is_function)

    def _groups(self) -> Iterator[set[Test]]:
        """Each is the tests that share one fixture, one file that is written, or one variable that is changed."""
        written = {file for record in self._trace.tests.values() for file in record.written}
        written = {file for file in written if not file.startswith(self._own_folders)}
        groups = defaultdict[str, set[Test]](set)
        for test, record in self._trace.tests.items():
            for shared in (*record.fixtures, *written.intersection(record.opened)):
                groups[shared].add(test)
        yield from groups.values()
        for name in {name for record in self._trace.tests.values() for name in record.changed_variables}:
            if readers := self._references.reading(name):
                yield self._tests_using(readers)

    def with_sharers(self, tests: Iterable[Test]) -> set[Test]:
        """These tests, and all that may leave state for one of them or find state that one has left."""
        chosen = set(tests)
        groups = list(self._groups()) if chosen else []
        while touched := [group for group in groups if not chosen.isdisjoint(group)]:
            groups = [group for group in groups if chosen.isdisjoint(group)]
            chosen.update(*touched)
        return chosen
