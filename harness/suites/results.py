"""What a search of a suite has shown: a verdict on each test, and each way in which a test depends on an order."""

from __future__ import annotations

import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

from anyorder.harness.account import NOT_REACHED, Account
from anyorder.harness.blame.graph_order import NO_GRAPHS
from anyorder.harness.blame.wording import told_apart
from anyorder.harness.engine.facts import ChildFacts, SiteUse
from anyorder.harness.engine.order import Order, Rule
from anyorder.harness.findings import Finding, first_of_each

from .suite import Suite, Test

SKIPPED = "it was skipped, or is an expected failure"
ALWAYS_FAILS = "it fails in every order tried, so nothing could be compared; make it pass first"
ABSENT = "pytest did not find it again in a later run; give it a test id that is the same in every run"
BASE_ORDER_ONLY = "it ran in one order only, so nothing was compared; raise the number of orders"
NOT_YET_BLAMED = "it passes in one order and fails in another, but the run ended before the cause was found"
FLAKY = (
    "it passes and fails in one and the same order, so it is flaky for some other reason; look for clocks or threads"
)
UNEXPLAINED = (
    "it passed in one order and failed in another, but no line was found to cause that; try it alone, with more orders"
)

TOO_MANY = (
    "it passes in one order and fails in another, but it was not blamed, since too many tests do so; "
    "fix the reported ones and run again"
)

History = Literal["fails after", "fails without"]
Varied = Literal["choices", "history"]  # The orders that the engine decides, or the order of the tests.


@dataclass
class TestVerdict:
    """What the orders showed of one test. It is plain data, since xdist sends it from one process to another."""

    packages: list[str]
    is_marked: bool = False
    node_id: str = ""  # The argument that names it, if one does.
    lacks_graphs: bool = False  # Graphs are to be varied, and it has handed none over.
    loaded: list[str] = field(default_factory=list)  # Those of `packages` that its session imported.
    passed: int = 0  # Orders, as are the next two.
    failed: int = 0
    skipped: int = 0
    sites: list[int] = field(default_factory=list)  # Checksums, to count them by.
    has_other_orders: bool = True  # False where no choice was met, so that one run is all there is.
    obstacle: str = NOT_REACHED  # What kept orders from being tried, or from showing.
    unexplained: dict[Varied, str] = field(default_factory=dict)  # Why a flip between orders got no cause.
    hidden_python: str = ""  # Why a Python program that it starts was not varied.
    hidden_programs: dict[str, str] = field(default_factory=dict)  # Others that may have started one unseen, and why.
    has_cause: bool = False  # A finding names it, be that accepted or not.

    def count(self, outcome: str, sites: Mapping[str, SiteUse]) -> None:
        self.passed += outcome == "passed"
        self.failed += outcome == "failed"
        self.skipped += outcome == "skipped"
        if sites:
            self.lacks_graphs &= not any(use.is_graph for use in sites.values())
            self.sites = sorted({*self.sites, *(zlib.crc32(site.encode(errors="replace")) for site in sites)})

    def add_counts(self, later: TestVerdict) -> None:
        """Takes in a second search of the same test."""
        self.passed += later.passed
        self.failed += later.failed
        self.sites = sorted({*self.sites, *later.sites})
        self.unexplained |= later.unexplained

    def finish(self, loaded: Collection[str], children: ChildFacts, graph_failure: str) -> None:
        """All its orders have run. The last two arguments are what its first run reported."""
        self.loaded, self.obstacle = sorted(loaded), graph_failure
        for program, why, is_python in children.unfollowed:
            if is_python:
                self.hidden_python = f"it started {program}, whose orders could not be varied: {why}"
            else:
                self.hidden_programs[program] = (
                    f"a test started this program, and anyorder could not look inside it: {why}"
                )

    @property
    def variants(self) -> int:
        return self.passed + self.failed

    @property
    def why_unjudged(self) -> str | None:
        if self.unexplained:
            return next(iter(self.unexplained.values()))
        if self.hidden_python:
            return self.hidden_python
        if self.has_cause:
            return None
        if self.obstacle:
            return self.obstacle
        if not self.passed and self.failed:
            return ALWAYS_FAILS
        if not self.passed:
            return SKIPPED if self.skipped else ABSENT
        return BASE_ORDER_ONLY if self.variants < 2 and self.has_other_orders else None


@dataclass(frozen=True)
class TestDependence:
    """One test passes in one order and fails in another, for one cause."""

    suite: Suite
    tests: tuple[Test, ...]  # It ends in that test. The others must run before it.
    finding: Finding  # As this test shows the cause.
    failure: str  # What the test raises.
    failing: Order
    passing: Order
    pins: Mapping[str, Rule] = field(default_factory=dict)  # For the cause's sites: the rules under which it passes.
    leaks_at: tuple[str, ...] = ()  # The sites at which their order gets into the outcome.
    met: Collection[str] = ()  # All the sites that the test meets.
    example: tuple[str, ...] = ()  # Hypothesis's version, and its code for the example that fails.
    history: History | None = None  # Set if the cause is the other tests.

    @property
    def test(self) -> Test:
        return self.tests[-1]


@dataclass
class SuiteResult:
    """It is filled as the search goes, so it may be reported at any moment."""

    verdicts: dict[Test, TestVerdict] = field(default_factory=dict)
    dependences: list[TestDependence] = field(default_factory=list)
    versions: Mapping[str, str] = field(default_factory=dict)
    _added: set[tuple[Test, str, str]] = field(default_factory=set)

    def add(self, dependence: TestDependence) -> None:
        """A test that shows one cause in two ways is kept with the first."""
        self.verdicts[dependence.test].has_cause = True
        name = dependence.test, dependence.finding.id, dependence.finding.operand
        if name not in self._added:
            self._added.add(name)
            self.dependences.append(dependence)

    def merge(self, other: SuiteResult) -> None:
        self.verdicts |= other.verdicts
        self.dependences += other.dependences
        self.versions = {**self.versions, **other.versions}

    def by_cause(self) -> dict[str, list[TestDependence]]:
        """By the finding's id. The first of each list is the test on which the cause was blamed."""
        grouped: dict[str, list[TestDependence]] = {}
        for each in first_of_each(told_apart(self.dependences), lambda each: (each.test, each.finding.id)):
            grouped.setdefault(each.finding.id, []).append(each)
        return grouped


def account_of(verdicts: Mapping[str, TestVerdict], needs_graphs: bool = True) -> Account:
    """A row for each test, by name, and one for each package or kind of graph that the tests were to reach."""
    account = Account()
    judged_node_ids = {verdict.node_id for verdict in verdicts.values() if verdict.why_unjudged is None}
    for name, verdict in verdicts.items():
        why = verdict.why_unjudged
        # One argument may name a class or many parameters, of which some are skipped as a matter of course.
        is_named = verdict.node_id and not (why == SKIPPED and verdict.node_id in judged_node_ids)
        is_required = verdict.unexplained or verdict.hidden_python or is_named or (verdict.is_marked and why != SKIPPED)
        account.ask("test", name, "required" if is_required else "most")
        if why is None:
            account.judge("test", name)
        else:
            account.leave_unjudged("test", name, why)
        for program, reason in verdict.hidden_programs.items():
            account.ask("program", program, "optional")
            account.leave_unjudged("program", program, reason)
    finished = (verdict for verdict in verdicts.values() if verdict.obstacle != NOT_REACHED)
    ran = [verdict for verdict in finished if verdict.passed or verdict.has_cause]
    wanted = {package for verdict in ran for package in verdict.packages}
    for package in sorted(wanted.difference(*(verdict.loaded for verdict in ran))):
        why = f"no test loaded the package {package}, so none of its orders were tried; check the name"
        account.leave_unjudged("package", package, why)
    if needs_graphs and ran and all(verdict.lacks_graphs for verdict in ran):
        account.leave_unjudged("source", "graphs", NO_GRAPHS)
    return account
