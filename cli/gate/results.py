"""What one check, reproducer or campaign tells the gate."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import IntEnum

from anyorder.harness.findings import WORST_FIRST, Finding, Report
from anyorder.harness.reports.verdict import Remark, Tested


class Standing(IntEnum):
    """Where two tests disagree about one id, the lower number is the better evidence."""

    NOT_FIXED = 0  # This branch says that it is fixed, and it is not.
    ON_THE_BASE = 1
    NEW = 2
    RECORDED = 3  # An open reproducer that could not be held against the base.
    FIXED = 4


@dataclass(frozen=True)
class Sighting:
    finding: Finding
    standing: Standing

    @property
    def is_new(self) -> bool:
        return self.standing in (Standing.NOT_FIXED, Standing.NEW)

    def hinted(self, hint: str) -> Sighting:
        return replace(self, finding=replace(self.finding, hints=(*self.finding.hints, hint)))

    def stated(self) -> Finding:
        if self.standing is Standing.FIXED:
            return replace(self.finding, state="fixed")
        return replace(self.finding, state="new" if self.is_new else "known")


@dataclass
class Result:
    tested: Tested
    head: Report  # For its counts and notes.
    sightings: list[Sighting] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)


def _weight(sighting: Sighting) -> tuple[int, int, int]:
    """A branch that turns a known difference into a crash has brought the crash, so the kind counts first."""
    compared = sighting.standing in (Standing.ON_THE_BASE, Standing.NEW)
    tier = Standing.ON_THE_BASE if compared else sighting.standing
    return tier, WORST_FIRST.index(sighting.finding.kind), sighting.standing


def settled(sightings: Iterable[Sighting]) -> list[Finding]:
    """One finding for each id."""
    best: dict[str, Finding] = {}
    for sighting in sorted(sightings, key=_weight):
        best.setdefault(sighting.finding.id, sighting.stated())
    return list(best.values())
