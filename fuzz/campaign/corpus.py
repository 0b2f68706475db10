"""The user's own programs: reading them, and sharing the time out among them."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from anyorder.fuzz.campaign.state import State
from anyorder.fuzz.campaign.tasks import Recipe, Visit
from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.model import Subject, Unusable
from anyorder.fuzz.records import with_record
from anyorder.harness.errors import UsageError

NEAR_MISSES_PER_TURN = 8
"""More than most turns have time for."""
_SHORTEST_TURN, _LONGEST_TURN, _TURNS_EACH = 0.3, 1.5, 4
"""In seconds. Turns get shorter until each program can have that many; below the shortest, loading takes it all."""
_NEAR_MISSES_AT_FIRST, _NEAR_MISSES_LATER = 0.03, 0.7
"""Their share of the turns before and after every program has had one. Near misses find bugs, but add no reach."""
_PROGRAMS_PER_COMPILATION = 5
"""That many are checked in the time of one compilation."""
_GREED = 3
"""A program that has had this many times the mean gets no turns of near misses, however rare its passes."""
_PASSES_PER_ROUND = 6
"""A target may look for the matches of a whole round before it runs one, and the turn cannot end meanwhile."""
_FEW_PASSES = 20
"""With more, most do nothing to any one program, and presenting it to all of them would take most of the time."""


def load_corpus(executor: Executor, paths: Sequence[Path]) -> tuple[list[Subject], list[str]]:
    """A file that cannot be read is named with the reason, and the rest go on. Nothing is run yet."""
    subjects, notes = [], []
    for file in dict.fromkeys(_files(paths, executor.target.corpus_suffixes())):
        executor.show_life()
        try:
            loaded = executor.target.read_corpus(file)
            named = [replace(each, origin=each.origin or os.path.relpath(file)) for each in loaded]
            subjects += [recorded for each in named for recorded in with_record(each, file)]
        except (Unusable, OSError) as reason:
            notes.append(f"skipped {file}: {reason}")
    return subjects, notes


def _files(paths: Sequence[Path], suffixes: tuple[str, ...]) -> Iterator[Path]:
    for path in paths:
        if not path.exists():
            raise UsageError(f"{path}: no such file or folder")
        found = sorted(file for file in path.rglob("*") if file.suffix in suffixes) if path.is_dir() else [path]
        if not found:
            raise UsageError(f"{path}: it holds no {' or '.join(suffixes)} file")
        yield from found


class Rota:
    """Whose turn it is: by the clock, the program that has had the least time; otherwise each in order.

    A program meets its own passes first, then the others, the rarest first. A turn of near misses goes to a pass
    that has had few programs, and to a program on which it applied.
    """

    def __init__(self, state: State, subjects: Sequence[Subject], mutates: bool) -> None:
        self._state, self.subjects, self._mutates = state, subjects, mutates
        self._visits = [state.corpus.setdefault(name, Visit()) for name in _names(subjects)]
        share = (state.seconds_left or 0) / (_TURNS_EACH * len(subjects))
        self.turn_seconds = min(max(share, _SHORTEST_TURN), _LONGEST_TURN)

    @property
    def usable(self) -> list[int]:
        return [entry for entry, visit in enumerate(self._visits) if not visit.is_unusable]

    def turn(self, numbers: Sequence[int], weights: Mapping[str, float], rng: Random) -> list[Recipe]:
        """What to do next in a timed campaign."""
        entries = self._least_served_first()
        share = _NEAR_MISSES_LATER if self._visits[entries[0]].visits else _NEAR_MISSES_AT_FIRST
        limit = _GREED * sum(self._visits[entry].seconds for entry in entries) / len(entries) + self.turn_seconds
        homes = {
            name: entry
            for entry in reversed(entries)
            if self._visits[entry].seconds <= limit
            for name in self._visits[entry].applied & weights.keys()
        }
        if self._is_owed_a_pass(entries[0], weights) or not (self._mutates and homes and rng.random() < share):
            return [self._unchanged(numbers[0], entries[0], _PASSES_PER_ROUND, self._wanted(entries[0], weights), rng)]
        name = min(sorted(homes), key=lambda name: self._delay(name, weights, rng))
        return [self.near_miss(number, homes[name], [name], rng) for number in numbers]

    def visit(self, number: int, weights: Mapping[str, float], rng: Random) -> Recipe:
        """The program with this number in a campaign of so many programs. It meets all its passes."""
        entry = number % len(self.subjects)
        applied = sorted(self._visits[entry].applied & weights.keys())
        if self._mutates and applied and rng.random() < _NEAR_MISSES_LATER:
            return self.near_miss(number, entry, applied, rng)
        return self._unchanged(number, entry, len(weights), weights, rng)

    def near_miss(self, number: int, entry: int, names: list[str], rng: Random) -> Recipe:
        subject = self.subjects[entry]
        subject = replace(subject, options={**subject.options, "passes": names})
        hints = tuple(sorted(self._visits[entry].hints))
        return Recipe(number, rng.getrandbits(31), subject, True, "", (tuple(names),), entry, hints)

    def _unchanged(self, number: int, entry: int, size: int, weights: Mapping[str, float], rng: Random) -> Recipe:
        subject, visit = self.subjects[entry], self._visits[entry]
        own = tuple(name for name in subject.options.get("passes", ()) if name in weights and name not in visit.tried)
        others = [name for name in weights if name not in own]
        names = [name for name in others if name not in visit.tried] or others
        names.sort(key=lambda name: self._delay(name, weights, rng))
        rounds = (own, *(tuple(names[first : first + size]) for first in range(0, len(names), size)))
        recipe = Recipe(number, rng.getrandbits(31), subject, rounds=tuple(filter(None, rounds)), entry=entry)
        return replace(recipe, presents_idle=len(weights) <= _FEW_PASSES and visit.tried >= weights.keys())

    def _is_owed_a_pass(self, entry: int, weights: Mapping[str, float]) -> bool:
        """A slow program's turn holds one case. If the passes are few, it meets each before any near miss is made.

        The turns are bounded, since a pass that is never planned never counts as tried."""
        visit = self._visits[entry]
        is_early = 0 < visit.visits < 2 * len(weights)
        return is_early and len(weights) <= _PASSES_PER_ROUND and not visit.tried >= weights.keys()

    def _wanted(self, entry: int, weights: Mapping[str, float]) -> Mapping[str, float]:
        """In a large corpus, a first turn only looks for the passes that nothing has tested yet, and so ends early."""
        if self._visits[entry].visits or self.turn_seconds == _LONGEST_TURN or len(weights) <= _PASSES_PER_ROUND:
            return weights
        tallies, own = self._state.tally.passes, self.subjects[entry].options.get("passes", ())
        tested = {name for name, tally in tallies.items() if tally.presented and name not in own}
        return {name: weight for name, weight in weights.items() if name not in tested} or weights

    def _least_served_first(self) -> list[int]:
        """Among equals the smallest comes first, as it shows the most for its time."""
        shard, shards = self._state.identity.shard
        running = Counter(task.search.recipes[0].entry for task in self._state.pending.values() if task.search)

        def served(entry: int) -> tuple[float, bool, int]:
            seconds = self._visits[entry].seconds + self.turn_seconds * running[entry]
            return seconds, entry % shards != shard, len(self.subjects[entry].text)

        return sorted(self.usable, key=served)

    def _delay(self, name: str, weights: Mapping[str, float], rng: Random) -> float:
        """A weighted draw, in which a pass that has applied to many programs comes late."""
        tally = self._state.tally.passes.get(name)
        served = tally.programs + _PROGRAMS_PER_COMPILATION * tally.compiled if tally else 0
        return rng.expovariate(weights[name] / (1 + served) ** 2)

    def take(self, visits: Mapping[int, Visit], seconds: float) -> None:
        for entry, new in visits.items():
            visit = self._visits[entry]
            self._state.tally.programs += not visit.visits and not new.is_unusable
            visit.add(replace(new, seconds=seconds / len(visits)))


def _names(subjects: Sequence[Subject]) -> list[str]:
    names: dict[str, None] = {}
    for subject in subjects:
        names[f"{subject.origin} ({len(names)})" if subject.origin in names else subject.origin] = None
    return list(names)
