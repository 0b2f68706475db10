"""Gives tasks out and takes their outcomes in, with no barrier at which a worker would stand idle."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from anyorder.fuzz.campaign.planner import Planner
from anyorder.fuzz.campaign.state import CampaignState, Pending
from anyorder.fuzz.campaign.storage.folder import Folder
from anyorder.fuzz.campaign.tallies import ProgramTally
from anyorder.fuzz.campaign.tasks import Recipe, SearchResult, Triage
from anyorder.fuzz.campaign.workers.pool import Lost, Pool
from anyorder.fuzz.model import Evidence, Subject, TargetSpec
from anyorder.fuzz.stored import to_reproducer
from anyorder.fuzz.triage import TriageResult
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Finding

OVERTIME_SECONDS = 120.0
"""After `--time`, for all reductions together."""
_LATE_SEARCH_SECONDS = 20.0
"""For the case that is running when the time is up."""
_SAVE_SECONDS = 3.0
_POLL_SECONDS = 0.2
_MAX_LOSSES = 3
_LEAST_LAG, _MOST_LAG = 6, 512
"""Tasks out at once where outcomes are taken in order: enough for a laptop at first, and for a cluster later."""


class Observer:
    """Is told how a campaign goes. This one does nothing with it."""

    def progress(self, state: CampaignState) -> None:
        """Called a few times a second."""

    def found(self, finding: Finding, is_new: bool) -> None:
        """Called once a finding is safe on disk, and again when a reduced or a better form replaces it."""

    def failed(self, failure: Evidence) -> None:
        """Called for every failing case, before it is confirmed or taken for a cause that is already known."""

    def wants_stop(self) -> bool:
        return False


class Loop:
    """With a fixed number of programs, outcomes are taken in the order of their tickets, and each task is planned
    when a fixed number of earlier ones is still out. Otherwise they are taken as they come."""

    def __init__(
        self, state: CampaignState, planner: Planner, pool: Pool, folder: Folder, observer: Observer, spec: TargetSpec
    ) -> None:
        self._spec = spec
        self._state, self._planner, self._backlog = state, planner, planner.backlog
        self._pool, self._folder, self._observer = pool, folder, observer
        self._is_ordered = state.program_limit is not None
        self._ticked = self._saved = time.monotonic()
        self._out: dict[int, float] = {}
        """When each task was given out."""
        self._arrived: dict[int, Any] = {}

    def run(self) -> None:
        for ticket in self._state.pending:
            self._submit(ticket)
        while not (self._backlog.is_full and not self._backlog.unreduced) and not self._observer.wants_stop():
            self._give_out()
            if not self._out:
                break
            self._take_in()
            self._tick()
        self._folder.save_state(self._state)

    @property
    def _seconds_left(self) -> float:
        return math.inf if self._state.seconds_left is None else self._state.seconds_left

    def _room(self) -> int:
        # Feedback matters most early on, and many cores later, so the lag grows with the work done.
        lag = min(_LEAST_LAG + self._state.searches // 4, _MOST_LAG)
        return (lag if self._is_ordered else self._pool.slots) - len(self._out)

    def _give_out(self) -> None:
        state = self._state
        while self._room() > 0 and (pending := self._next()) is not None:
            state.tickets += 1
            state.pending[state.tickets] = pending
            self._submit(state.tickets)

    def _next(self) -> Pending | None:
        triage = self._backlog.next_triage(is_closing=False, may_reduce=self._may_reduce())
        plan = self._planner.next_search if self._seconds_left > 0 else self._planner.overdue_search
        if triage is None and (search := plan()):
            return Pending(search=search)
        if triage is None and not any(self._state.pending[ticket].search for ticket in self._out):
            triage = self._backlog.next_triage(is_closing=True, may_reduce=self._seconds_left > -OVERTIME_SECONDS)
        return Pending(triage=triage) if triage else None

    def _may_reduce(self) -> bool:
        """While the clock runs, reductions get half of the workers and half of the time."""
        state = self._state
        if self._is_ordered or self._backlog.is_full or self._seconds_left <= 0:
            return self._seconds_left > -OVERTIME_SECONDS
        running = sum(each.triage is not None and each.triage.seconds is not None for each in state.pending.values())
        # Findings are on disk already, so reducing them can wait until every corpus program has had a turn.
        is_begun = all(program.visits or program.is_unusable for program in state.corpus.values())
        return is_begun and 2 * running < self._pool.slots and state.reducing_seconds <= state.tally.seconds

    def _submit(self, ticket: int) -> None:
        task = self._state.pending[ticket].task
        if isinstance(task, Triage):
            # Half of its share of the time that is left, since blame comes on top.
            share = (self._seconds_left + OVERTIME_SECONDS) / max(2 * self._backlog.unreduced / self._pool.slots, 1)
            task = task if task.seconds is None else replace(task, seconds=min(task.seconds, share))
        elif not self._is_ordered and not self._planner.is_awaited(task):
            task = replace(task, seconds=self._state.seconds_left)
        self._out[ticket] = time.monotonic()
        self._pool.submit(ticket, task)

    def _take_in(self) -> None:
        if self._ready() is None:
            for ticket, outcome in self._pool.wait(_POLL_SECONDS).items():
                self._arrive(ticket, outcome)
        if (ready := self._ready()) is None:
            return
        began = self._out.pop(ready)
        outcome, task = self._arrived.pop(ready), self._state.pending.pop(ready).task
        if isinstance(task, Triage):
            if task.seconds is not None:
                self._state.reducing_seconds += time.monotonic() - began
            if found := self._backlog.take(task, outcome):
                self._save(found, outcome.files)
        else:
            for failure in outcome.failures:
                self._observer.failed(failure)
            self._planner.take_search(outcome)

    def _ready(self) -> int | None:
        first = min(self._arrived, default=None)
        return first if not self._is_ordered or first == min(self._out) else None

    def _arrive(self, ticket: int, outcome: Any) -> None:
        if isinstance(outcome, UsageError):
            raise outcome
        if isinstance(outcome, Lost) and (outcome := self._recover(ticket, outcome)) is None:
            self._submit(ticket)
        else:
            self._arrived[ticket] = outcome

    def _recover(self, ticket: int, lost: Lost) -> SearchResult | TriageResult | None:
        """A lost task runs again as it was, then without what seems to kill its worker. None means to go on trying."""
        pending = self._state.pending[ticket]
        pending.losses += 1
        self._state.tally.counters["tasks run again"] += 1
        if pending.losses == 1:
            pending.search = pending.search and replace(pending.search, one_by_one=True)
            return None
        is_hopeless = pending.losses >= _MAX_LOSSES
        if pending.triage is not None:
            pending.triage = replace(pending.triage, seconds=pending.triage.seconds and 0)
            return (
                TriageResult(
                    note=f"a failure could not be confirmed or reduced, after several tries: {lost.reason}",
                    is_lost=True,
                )
                if is_hopeless
                else None
            )
        assert pending.search is not None
        recipes = pending.search.recipes
        guilty = [recipe for recipe in recipes if recipe.number == lost.number]
        left_out = guilty or (recipes if is_hopeless else ())
        self._leave_out(left_out, f"it was left out after two tries: {lost.reason}")
        pending.search = replace(pending.search, recipes=tuple(each for each in recipes if each not in left_out))
        return None if pending.search.recipes else SearchResult()

    def _leave_out(self, recipes: Iterable[Recipe], reason: str) -> None:
        for recipe in recipes:
            result = SearchResult()
            result.tally.skip(f"a program could not be used: {reason}")
            if recipe.entry is None:
                result.tally.unusable[reason] += 1
            else:
                result.programs[recipe.entry] = ProgramTally(visits=1, why_unusable=reason)
            self._planner.take_counts(result)

    def _save(self, found: Evidence, files: Mapping[str, str | bytes]) -> None:
        state, earlier = self._state, found.reported.reproducer
        reproducer = to_reproducer(self._spec, found, state.description.versions)
        try:
            name = self._folder.save_finding(reproducer, files, earlier)
            finding = replace(found.reported, reproducer=name)
            # The file has the program, and the state is written every few seconds.
            stub = Subject("", options={"near_miss": True} if found.case.subject.is_near_miss else {})
            state.findings[finding.id] = replace(found, finding=finding, case=replace(found.case, subject=stub))
            self._folder.save_state(state)
        except UsageError:  # The folder cannot be written. That ends the campaign, but the finding is still shown.
            self._observer.found(replace(found.reported, reproducer=None), True)
            raise
        self._observer.found(replace(finding, reproducer=os.path.join(self._folder.path, name)), earlier is None)

    def _tick(self) -> None:
        state, now = self._state, time.monotonic()
        state.seconds += now - self._ticked
        if state.seconds_left is not None:
            # Findings are reduced in the overtime, which must not pass while a large program is awaited.
            is_waiting = any(each.search and self._planner.is_awaited(each.search) for each in state.pending.values())
            state.seconds_left = max(state.seconds_left - (now - self._ticked), 0 if is_waiting else -math.inf)
        self._ticked = now
        if self._seconds_left < (0 if self._is_ordered else -_LATE_SEARCH_SECONDS):
            # They stay pending, so a resumed campaign runs them.
            late = {ticket for ticket in self._out.keys() - self._arrived.keys() if state.pending[ticket].search}
            self._pool.abandon(late)
            self._out = {ticket: began for ticket, began in self._out.items() if ticket not in late}
        if now - self._saved > _SAVE_SECONDS:
            self._folder.save_state(state)
            self._saved = time.monotonic()
        self._observer.progress(state)
