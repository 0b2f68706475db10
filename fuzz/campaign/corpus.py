"""The user's own programs: reading them, and sharing the time out among them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from anyorder.fuzz.campaign.state import State
from anyorder.fuzz.campaign.tasks import Recipe, Visit
from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.model import Subject, Unusable
from anyorder.harness.errors import UsageError

TURN_SECONDS = 1.5
"""Short, so that hundreds of programs have all had a turn within minutes."""
_PASSES_PER_ROUND = 6
"""A target may look for the matches of a whole round before it runs one, and the turn cannot end meanwhile."""


def load_corpus(executor: Executor, paths: Sequence[Path]) -> tuple[list[Subject], list[str]]:
    """A file that cannot be read is named with the reason, and the rest go on. Nothing is run yet."""
    subjects, notes = [], []
    for file in dict.fromkeys(_files(paths, executor.target.corpus_suffixes())):
        executor.show_life()
        try:
            loaded = executor.target.read_corpus(file)
            subjects += [replace(each, origin=each.origin or os.path.relpath(file)) for each in loaded]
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

    A program meets its own passes first, then the others, and every other turn goes to a near miss of it.
    """

    def __init__(self, state: State, subjects: Sequence[Subject], mutates: bool) -> None:
        self._state, self._subjects, self._mutates = state, subjects, mutates
        self._visits = [state.corpus.setdefault(name, Visit()) for name in _names(subjects)]

    @property
    def usable(self) -> list[int]:
        return [entry for entry, visit in enumerate(self._visits) if not visit.is_unusable]

    def recipe(self, number: int, weights: Mapping[str, float], rng: Random) -> Recipe:
        is_timed = self._state.program_limit is None
        entry = self._least_served() if is_timed else number % len(self._subjects)
        subject, visit = self._subjects[entry], self._visits[entry]
        own = tuple(name for name in subject.options.get("passes", ()) if name in weights and name not in visit.tried)
        applied = sorted(visit.applied & weights.keys())
        is_near_miss = self._mutates and bool(applied) and not own and rng.random() < 0.5
        names = applied if is_near_miss else [name for name in weights if name not in (*visit.tried, *own)]
        names = sorted(
            names or [name for name in weights if name not in own], key=lambda name: self._delay(name, weights, rng)
        )
        size = _PASSES_PER_ROUND if is_timed else max(len(names), 1)
        rounds = (own, *(tuple(names[first : first + size]) for first in range(0, len(names), size)))
        hints = tuple(sorted(visit.hints)) * is_near_miss
        return Recipe(number, rng.getrandbits(31), subject, is_near_miss, "", tuple(filter(None, rounds)), entry, hints)

    def _least_served(self) -> int:
        shard, shards = self._state.identity.shard
        running = [each.entry for task in self._state.pending.values() if task.search for each in task.search.recipes]

        def served(entry: int) -> tuple[float, bool]:
            return self._visits[entry].seconds + TURN_SECONDS * running.count(entry), entry % shards != shard

        return min(self.usable, key=served)

    def _delay(self, name: str, weights: Mapping[str, float], rng: Random) -> float:
        """A weighted draw, in which a pass that has applied to many programs comes late."""
        tally = self._state.tally.passes.get(name)
        return rng.expovariate(weights[name] / (1 + (tally.programs if tally else 0)))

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
