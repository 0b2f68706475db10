"""The project's pytest suite as a task: the tests that the branch can affect, each finding replayed on the base."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from pathlib import Path

from anyorder.cli.gate.reproducers import compare_with_replay, is_uncovered, replay_on_base
from anyorder.cli.gate.selection import NeedsAllTests, affected_tests
from anyorder.cli.gate.suite_trace import SuiteTrace, trace_suite
from anyorder.cli.gate.tasks import BaseRelation, ComparedFinding, GateContext, GateTask
from anyorder.cli.suites import suite_in
from anyorder.harness.engine.order import Order
from anyorder.harness.engine.search import sampled_orders
from anyorder.harness.findings import Report
from anyorder.harness.guest.tracing.reach import note_all
from anyorder.harness.suites.checking import check_suite
from anyorder.harness.suites.suite import DEFAULT_TIMEOUT, Suite, Test

_TRACED_ORDERS = 8  # For a line that only some orders reach. The reversal and a few shuffles take most branches.


class _TestChooser:
    """Traces the whole suite once. That says which tests to run, and which changed lines they reach."""

    def __init__(self, context: GateContext, takes_all: bool) -> None:
        self._context, self._changes = context, context.changes
        self.why_all = "--all-tests was given" if takes_all else ""
        self.offered: Sequence[Test] = ()
        self.chosen: Sequence[Test] = ()
        self._suite: Suite | None = None
        self._first_trace: SuiteTrace | None = None

    def _trace(self, suite: Suite, tests: Sequence[Test], order: Order) -> SuiteTrace:
        self._context.progress("pytest: tracing the changed lines", 0, 0)
        changes, top = self._changes, self._context.trees.head.top
        files = (str((top / name).resolve()) for name in (*changes.diffs, *changes.prose))
        return trace_suite(suite, tests, order, {file: changes.aim.get(file, ()) for file in files}, top)

    def __call__(self, suite: Suite, tests: Sequence[Test]) -> Sequence[Test]:
        changes, self._suite, self.offered, self.chosen = self._changes, suite, tests, tests
        self.why_all = self.why_all or changes.why_untraceable({Path(test.file).resolve() for test in tests}) or ""
        if not self.why_all and not changes.has_any:
            self.chosen = ()
        elif self._first_trace is None and (changes.aim or not self.why_all):
            self._first_trace = self._trace(suite, tests, Order(start="fresh"))
            try:
                if not self.why_all:
                    self.chosen = affected_tests(tests, self._first_trace, changes, self._context.trees)
            except NeedsAllTests as reason:
                self.why_all = str(reason)
        return self.chosen

    @property
    def is_partial(self) -> bool:
        return len(self.chosen) < len(self.offered)

    @property
    def note(self) -> str:
        how = f"since {self.why_all}" if self.why_all else "those that the diff can affect"
        return f"chose {len(self.chosen):,} of {len(self.offered):,} tests, {how}"

    def note_reached_lines(self, report: Report, tries_other_orders: bool) -> None:
        """A test that got no verdict, such as one that always fails, has not tested the lines that it ran."""
        suite, trace, changes = self._suite, self._first_trace, self._changes
        if suite is None or trace is None:
            return
        judged = {row.name for row in report.account.judged}
        unjudged = {test for test in self.chosen if test.shown(suite.root) not in judged}
        unjudged -= {test for test, record in trace.tests.items() if record.has_passed}
        changes.is_traced = True
        note_all(changes.reached, trace.reached_without(unjudged))
        orders = sampled_orders(Order(start="fresh"), {}, suite.seed) if trace.met_choice and tries_other_orders else ()
        searched = (self._context.config.pytest or {}).get("orders", _TRACED_ORDERS)
        for order in itertools.islice(orders, min(_TRACED_ORDERS, searched - 1)):
            if changes.has_unreached_order:
                note_all(changes.reached, self._trace(suite, self.chosen, order).reached_without(unjudged))


def _check_at_head(context: GateContext, python: str | None, chooser: _TestChooser) -> Report:
    config, table = context.config, context.config.pytest or {}
    suite = suite_in(
        config,
        folder=config.root,
        arguments=table.get("arguments", ()),
        folder_on_path=True,
        seed=context.seed,
        timeout=table.get("timeout", DEFAULT_TIMEOUT),
        python=python,
        env=context.trees.head.env,
    )
    return check_suite(
        suite,
        orders=table.get("orders"),
        out=context.trees.scratch / "suite",
        progress=lambda stage: context.progress(f"pytest: {stage}", 0, 0),
        choose=chooser,
    )


def gate_suite(context: GateContext, task: GateTask) -> None:
    """Reproducers are left in the scratch folder."""
    trees, python, chooser = context.trees, task.python, _TestChooser(context, context.takes_all_tests)
    trees.require_redirect(python)
    report = _check_at_head(context, python, chooser)
    if chooser.chosen and chooser.is_partial and report.inconclusive:  # They may be skipped here, or need the others.
        chooser.why_all = "running only the tests that the diff can affect gave no verdict"
        report = _check_at_head(context, python, chooser)
    report.notes.insert(0, chooser.note)
    if chooser.offered and not (chooser.chosen or report.account.unjudged):
        report.account.judge(task.kind, task.name)  # It has been shown to do just what it does on the base.
    task.take(report)
    task.details["chosen_tests"] = {"chosen": len(chooser.chosen), "offered": len(chooser.offered)}
    task.is_partial, task.not_yet_compared = chooser.is_partial, list(report.findings)
    for finding in report.findings:
        file = Path(finding.reproducer or "")
        compared = compare_with_replay(replay_on_base(file, trees, python), finding, trees)
        if compared.is_new and is_uncovered(file, finding, trees, python):
            compared = ComparedFinding(finding, BaseRelation.ON_THE_BASE)
        task.compared.append(compared)
        task.not_yet_compared.remove(finding)
    context.changes.note_blame(report.findings)
    chooser.note_reached_lines(report, tries_other_orders=not any(each.is_new for each in task.compared))
