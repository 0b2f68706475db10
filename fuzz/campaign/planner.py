"""Decides what to search next from the state alone. It reads no clock."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import repeat
from random import Random

from anyorder.fuzz.backend import Effort
from anyorder.fuzz.campaign.aim import TURN_SECONDS, Aiming
from anyorder.fuzz.campaign.backlog import Backlog
from anyorder.fuzz.campaign.corpus import NEAR_MISSES_PER_TURN, CorpusSchedule
from anyorder.fuzz.campaign.model_rows import FEW_PASSES
from anyorder.fuzz.campaign.settings import Settings
from anyorder.fuzz.campaign.state import CampaignState
from anyorder.fuzz.campaign.tasks import Corpus, Recipe, Search, SearchResult
from anyorder.fuzz.model import Subject

_BATCH_SECONDS = 6.0
"""A timed batch comes back by then, so that what it found is soon on disk. A fast target's takes half of it."""
_FIRST_BATCH = 8
"""The first batches are small, since nothing is known yet of where the time is best spent."""
_FIRST_COVERED, _COVERED_SHARE = 2, 0.2
"""Of the searches. Tracing branches is slow, and serves the report alone."""
_CHASING_PROGRAMS = 1.5
"""For each program of a full batch. They meet one pass only, so they come on top of it."""
_APPLIED_SHARE, _PRIOR_TRIES = 0.15, 10
"""A pass is thinned out until it applies in this share of the programs; its first few tries say little."""
_FAVOUR = 8.0
"""As much as all the other built-in passes together."""
_LEAST_WEIGHT = 0.15
"""A pass with a known fault may have a second one."""
_FUTILE_DROPS, _FUTILE_SHARE = 50, 0.9
"""With so many generated programs that cannot be run, the user has a target to mend, and need not wait to hear it."""


class Planner:
    """Shares the search out among passes and programs, and takes in what it found."""

    def __init__(self, state: CampaignState, settings: Settings, corpus: Corpus, effort: Effort) -> None:
        self._state, self._settings, self._batch = state, settings, effort.batch
        self.backlog = Backlog(state, settings)
        self._schedule = CorpusSchedule(state, corpus, effort, settings.feedback) if corpus.subjects else None
        self.aiming = Aiming(settings, state.description.passes)
        self._renumber(corpus.subjects)

    def _renumber(self, corpus: Sequence[Subject]) -> None:
        """Files may have come and gone since the tasks of a resumed campaign were planned."""
        entries = {subject.origin: entry for entry, subject in enumerate(corpus)}
        for ticket, pending in list(self._state.pending.items()):
            if pending.search and corpus:
                origins = ((each, each.subject.origin) for each in pending.search.recipes if each.subject)
                recipes = tuple(replace(each, entry=entries[name]) for each, name in origins if name in entries)
                pending.search = replace(pending.search, recipes=recipes)
                if not recipes:
                    del self._state.pending[ticket]

    def next_search(self) -> Search | None:
        state, schedule = self._state, self._schedule
        shard, shards = state.identity.shard
        is_timed = state.program_limit is None
        size = NEAR_MISSES_PER_TURN if schedule and is_timed else min(self._batch, _FIRST_BATCH + state.planned // 2)
        # The form of a failure that depends on order takes a program with several matches, which few have.
        chased = [name for name in self.backlog.chased() if name in state.description.passes and not schedule]
        extra = int(self._batch * _CHASING_PROGRAMS) if chased else 0
        numbers = [(state.planned + step) * shards + shard for step in range(size + extra)]
        numbers = [number for number in numbers if state.program_limit is None or number < state.program_limit]
        is_futile = state.tally.dropped > max(_FUTILE_DROPS, _FUTILE_SHARE * state.tally.programs)
        if not numbers or not state.description.passes or (schedule and not schedule.usable) or is_futile:
            return None
        state.planned += len(numbers)
        rng = Random(f"{state.identity.seed} {numbers[0]}")
        weights = {name: self._weight(name) for name in state.description.passes}
        turn = (schedule.turn_seconds if schedule else _BATCH_SECONDS) if is_timed else None
        cover = state.searches < _FIRST_COVERED or rng.random() < _COVERED_SHARE
        search = Search((), weights, turn=turn, strict=state.strict, cover=cover)
        if aim := {file: list(lines) for file, lines in self._settings.aim.items()}:
            thins = self._settings.aim_only  # One run cannot be traced both for these lines and for branches.
            search = replace(search, aim=aim, cover=False, thins_misses=thins)
            search = replace(search, drops_misses=thins and self.aiming.is_proven)
        if schedule and aim and is_timed and (aimed := self.aiming.turn(schedule, numbers, rng)):
            return replace(search, recipes=tuple(schedule.with_free_listings(aimed)), turn=TURN_SECONDS)

        def visit(schedule: CorpusSchedule, number: int) -> Recipe:
            aimed = self.aiming.turn(schedule, [number], rng) if aim else []
            # A count of programs may end before any lead is followed, so each is tested in full.
            return replace(aimed[0], is_scouting=False) if aimed else schedule.visit(number, weights, rng)

        if schedule:
            recipes = (
                schedule.turn(numbers, weights, rng) if is_timed else [visit(schedule, number) for number in numbers]
            )
            return replace(search, recipes=tuple(schedule.with_free_listings(recipes)))
        lessons = state.feedback.lessons(rng) if self._settings.feedback else repeat(())
        recipes = [Recipe(number, rng.getrandbits(31), lessons=next(lessons)) for number in numbers[:size]]
        recipes += [Recipe(number, rng.getrandbits(31), focus=rng.choice(chased)) for number in numbers[size:]]
        rng.shuffle(recipes)  # So that a batch that is cut short loses some of each kind.
        return replace(search, recipes=tuple(recipes))

    @property
    def _waits_for_large_programs(self) -> bool:
        """No default time fits a slow pass on a large program, and without its verdict the run is inconclusive."""
        is_default_time = self._settings.seconds is None and self._state.program_limit is None
        return is_default_time and len(self._state.description.passes) <= FEW_PASSES

    def overdue_search(self) -> Search | None:
        """What is still to be done once the time is up."""
        state, schedule = self._state, self._schedule
        if schedule is None or not self._waits_for_large_programs:
            return None
        shard, shards = state.identity.shard
        weights = dict.fromkeys(state.description.passes, 1.0)
        if (recipe := schedule.overdue_meeting(state.planned * shards + shard, weights)) is None:
            return None
        state.planned += 1
        recipes = tuple(schedule.with_free_listings([recipe]))
        return Search(recipes, weights, turn=schedule.turn_seconds, strict=state.strict, cover=False)

    def is_awaited(self, search: Search) -> bool:
        """Whether it may go on when the time is up."""
        if self._schedule is None or not self._waits_for_large_programs:
            return False
        return any(map(self._schedule.is_first_large_meeting, search.recipes))

    def _weight(self, name: str) -> float:
        """A pass that keeps failing for a known cause runs less, for it costs time and cuts short what follows it."""
        state = self._state
        known = sum(each.hits for each in state.symptoms.values() if each.pass_name == name and each.triages)
        share = _FAVOUR if self.aiming.favours(name) else self._scarcity(name)
        return share * max(1 / (1 + 10 * known / max(state.tally.programs, 1)), _LEAST_WEIGHT)

    def _scarcity(self, name: str) -> float:
        """Finding that a pass does not apply costs little, and judging an output much. So a pass that applies to most
        programs is tried on fewer, and the time goes to more programs for those that seldom do."""
        tally = self._state.tally.passes.get(name)
        if tally is None or not self._settings.feedback:
            return 1.0
        return min(_APPLIED_SHARE * (tally.tried + _PRIOR_TRIES) / (tally.hits + _APPLIED_SHARE * _PRIOR_TRIES), 1.0)

    def take_counts(self, searched: SearchResult) -> None:
        self._state.tally.add(searched.tally)
        if self._schedule:
            self._schedule.take(searched.programs, searched.tally.seconds)

    def take_search(self, searched: SearchResult) -> None:
        state = self._state
        state.searches += 1
        self.take_counts(searched)
        state.feedback.hits.update(searched.reached)
        self.aiming.take(searched.leads)
        for found in searched.failures:
            self.backlog.add(found)
