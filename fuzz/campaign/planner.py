"""Decides what to search next from the state alone. It reads no clock."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import repeat
from random import Random

from anyorder.fuzz.campaign.aim import TURN_SECONDS, Aiming
from anyorder.fuzz.campaign.backlog import Backlog
from anyorder.fuzz.campaign.corpus import NEAR_MISSES_PER_TURN, Rota
from anyorder.fuzz.campaign.settings import Settings
from anyorder.fuzz.campaign.state import State
from anyorder.fuzz.campaign.tasks import Recipe, Search, Searched
from anyorder.fuzz.model import Subject

_BATCH_SECONDS = 6.0
"""A timed batch comes back by then, so that what it found is soon on disk. A fast target's takes half of it."""
_FIRST_BATCH = 8
_FIRST_COVERED, _COVERED_SHARE = 2, 0.2
"""Of the searches. Tracing branches is slow, and serves the report alone."""
_FEWEST_BESIDE_NEAR_MISSES, _PROGRAMS_PER_STEP = 3, 30
"""See `_batch_sizes`."""
_NEAR_MISSES_PER_PROGRAM = 1.5
"""For each program of a full batch. They are small, so they come on top of it."""
_PARENTS_PER_BATCH, _FEW_PARENTS = 5, 4
"""Each costs two more runs, and a near miss of a new parent finds more than another of an old one."""
_TRIES_FOR_A_PARENT = 150
"""The rarest built-in pass applies to one program in twenty."""
_APPLIED_SHARE, _PRIOR_TRIES = 0.15, 10
"""A pass is thinned out until it applies in this share of the programs; its first few tries say little."""
_LEAST_SHARE, _NEGLECT_GAIN, _PROGRAMS_TO_JUDGE = 0.07, 150, 500
"""Below that share of the programs, each missing per cent adds half again as much to a pass's need."""
_FAVOUR = 8.0
"""As much as all the other built-in passes together."""
_LEAST_WEIGHT = 0.15
"""A pass with a known fault may have a second one."""


class Planner:
    """Shares the search out among passes and programs, and takes in what it found."""

    def __init__(self, state: State, settings: Settings, corpus: Sequence[Subject], batch: int) -> None:
        self._state, self._settings, self._batch = state, settings, batch
        self.backlog = Backlog(state, settings.max_findings)
        self._rota = Rota(state, corpus, settings.feedback) if corpus else None
        self.aiming = Aiming(settings, state.description.passes)

    def next_search(self) -> Search | None:
        state, rota = self._state, self._rota
        shard, shards = state.identity.shard
        is_timed = state.program_limit is None
        size, extra = (NEAR_MISSES_PER_TURN, 0) if rota and is_timed else self._batch_sizes()
        numbers = [(state.planned + step) * shards + shard for step in range(size + extra)]
        numbers = [number for number in numbers if state.program_limit is None or number < state.program_limit]
        if not numbers or not state.description.passes or (rota and not rota.usable):
            return None
        state.planned += len(numbers)
        rng = Random(f"{state.identity.seed} {numbers[0]}")
        weights = {name: self._weight(name) for name in state.description.passes}
        turn = (rota.turn_seconds if rota else _BATCH_SECONDS) if is_timed else None
        cover = state.searches < _FIRST_COVERED or rng.random() < _COVERED_SHARE
        search = Search((), weights, turn=turn, strict=state.strict, cover=cover)
        if aim := {file: list(lines) for file, lines in self._settings.aim.items()}:
            thins = self._settings.aim_only  # One run cannot be traced both for these lines and for branches.
            search = replace(search, aim=aim, cover=False, thins_misses=thins)
            search = replace(search, drops_misses=thins and self.aiming.is_proven)
        if rota and aim and is_timed and (aimed := self.aiming.turn(rota, numbers, rng)):
            return replace(search, recipes=tuple(aimed), turn=TURN_SECONDS)

        def visit(rota: Rota, number: int) -> Recipe:
            aimed = self.aiming.turn(rota, [number], rng) if aim else []
            return aimed[0] if aimed else rota.visit(number, weights, rng)

        if rota:
            recipes = rota.turn(numbers, weights, rng) if is_timed else [visit(rota, number) for number in numbers]
            return replace(search, recipes=tuple(recipes))
        # A pass with one fault may well have a second, so it keeps its share of the near misses, which are cheap.
        needs = {name: self._share(name) * self._need(name) for name in weights}
        lessons = state.feedback.lessons(rng) if self._settings.feedback else repeat(())
        recipes = [Recipe(number, rng.getrandbits(31), hints=next(lessons)) for number in numbers[:size]]
        # The form that depends on order takes a program with several matches, which a near miss seldom is.
        chased = [name for name in self.backlog.chased() if name in needs]
        for number in numbers[size:]:
            new = Recipe(number, rng.getrandbits(31))
            recipes.append(replace(new, focus=rng.choice(chased)) if chased else self._near_miss(new, needs, rng))
        rng.shuffle(recipes)  # So that a batch that is cut short loses some of each kind.
        sought = tuple(name for name in needs if numbers[size:] and self._is_sought(name))
        return replace(search, recipes=tuple(recipes), wanted_parents=self._wanted_parents(needs, rng), sought=sought)

    def _batch_sizes(self) -> tuple[int, int]:
        """How many programs to make, and how many near misses.

        The first batches are small, since nothing is known yet of where the time is best spent. With parents they
        grow more slowly: the first near misses of a pass find the most, so they get more of the early time.
        """
        state = self._state
        if not any(name in state.feedback.parents for name in state.description.passes):
            return min(self._batch, _FIRST_BATCH + state.planned // 2), 0
        size = min(self._batch, _FEWEST_BESIDE_NEAR_MISSES + state.planned // _PROGRAMS_PER_STEP)
        return size, int(self._batch * _NEAR_MISSES_PER_PROGRAM)

    def _near_miss(self, new: Recipe, needs: dict[str, float], rng: Random) -> Recipe:
        """A pass that is sought gets a new program, which may yield a parent. A pipeline with none borrows any."""
        parents = self._state.feedback.parents
        names = [name for name in needs if self._is_sought(name) or not self._lacks_parents(name)]
        [name] = rng.choices(names, [needs[each] for each in names])
        if self._is_sought(name):
            return replace(new, focus=name)
        choice = parents.get(name) or rng.choice(list(parents.values()))
        [parent] = rng.choices(choice, [1 / max(len(each.text), 1) for each in choice])
        return replace(new, subject=parent, is_near_miss=True, rounds=((name,),))

    def _lacks_parents(self, name: str) -> bool:
        return name in self._state.description.checks and name not in self._state.feedback.parents

    def _is_sought(self, name: str) -> bool:
        """For a while only: a pass that never yields a parent must not take the others' near misses for good."""
        tally = self._state.tally.passes.get(name)
        return self._lacks_parents(name) and (tally is None or tally.tried < _TRIES_FOR_A_PARENT)

    def _wanted_parents(self, needs: dict[str, float], rng: Random) -> tuple[str, ...]:
        """Two for each pass that has few, and more by need. Pipelines count only if there is nothing else."""
        names = [name for name in needs if name in self._state.description.checks] or list(needs)
        if not self._settings.feedback:
            return ()
        lacking = [name for name in names if len(self._state.feedback.parents.get(name, ())) < _FEW_PARENTS]
        return (*lacking, *lacking, *rng.choices(names, [needs[name] for name in names], k=_PARENTS_PER_BATCH))

    def _need(self, name: str) -> float:
        """Also high for a pass that has applied in few of all programs, since a clean campaign says little of it."""
        state, tally, neglect = self._state, self._state.tally, 1.0
        if name in tally.passes and tally.programs >= _PROGRAMS_TO_JUDGE:
            neglect += _NEGLECT_GAIN * max(_LEAST_SHARE - tally.passes[name].programs / tally.programs, 0)
        return neglect * state.feedback.need(name, state.description.checks.get(name, ()))

    def _weight(self, name: str) -> float:
        """A pass that keeps failing for a known cause runs less, for it costs time and cuts short what follows it."""
        state = self._state
        known = sum(each.hits for each in state.symptoms.values() if each.pass_name == name and each.triages)
        return self._share(name) * max(1 / (1 + 10 * known / max(state.tally.programs, 1)), _LEAST_WEIGHT)

    def _share(self, name: str) -> float:
        return _FAVOUR if self.aiming.favours(name) else self._scarcity(name)

    def _scarcity(self, name: str) -> float:
        """Finding that a pass does not apply costs little, and judging an output much. So a pass that applies to most
        programs is tried on fewer, and the time goes to more programs for those that seldom do."""
        tally = self._state.tally.passes.get(name)
        if tally is None or not self._settings.feedback:
            return 1.0
        return min(_APPLIED_SHARE * (tally.tried + _PRIOR_TRIES) / (tally.hits + _APPLIED_SHARE * _PRIOR_TRIES), 1.0)

    def take_search(self, searched: Searched) -> None:
        state = self._state
        state.searches += 1
        state.tally.add(searched.tally)
        state.feedback.hits.update(searched.reached)
        state.feedback.keep(searched.parents)
        state.note(*searched.notes)
        self.aiming.take(searched.leads)
        if self._rota:
            self._rota.take(searched.visits, searched.tally.seconds)
        for found in searched.failures:
            self.backlog.add(found)
