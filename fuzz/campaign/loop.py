"""Gives tasks out and takes their outcomes in, with no barrier at which a worker would stand idle."""

from __future__ import annotations

import math
import os
import time
from dataclasses import replace
from typing import Any

from anyorder.fuzz.campaign.folder import Folder
from anyorder.fuzz.campaign.planner import Planner
from anyorder.fuzz.campaign.pool import Lost, Pool
from anyorder.fuzz.campaign.settings import Settings
from anyorder.fuzz.campaign.state import Pending, State
from anyorder.fuzz.campaign.tasks import Searched, Triage
from anyorder.fuzz.triage import Triaged
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Finding

REDUCTION_SECONDS = 60.0
OVERTIME_SECONDS = 120.0
"""After `--time`, for all reductions together."""
_LATE_SEARCH_SECONDS = 20.0
_SAVE_SECONDS = 3.0
_POLL_SECONDS = 0.2
_MAX_LOSSES = 3
_LEAST_LAG, _MOST_LAG = 6, 512


class Observer:
    """Is told how a campaign goes. This one does nothing with it."""

    def progress(self, state: State) -> None:
        """Called a few times a second."""

    def found(self, finding: Finding, is_new: bool) -> None:
        """Called once a finding is safe on disk, and again if a better form replaces it."""

    def wants_stop(self) -> bool:
        return False


class Loop:
    """With a fixed number of programs, outcomes are taken in the order of their tickets, and each task is planned
    when a fixed number of earlier ones is still out. Otherwise they are taken as they come."""

    def __init__(
        self, state: State, settings: Settings, planner: Planner, pool: Pool, folder: Folder, observer: Observer
    ) -> None:
        self._state, self._settings, self._planner = state, settings, planner
        self._pool, self._folder, self._observer = pool, folder, observer
        self._is_ordered = state.program_limit is not None
        self._ticked = self._saved = time.monotonic()
        self._out: set[int] = set()
        self._arrived: dict[int, Any] = {}

    def run(self) -> None:
        for ticket in self._state.pending:
            self._submit(ticket)
        while not self._has_enough() and not self._observer.wants_stop():
            self._give_out()
            if not self._out:
                break
            self._take_in()
            self._tick()
        self._folder.save_state(self._state)

    @property
    def _seconds_left(self) -> float:
        return math.inf if self._state.seconds_left is None else self._state.seconds_left

    def _has_enough(self) -> bool:
        limit = self._settings.max_findings
        return limit is not None and len(self._state.findings) >= limit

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
        witness = self._planner.next_suspect(is_closing=False)
        if witness is None and self._seconds_left > 0 and (search := self._planner.next_search()):
            return Pending(search=search)
        if witness is None and not any(self._state.pending[ticket].search for ticket in self._out):
            witness = self._planner.next_suspect(is_closing=True)
        return Pending(triage=Triage(witness, REDUCTION_SECONDS)) if witness else None

    def _submit(self, ticket: int) -> None:
        task = self._state.pending[ticket].task
        if isinstance(task, Triage):
            task = replace(task, seconds=min(task.seconds, self._seconds_left + OVERTIME_SECONDS))
        elif not self._is_ordered:
            task = replace(task, seconds=self._state.seconds_left)
        self._out.add(ticket)
        self._pool.submit(ticket, task)

    def _take_in(self) -> None:
        if self._ready() is None:
            for ticket, outcome in self._pool.wait(_POLL_SECONDS).items():
                self._arrive(ticket, outcome)
        if (ready := self._ready()) is None:
            return
        self._out.remove(ready)
        outcome, task = self._arrived.pop(ready), self._state.pending.pop(ready).task
        if isinstance(task, Triage):
            self._take_triage(task, outcome)
        else:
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

    def _recover(self, ticket: int, lost: Lost) -> Searched | Triaged | None:
        """A lost task runs again as it was, then without what seems to kill its worker. None means to go on trying."""
        pending = self._state.pending[ticket]
        pending.losses += 1
        self._state.tally.counters["tasks run again"] += 1
        if pending.losses == 1:
            pending.search = pending.search and replace(pending.search, one_by_one=True)
            return None
        is_hopeless = pending.losses >= _MAX_LOSSES
        if pending.triage is not None:
            pending.triage = replace(pending.triage, seconds=0)
            return Triaged(note=f"a failure was given up: {lost.reason}", is_lost=True) if is_hopeless else None
        assert pending.search is not None
        rest = tuple(recipe for recipe in pending.search.recipes if recipe.number != lost.number)
        self._state.tally.skip(f"a program was left out after two tries: {lost.reason}")
        if not rest or (is_hopeless and rest == pending.search.recipes):
            return Searched()
        pending.search = replace(pending.search, recipes=rest)
        return None

    def _take_triage(self, task: Triage, triaged: Triaged) -> None:
        state, found = self._state, triaged.found
        if not self._planner.take_triage(task.witness, triaged) or found is None:
            return
        earlier = state.findings.get(found.finding.id)
        name = (earlier and earlier.finding.reproducer) or self._folder.name_for(found.finding, triaged.reproducer)
        self._folder.save_finding(name, triaged.reproducer, triaged.files)
        when = (earlier.seconds, earlier.programs) if earlier else (state.seconds, state.tally.programs)
        finding = replace(found.finding, reproducer=name)
        state.findings[finding.id] = replace(found, finding=finding, seconds=when[0], programs=when[1])
        self._folder.save_state(state)
        self._observer.found(replace(finding, reproducer=os.path.join(self._folder.path, name)), earlier is None)

    def _tick(self) -> None:
        state, now = self._state, time.monotonic()
        state.seconds += now - self._ticked
        if state.seconds_left is not None:
            state.seconds_left -= now - self._ticked
        self._ticked = now
        if self._seconds_left < (0 if self._is_ordered else -_LATE_SEARCH_SECONDS):
            # They stay pending, so a resumed campaign runs them.
            late = {ticket for ticket in self._out - self._arrived.keys() if state.pending[ticket].search}
            self._pool.abandon(late)
            self._out -= late
        if now - self._saved > _SAVE_SECONDS:
            self._folder.save_state(state)
            self._saved = time.monotonic()
        self._observer.progress(state)
