"""What a finding says when it comes from a test."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from anyorder.harness.blame.evidence import MAX_PLACES
from anyorder.harness.engine.outcome import Outcome, Run
from anyorder.harness.findings import WORST_FIRST, Finding
from anyorder.harness.paths import portable
from anyorder.harness.reports.diagnostic import first_few, may_be_patched, plural, printable

from .results import TestDependence

_KEPT_MESSAGE = 2000
_HYPOTHESIS_ADVICE = re.compile(r"\s*You can reproduce this .*@reproduce_failure\(.*")


def failure_of(outcome: Outcome, root: Path) -> str:
    message = _HYPOTHESIS_ADVICE.sub("", outcome.message)
    return f"{outcome.error}: {message}".replace(f"{root}/", "")[:_KEPT_MESSAGE]


def first_line_only(run: Run) -> Run:
    """The rest of pytest's explanation is too long for a summary."""
    return replace(run, outcome=replace(run.outcome, message=run.outcome.message.strip().partition("\n")[0]))


def as_test_finding(finding: Finding, only_order_differs: bool) -> Finding:
    """A test has no result to compare. If its assertion compares the same values in two orders, none is wrong."""
    finding = replace(finding, difference="")
    if not only_order_differs or finding.kind != "wrong":
        return finding
    divergent = replace(finding, kind="divergent")
    cure = "`anyorder fix` proposes a patch" if may_be_patched(divergent) else "use a fixed order at the blamed line"
    hints = (
        "if that order does not matter, the test is too strict: compare sorted(...) of both sides, or use "
        "assertCountEqual; for text, compare the sorted lines",
        f"if the order should never change, {cure}; if it has a meaning, as that of operands does, the result is wrong",
        "to accept it, give this finding's id and a reason under [[tool.anyorder.accept]] in pyproject.toml",
    )
    summary = f"{finding.summary}; the two sides hold the same values in another order"
    return replace(divergent, summary=summary, hints=(*finding.hints, *hints))


def with_origin_of(blamed: Finding, finding: Finding) -> Finding:
    """A cause that is only recognised in a further test takes from its blame what that alone finds out."""
    lead = [place for place in finding.blame if place.role == "iterated"]
    origins = [place for place in blamed.blame if place.role == "created" and place not in finding.blame]
    places = [*finding.blame[: len(lead)], *origins, *finding.blame[len(lead) :]]
    return replace(finding, order=blamed.order, blame=tuple(places[:MAX_PLACES]))


def worst_first(dependences: Sequence[TestDependence]) -> list[TestDependence]:
    """The tests of one cause. The first speaks for the finding."""
    return sorted(dependences, key=lambda each: WORST_FIRST.index(each.finding.kind))


def finding_of(dependences: Sequence[TestDependence]) -> Finding:
    """One finding for all the tests of one cause."""
    first = worst_first(dependences)[0]
    names = sorted(each.test.shown(first.suite.root) for each in dependences)
    return replace(
        first.finding, hints=(*first.finding.hints, f"it fails {plural(len(names), 'test')}: {first_few(names)}")
    )


def headline_of(dependence: TestDependence) -> str:
    """It follows the test's name."""
    root = dependence.suite.root
    if dependence.history:
        return printable(f"{dependence.history} {first_few(test.shown(root) for test in dependence.tests[:-1])}")
    lines = [place for place in dependence.finding.blame if place.role == "iterated"]
    if not lines:
        is_seed = dependence.failing.hash_seed != dependence.passing.hash_seed
        return "depends on the hash seed" if is_seed else "depends on an order"
    return printable(f"depends on the order taken at {portable(lines[0].file, root)}:{lines[0].line}")
