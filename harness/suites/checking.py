"""A whole suite as one check: from pytest's command line to a report."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from anyorder.harness.blame.graph_order import NO_GRAPHS
from anyorder.harness.checks.checking import Interrupted
from anyorder.harness.engine.process import unenforced_memory_note
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import WORST_FIRST, Finding, Report
from anyorder.harness.paths import portable
from anyorder.harness.reports.diagnostic import plural

from .arguments import Wish, shaping
from .suite import CannotCollect, Collected, Suite, Test
from .survey import Survey, TestVerdict

_NAMED_TESTS = 3  # On the terminal. The JSON report names them all.
_ALWAYS_FAILS = "it fails in every order tried, so its orders were not tested"


def why_untested(verdicts: Collection[TestVerdict], needs_graphs: bool = True) -> str | None:
    """`verdicts` are those of the tests that were not skipped."""
    if not verdicts:
        return "every test was skipped or is an expected failure"
    if any(verdict.finding for verdict in verdicts):
        return None
    if not any(verdict.passed for verdict in verdicts):
        return "no test passed under the engine"
    wanted = {name for verdict in verdicts for name in verdict.packages}
    if missing := sorted(wanted.difference(*(verdict.loaded for verdict in verdicts))):
        return f"no test loaded the package {', '.join(missing)}, so none of its orders were tried"
    return NO_GRAPHS if needs_graphs and all(verdict.lacks_graphs for verdict in verdicts) else None


def _wishes(selected: Mapping[str, Any], suite: Suite, orders: int | None) -> Iterator[tuple[Test, Wish]]:
    for file, name, marker in selected["tests"]:
        try:
            wish = Wish.of(marker, suite.packages, orders)
        except UsageError as error:
            raise UsageError(f"{portable(file, suite.root)}::{name}: @pytest.mark.anyorder: {error}") from None
        if wish.orders:
            yield Test(file, name), wish


def _some(tests: Sequence[str]) -> str:
    rest = len(tests) - _NAMED_TESTS
    return ", ".join(tests[:_NAMED_TESTS]) + f" and {rest:,} more" * (rest > 0)


def _report_of(verdicts: Mapping[Test, TestVerdict], root: Path) -> Report:
    named = {f"{portable(file, root)}::{name}": verdict for (file, name), verdict in verdicts.items()}
    ran = {test: verdict for test, verdict in named.items() if verdict.passed + verdict.failed or verdict.note}
    report = Report(
        variants=sum(verdict.passed + verdict.failed for verdict in ran.values()),
        sites=len({site for verdict in ran.values() for site in verdict.sites}),
        inconclusive=why_untested(ran.values()),
    )
    dependent: dict[str, list[str]] = {}
    noted: dict[str, list[str]] = {}
    for test, verdict in ran.items():
        if verdict.finding:
            dependent.setdefault(verdict.finding, []).append(test)
        elif note := verdict.note or verdict.unseen or _ALWAYS_FAILS * (not verdict.passed):
            noted.setdefault(note, []).append(test)
    for tests in dependent.values():
        findings = (Finding.from_data(ran[test].fields) for test in tests)
        worst = min(findings, key=lambda finding: WORST_FIRST.index(finding.kind))
        report.add([replace(worst, hints=(*worst.hints, f"it fails {plural(len(tests), 'test')}: {_some(tests)}"))])
    report.notes = [f"{_some(tests)}: {note}" for note, tests in noted.items()]
    tested = sum(bool(verdict.passed or verdict.finding) for verdict in ran.values())
    report.details = {"tests": tested, "dependent_tests": dependent, "noted_tests": noted}
    return report


def check_suite(
    suite: Suite,
    *,
    orders: int | None = None,
    out: Path | None = None,
    acceptance: Callable[[Finding], str | None] = lambda _: None,
    progress: Callable[[str], None] = lambda _: None,
    choose: Callable[[Suite, Sequence[Test]], Sequence[Test]] = lambda _, tests: tests,
) -> Report:
    """`suite.arguments` are pytest's whole command line. The report has one finding for each cause.

    Raises `Interrupted` on Ctrl-C.
    """
    progress("collecting")
    try:
        with contextlib.closing(Collected(suite, ())) as collected:
            selected = collected.selection()
    except CannotCollect as error:
        advice = "; --python names an interpreter that has pytest and your packages"
        return Report(inconclusive=str(error) + advice * ("No module named" in str(error)))
    if "refusal" in selected:
        raise UsageError(f"pytest: {selected['refusal']}")
    shaped = replace(suite, arguments=shaping(suite.arguments, selected["places"], suite.root, suite.folder))
    wishes = dict(_wishes(selected, suite, orders))
    chosen = choose(shaped, list(wishes))
    if wishes and not chosen and not selected["errors"]:
        return Report()
    survey = Survey(shaped, out, acceptance, progress)
    try:
        verdicts = survey.of({test: wishes[test] for test in chosen})
    except KeyboardInterrupt:
        so_far = _report_of(survey.verdicts, suite.root)
        raise Interrupted(replace(so_far, inconclusive="the run was interrupted")) from None
    report = _report_of(verdicts, suite.root)
    report.notes += filter(None, [unenforced_memory_note()])
    broken = [f"{portable(file, suite.root)} cannot be collected: {why}" for file, why in selected["errors"].items()]
    if broken or not verdicts:
        report.inconclusive, *others = broken or ["pytest selected no test"]
        report.notes += others
    return report
