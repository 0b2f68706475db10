"""A task of the gate is one check, reproducer, suite or campaign. Here is what it is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from enum import IntEnum

from anyorder.cli.config import Check, Config
from anyorder.cli.gate.diff.changes import Changes
from anyorder.cli.gate.trees import Trees
from anyorder.harness.checks.explore import Progress
from anyorder.harness.compare.sameness import are_two_sets_on_a_line, severity_of
from anyorder.harness.findings import Finding, Report, first_of_each
from anyorder.harness.reports.verdict import Remark, TaskResult


@dataclass(frozen=True)
class GateContext:
    """What every task of the gate is given."""

    config: Config
    trees: Trees
    changes: Changes
    seed: int
    jobs: int
    progress: Progress
    takes_all_tests: bool = False


class BaseRelation(IntEnum):
    """How a finding relates to the base. Where two tasks disagree about one id, the lower number is believed."""

    NOT_FIXED = 0  # This branch says that it is fixed, and it is not.
    BREAKS_PROGRAM = 1  # The base gets this very program right. That counts even if an old finding has the same id.
    ON_THE_BASE = 2
    WORSE = 3  # The base has a milder form of it.
    NEW = 4
    BASE_CANNOT_RUN = 5  # Counted as new.
    UNDECIDED = 6  # It is known from a reproducer or from the base, and the other side cannot tell.
    FIXED = 7


@dataclass(frozen=True)
class ComparedFinding:
    """A finding that has been compared with the base."""

    finding: Finding
    relation: BaseRelation
    doubt: str = ""  # Why it cannot be told whether the branch has fixed it.
    is_beside_old_set: bool = False  # The base has a finding for another set on its line.
    may_hide: str = ""  # Why a new cause could be hidden behind it.

    @property
    def is_new(self) -> bool:
        return self.relation not in (BaseRelation.ON_THE_BASE, BaseRelation.UNDECIDED, BaseRelation.FIXED)

    def with_hint(self, hint: str) -> ComparedFinding:
        return replace(self, finding=replace(self.finding, hints=(*self.finding.hints, hint))) if hint else self

    def to_finding(self) -> Finding:
        if self.relation is BaseRelation.FIXED:
            return replace(self.finding, state="fixed")
        return replace(self.finding, state="new" if self.is_new else "known")


def new_beside(finding: Finding, of_the_base: Iterable[Finding]) -> ComparedFinding:
    is_beside_old_set = any(are_two_sets_on_a_line(finding, old) for old in of_the_base)
    return ComparedFinding(finding, BaseRelation.NEW, is_beside_old_set=is_beside_old_set)


def worsened(finding: Finding, before: Finding) -> ComparedFinding:
    milder = (
        "fails in some orders only" if finding.order == "any" else f"has a milder form of this finding ({before.kind})"
    )
    return ComparedFinding(finding, BaseRelation.WORSE).with_hint(f"the base {milder}")


@dataclass(kw_only=True)
class GateTask(TaskResult):
    """One thing to run. `run` fills it in as it goes, so that an interrupted gate keeps what was done."""

    run: Callable[[GateContext, GateTask], None]
    owner: Check | str = ""  # Where the configuration asks for it. A reproducer's errors name its file instead.
    head: Report = field(default_factory=Report)  # For its counts and notes.
    compared: list[ComparedFinding] = field(default_factory=list)
    not_yet_compared: list[Finding] = field(default_factory=list)  # Found at the head.
    remarks: list[Remark] = field(default_factory=list)
    details: dict[str, object] = field(default_factory=dict)  # Further fields of the gate's JSON report.

    def take(self, head: Report) -> None:
        """Take over the report of the head. What it left unjudged counts even beside findings, which may be known."""
        self.head = head
        self.account.add(head.account, self.name)
        if not any((row.kind, row.name) == (self.kind, self.name) for row in head.account):
            self.account.judge(self.kind, self.name)
        if head.inconclusive and not self.account.why_inconclusive():
            self.leave_unjudged(head.inconclusive)


def _rank(each: ComparedFinding) -> tuple[object, ...]:
    """A branch that turns a known difference into a crash has brought the crash, so there the kind counts first."""
    goes_by_kind = BaseRelation.ON_THE_BASE <= each.relation <= BaseRelation.BASE_CANNOT_RUN
    return BaseRelation.ON_THE_BASE if goes_by_kind else each.relation, severity_of(each.finding), each.relation


def one_for_each_id(compared: Iterable[ComparedFinding]) -> list[ComparedFinding]:
    return first_of_each(sorted(compared, key=_rank), lambda each: each.finding.id)
