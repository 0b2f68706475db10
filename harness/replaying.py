"""The course and the verdict of every replay, whichever command saved the reproducer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from .account import Account
from .compare.difference import describe
from .compare.moved_code import likely_successors
from .compare.sameness import is_same_cause
from .engine.order import Order
from .engine.outcome import Outcome
from .findings import Finding, Report
from .paths import project_root
from .reports.diagnostic import plural
from .stored.reproducer import Reproducer

Met = Iterable[tuple[Finding, bool]]
"""Findings as they are met, each with whether it behaves just as the recorded failure did."""

_ROW = "reproducer"


class Replay(ABC):
    """Runs the recorded orders, and searches again if they no longer fail, since the code may only be reshaped.

    A subclass says how to run a script, a test or a pass. What counts as fixed is decided here.
    """

    keeps_id: ClassVar[bool] = True
    """Whether a cause that is found again takes the id in the file."""

    def __init__(self, reproducer: Reproducer) -> None:
        self.reproducer = reproducer
        self.orders = [order for order in (reproducer.failing, reproducer.passing) if order is not None]
        self.known_apart: tuple[str, ...] = ()
        """The ids of the other causes that the search which saved it found."""
        self._others: dict[object, Finding] = {}

    @abstractmethod
    def run_recorded(self) -> Met: ...

    @abstractmethod
    def search(self) -> Met: ...

    @abstractmethod
    def effort(self) -> Report:
        """The counts of what has been run."""

    @abstractmethod
    def why_untested(self) -> str | None:
        """Why a search that did not find the cause is no proof of a fix."""

    def steady_failure(self) -> Outcome | None:
        """The failure that every order of the search had, if that is no finding of its own."""
        return None

    def is_same_kind(self, finding: Finding) -> bool:
        """Whether a finding is near enough in kind to be the recorded one."""
        return finding.kind == self.reproducer.finding.kind

    def why_stale(self) -> str:
        return "no longer fails"

    def carried_orders(self, present: Iterable[str]) -> list[Order]:
        return [each for order in self.orders for each in likely_successors(order, list(present))]

    def verdict(self, path: Path) -> Report:
        """The report holds one finding if the recorded cause still fails. Its account has one row, for `path`."""
        if missing := ", ".join(self.reproducer.missing_variables):
            return cannot_replay(
                path, f"it needs environment variables whose values were not saved; set {missing} to replay it"
            )
        old, as_recorded = self.reproducer.finding, self._same_cause(self.run_recorded())
        found = as_recorded or self._same_cause(self.search()) or self.in_every_order()
        others = tuple(self._others.values())
        report = replace(self.effort(), findings=[], notes=[], account=Account(), others=others)
        if not found and (why := self.why_untested()):
            report.account.leave_unjudged(_ROW, str(path), why)
        else:
            report.account.judge(_ROW, str(path))
            if not as_recorded:
                outcome = "found the same cause" if found else "did not find that cause"
                searched = f"the search was run again, in {plural(report.variants, 'variant')}, and {outcome}"
                recorded = "run" if old.order == "any" else "order"
                report.notes.append(f"the recorded {recorded} {self.why_stale()}; {searched}")
        report.notes += map(note_on_other, others)
        if found:
            found = replace(found, id=old.id, aliases=old.aliases) if self.keeps_id else found
            report.add([replace(found, reproducer=str(path))])
        return report

    def _same_cause(self, met: Met) -> Finding | None:
        old = self.reproducer.finding
        for finding, behaves_alike in met:
            is_other = finding.id in self.known_apart or not (behaves_alike or self.is_same_kind(finding))
            if not is_other and is_same_cause(old, finding, behaves_alike):
                return finding
            self._others.setdefault(finding.id or (finding.kind, finding.pass_name, finding.blame), finding)
        return None

    def in_every_order(self) -> Finding | None:
        """Sorting the set into the bad order is no fix."""
        old, failure = self.reproducer.finding, self.steady_failure()
        if failure is None or (failure.kind, failure.error) != (old.kind, old.error):
            return None
        summary = f"{describe(failure)}, now in every order"
        return replace(old, order="any", summary=summary, passing_order="", difference="", differing=(), swap=None)


def cannot_replay(path: Path, why: str) -> Report:
    """The report on a reproducer that could not be run."""
    report = Report()
    report.account.leave_unjudged(_ROW, str(path), why)
    return report


def note_on_other(other: Finding) -> str:
    """The note for one of `Report.others`."""
    name = f"{other.kind} [{other.id}]" if other.id else other.kind
    where = "".join(f" in {place.function}, line {place.line}" for place in other.blame[:1])
    return f"another finding: {name}, {other.summary}{where}"


def root_with(file: str, path: Path) -> Path | None:
    """Where a reproducer's paths start: here first, so that a checkout replays its own code; then near `path`."""
    roots = [project_root(), Path.cwd().resolve(), project_root(path.parent), *path.resolve().parents[:2]]
    return next((root for root in roots if (root / file).is_file()), None)
