"""Tests of a pytest suite, as the subject of a fix."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from anyorder.harness.engine.order import Order
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Finding
from anyorder.harness.paths import portable
from anyorder.harness.stored.tables import BadTable
from anyorder.harness.suites.collected import Collected
from anyorder.harness.suites.stored import plain_arguments, read_target

from .generated_code import TestFiles
from .graph_tests import UsersCode, graph_test
from .plain_runs import PlainRun
from .subject import Saved, UsersTarget

_MOST_TESTS = 20  # Of one finding, in each plain process. A replay runs them all.


class SuiteSubject(UsersTarget):
    """The tests of one finding."""

    def __init__(self, saved: Sequence[Saved], python: str | None) -> None:
        super().__init__(saved, python)
        try:
            self._suite, self._tests = read_target(saved[0].reproducer, saved[0].path, python)
        except BadTable as error:
            raise UsageError(f"{saved[0].path}: {error}") from None
        self.root, self.folder, self.vary = self._suite.root, self._suite.folder, self._suite.vary
        self.source = str(self.root / self._tests[0].test.file)

    def orders_of(self, saved: Saved) -> tuple[Order, Order]:
        return self._tests[0].failing, self._tests[0].passing

    @contextmanager
    def running(self) -> Iterator[Callable[..., object]]:
        first = self._tests[0]
        with Collected(self._suite, [test.file for test in first.tests]) as collected:
            examples = {"example": first.example}
            yield lambda order, **options: collected.run(order, first.tests, self._suite.timeout, examples, **options)

    def plain_run(self, saved: Saved | None) -> PlainRun:
        suite, first = self._suite, self._tests[0]
        chosen = [first] if first.is_about_history else self._tests[:_MOST_TESTS]
        tests = list(dict.fromkeys(test for each in chosen for test in each.tests))
        in_place = [test._replace(file=str(suite.root / test.file)) for test in tests]
        return PlainRun(
            landmark=portable(first.test.file, suite.root),
            folder=os.path.relpath(suite.folder, suite.root),
            timeout=suite.timeout,
            must_agree=False,
            command=("python", "-m", "pytest", "-q", *plain_arguments(suite, in_place)),
        )

    def regression_test(self, saved: Saved, finding: Finding) -> TestFiles:
        first = self._tests[0]
        if finding.swap:
            code = UsersCode(Path(self.source), self.folder, test=first.test.name)
            return graph_test(self, saved, finding, code)
        return self.plain_test(self.plain_run(saved), finding, fails_always=first.is_about_history)
