"""What a check, reproducer, suite or campaign is given by the gate, and what it tells it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from enum import IntEnum

from anyorder.cli.config import Check, Config
from anyorder.cli.gate.changes import Changes
from anyorder.cli.gate.trees import Trees
from anyorder.harness.checks.explore import Progress
from anyorder.harness.compare.sameness import severity_of
from anyorder.harness.findings import Finding, Report, first_of_each
from anyorder.harness.reports.verdict import Remark, Tested


@dataclass(frozen=True)
class Branch:
    """What every task of the gate is given."""

    config: Config
    trees: Trees
    changes: Changes
    seed: int
    jobs: int
    progress: Progress


class Standing(IntEnum):
    """Where two tests disagree about one id, the lower number is the better evidence."""

    NOT_FIXED = 0  # This branch says that it is fixed, and it is not.
    BROUGHT = 1  # The base gets this very program right. Two causes in one pass may share an id, so no other excuses.
    ON_THE_BASE = 2
    WORSE = 3  # The base has a milder form of it.
    NEW = 4
    UNCOMPARED = 5  # Counted as new, since the base cannot run its test.
    RECORDED = 6  # Known from a file or from the base, and the other side cannot tell.
    FIXED = 7


@dataclass(frozen=True)
class Sighting:
    """A finding, and how it stands against the base."""

    finding: Finding
    standing: Standing

    @property
    def is_new(self) -> bool:
        return self.standing not in (Standing.ON_THE_BASE, Standing.RECORDED, Standing.FIXED)

    def hinted(self, hint: str) -> Sighting:
        return replace(self, finding=replace(self.finding, hints=(*self.finding.hints, hint))) if hint else self

    def stated(self) -> Finding:
        if self.standing is Standing.FIXED:
            return replace(self.finding, state="fixed")
        return replace(self.finding, state="new" if self.is_new else "known")


def worsened(finding: Finding, before: Finding) -> Sighting:
    milder = "fails in some orders only" if finding.order == "any" else f"has it only as {before.kind}"
    return Sighting(finding, Standing.WORSE).hinted(f"the base {milder}")


@dataclass(kw_only=True)
class Task(Tested):
    """One thing to run. `run` fills it in as it goes, so that an interrupted gate keeps what was settled."""

    run: Callable[[Branch, Task], None]
    owner: Check | str = ""  # Where the configuration asks for it. A reproducer's errors name its file instead.
    head: Report = field(default_factory=Report)  # For its counts and notes.
    sightings: list[Sighting] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)
    unsettled: list[Finding] = field(default_factory=list)  # Found at the head, and not yet held against the base.

    def give_up(self, reason: str | None, is_skipped: bool = False) -> None:
        self.untested, self.is_skipped = reason or "", is_skipped


def _weight(sighting: Sighting) -> tuple[object, ...]:
    """A branch that turns a known difference into a crash has brought the crash, so the kind counts first."""
    is_compared = Standing.ON_THE_BASE <= sighting.standing <= Standing.UNCOMPARED
    return Standing.ON_THE_BASE if is_compared else sighting.standing, severity_of(sighting.finding), sighting.standing


def settled(sightings: Iterable[Sighting]) -> list[Sighting]:
    """One for each id."""
    return first_of_each(sorted(sightings, key=_weight), lambda sighting: sighting.finding.id)
