"""A function, script or command that `anyorder check` ran, as the subject of a fix."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from anyorder.harness.checks.checking import explore, report_of, why_not_fixed
from anyorder.harness.checks.replay import spec_of
from anyorder.harness.checks.runner import Runner
from anyorder.harness.checks.stored import ExpectedTable
from anyorder.harness.compare.moved_code import likely_successors
from anyorder.harness.engine.order import Order
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Finding
from anyorder.harness.paths import portable
from anyorder.harness.reports.diagnostic import may_be_patched
from anyorder.harness.stored.tables import BadTable, read_table

from .generated_code import NoTest, TestFiles
from .graph_tests import UsersCode, graph_test
from .plain_runs import FunctionCall, PlainRun
from .subject import Saved, Unverified, UsersTarget

_SEARCH_SEED = 7  # Not the default of `check`, so that the search which verifies a patch takes new orders.
_IMPORT_SECONDS = 120.0  # A plain process also imports, which `--timeout` does not count.


class CheckSubject(UsersTarget):
    """All its reproducers have the same `[target]` table."""

    def __init__(self, saved: Sequence[Saved], python: str | None) -> None:
        super().__init__(saved, python)
        path, reproducer = saved[0]
        try:
            self._spec = spec_of(reproducer, path, python)
            self._expected = [read_table(each.reproducer.expected, ExpectedTable, "expected") for each in saved]
        except (BadTable, UsageError) as error:
            raise UsageError(f"{path}: {error}") from None
        self.root, self.folder, self.vary = self._spec.root, self._spec.folder, self._spec.vary
        self.source = str(self._spec.target.file or self._spec.target.module)

    def search(self) -> list[Finding]:
        """One search serves all the reproducers, where replay would make one for each."""
        orders = [order for _, each in self.saved for order in (each.failing, each.passing) if order is not None]
        with Runner(self._spec.new_session) as runner:
            exploration = explore(self._spec, runner, _SEARCH_SEED, None, None)
            exploration.follow_up([new for old in orders for new in likely_successors(old, list(runner.known_sites))])
            report = report_of(self._spec, exploration, None)
            if report.findings:
                return report.findings
            doubt = why_not_fixed(self.saved[0].reproducer.finding, exploration, self._expected[0].set_aside)
        if why := report.why_unjudged or doubt:
            raise Unverified(why)
        return []

    def other_findings(self) -> list[Finding]:
        given = {each.reproducer.finding.id for each in self.saved}
        if all(other in given for expected in self._expected for other in expected.other_findings):
            return []
        return [finding for finding in self.search() if finding.id not in given]

    def orders_of(self, saved: Saved) -> tuple[Order, Order]:
        return saved.reproducer.failing, saved.reproducer.passing or saved.reproducer.failing

    @contextmanager
    def running(self) -> Iterator[Callable[..., object]]:
        with self._spec.new_session() as session:
            yield session.run

    def plain_run(self, saved: Saved | None) -> PlainRun:
        spec, target = self._spec, self._spec.target
        calls_before = saved.reproducer.failing.calls_before if saved else 0
        calls = 2 if self._is_in_second_call(saved) and not calls_before else calls_before + 1
        is_about_ids = saved is not None and "id reuse" in saved.reproducer.finding.sources
        expected = self._passing_result(saved) if saved and is_about_ids else None
        if target.function is None:
            call, command = None, spec.plain_command()
        else:
            folder = os.path.relpath(target.import_root or spec.folder, self.root)
            findings = [each.reproducer.finding for each in ([saved] if saved else self.saved)]
            is_about_listings = any("listing" in finding.sources for finding in findings)
            call = FunctionCall(target.module, target.function, folder, calls, expected, is_about_listings)
            command = spec.portable_arguments
        is_divergent = saved is None or saved.reproducer.finding.kind == "divergent"
        # What differs between runs in one order is noise, unless that is the very finding.
        is_uncontrolled = saved is not None and saved.reproducer.finding.order == "uncontrolled"
        has_noise = any(each.set_aside for each in self._expected) and not is_uncontrolled
        return PlainRun(
            landmark=portable(target.file, self.root) if target.file else "pyproject.toml",
            folder=portable(spec.folder, self.root),
            timeout=spec.timeout + _IMPORT_SECONDS if is_divergent else spec.timeout,
            must_agree=is_divergent and not calls_before and expected is None,
            call=call,
            command=tuple(command),
            watch=spec.watch,
            ignores_numbers=target.program is not None or has_noise,
        )

    def _is_in_second_call(self, saved: Saved | None) -> bool:
        """For None, whether any of the findings is."""
        return saved.path in self._only_in_second_calls if saved else bool(self._only_in_second_calls)

    @cached_property
    def _only_in_second_calls(self) -> set[Path]:
        """A warm run follows a first call. These reproducers' orders agree unless there was one."""
        warm = [each for each in self.saved if each.reproducer.failing.start == "warm"]
        suspects = [each for each in warm if may_be_patched(each.reproducer.finding)]
        if not suspects or self._spec.target.function is None:
            return set()
        with Runner(self._spec.new_session) as runner:

            def first_call(order: Order) -> str:
                return runner.verdict(runner.run(replace(order, start="cold")))

            return {each.path for each in suspects if len(set(map(first_call, self.orders_of(each)))) == 1}

    def _passing_result(self, saved: Saved) -> str | int | float | None:
        """Where a dead object's id is taken for a new one's, the right result is that of a run which reuses no id."""
        _, passing = self.orders_of(saved)
        with self._spec.new_session() as session:
            value = session.run(passing).outcome.value
        return value if isinstance(value, (str, int, float)) else None

    def regression_test(self, saved: Saved, finding: Finding) -> TestFiles:
        target = self._spec.target
        if finding.swap and (target.file is None or target.function is None):
            raise NoTest(
                "this finding depends on a graph's order, "
                "and a test for that needs a target of the form file.py::function"
            )
        if finding.swap and target.file:
            return graph_test(self, saved, finding, UsersCode(target.file, self._spec.folder, target.function))
        run, calls_before = self.plain_run(saved), saved.reproducer.failing.calls_before
        if run.call is None and calls_before:
            raise NoTest(
                "the bug shows only when the script runs twice in one process; "
                "move its code into a function and check that"
            )
        fails_always = run.call is not None and (calls_before > 0 or run.call.expected is not None)
        return self.plain_test(run, finding, fails_always)
