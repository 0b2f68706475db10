"""The user's own programs: reading them, and sharing the time out among them."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from anyorder.fuzz.backend import Effort, ProgramSource
from anyorder.fuzz.campaign.model_rows import FEW_PASSES
from anyorder.fuzz.campaign.state import CampaignState
from anyorder.fuzz.campaign.tallies import NEAR_MISSES, NO_NEAR_MISS, ProgramTally
from anyorder.fuzz.campaign.tasks import Corpus, Recipe
from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.listings import TakenListings
from anyorder.fuzz.model import Subject, Unusable
from anyorder.fuzz.records import SUFFIX, with_record
from anyorder.harness.errors import UsageError

NEAR_MISSES_PER_TURN = 8
"""More than most turns have time for."""
_SHORTEST_TURN, _LONGEST_TURN, _TURNS_EACH = 0.3, 1.5, 4
"""In seconds. Turns get shorter until each program can have that many; below the shortest, loading takes it all."""
_NEAR_MISSES_AT_FIRST, _NEAR_MISSES_LATER = 0.03, 0.7
"""Their share of the turns before and after every program has had one. Near misses find bugs, but add no reach."""
_NEAR_MISSES_OF_COMPARABLE = 0.8
"""The share of those turns that is kept for outputs that can be compared, where others cannot."""
_UNJUDGED_TIME_SHARE = 0.25
"""Of another program's time, for one whose outputs mostly get no verdict. A pass may still crash on it."""
_SWAP_SEARCHES = 0.03
"""Their share of the turns, where passes are many. They explain correct outputs, and find no bug."""
_PROGRAMS_PER_COMPILATION = 5
"""One compilation costs about as much as checking this many programs."""
_MOST_TIMES_THE_MEAN = 3
"""A program that has had this many times the mean time gets no turns of near misses, however rare its passes."""
_PASSES_PER_ROUND = 6
"""A target may look for the matches of a whole round before it runs one, and the turn cannot end meanwhile."""
_MANY_PASSES = 20
"""With more, most do nothing to any one program, and presenting it to all of them would take most of the time."""


def load_corpus(executor: Executor, paths: Sequence[Path]) -> Corpus:
    """A file that cannot be read is kept with the reason, and the rest go on. Nothing is run yet."""
    corpus = Corpus()
    for file, folder in _files(paths, executor.target.corpus_suffixes()).items():
        executor.show_life()
        try:
            subjects = _programs_in(executor.target, file)
        except (Unusable, OSError) as reason:
            corpus.unreadable[os.path.relpath(file)] = ProgramTally(folder, why_unusable=str(reason) or repr(reason))
            continue
        corpus.subjects += subjects
        group = folder or (os.path.relpath(file) if len(subjects) > 1 else "")
        corpus.groups += [group] * len(subjects)
    return corpus


def _programs_in(source: ProgramSource, file: Path) -> list[Subject]:
    named = [replace(each, origin=each.origin or os.path.relpath(file)) for each in source.load(file)]
    if not named:
        raise Unusable("it holds no program")
    return [recorded for each in named for recorded in with_record(each, file)]


def _files(paths: Sequence[Path], suffixes: tuple[str, ...]) -> dict[Path, str]:
    """Each with the folder that it was found in, or with "" if it was named itself."""
    files: dict[Path, str] = {}
    for path in paths:
        if not path.exists():
            raise UsageError(f"{path}: no such file or folder")
        if not path.is_dir():
            files[path] = ""
            continue
        found = sorted(file for file in path.rglob("*") if file.suffix.lower() in map(str.lower, suffixes))
        found = [file for file in found if not file.name.endswith(SUFFIX)]  # Programs may be JSON too.
        if not found:
            raise UsageError(f"{path}: it holds no {' or '.join(suffixes)} file")
        for file in found:
            files.setdefault(file, os.path.relpath(path))
    return files


class CorpusSchedule:
    """Whose turn it is: by the clock, the program that has had the least time; otherwise each in order.

    A program meets its own passes first, then the others, the rarest first. A turn of near misses goes to a pass
    that has had few programs, and to a program on which it applied.
    """

    def __init__(self, state: CampaignState, corpus: Corpus, effort: Effort, wants_near_misses: bool) -> None:
        self._state, self.subjects = state, corpus.subjects
        self._effort, self._wants_near_misses = effort, wants_near_misses
        self._programs = [state.corpus.setdefault(name, ProgramTally()) for name in _names(self.subjects)]
        for program, group in zip(self._programs, corpus.groups, strict=True):
            program.group = group
        share = (state.seconds_left or 0) / (_TURNS_EACH * len(self.subjects))
        self.turn_seconds = min(max(share, _SHORTEST_TURN), _LONGEST_TURN)

    @property
    def usable(self) -> list[int]:
        return [entry for entry, program in enumerate(self._programs) if not program.is_unusable]

    @property
    def makes_near_misses(self) -> bool:
        """Not every target can. That shows once a whole turn's worth has come to nothing."""
        counters = self._state.tally.counters
        return self._wants_near_misses and (counters[NEAR_MISSES] > 0 or counters[NO_NEAR_MISS] < NEAR_MISSES_PER_TURN)

    def with_free_listings(self, recipes: Sequence[Recipe]) -> list[Recipe]:
        """Tells each recipe for a corpus program which listings have run, and which other turns may be running."""
        running: defaultdict[int | None, list[TakenListings]] = defaultdict(list)
        for recipe in self._running():
            running[recipe.entry].append(recipe.taken)
        told = list(recipes)
        shard, shards = self._state.identity.shard
        for position, recipe in enumerate(recipes):
            if recipe.entry is not None and recipe.is_corpus_program:
                done, others = self._programs[recipe.entry].listings, running[recipe.entry]
                share = (shard - recipe.entry) % shards, shards
                others.append(TakenListings.after(done, others, self._effort.listings_per_turn, share))
                told[position] = replace(recipe, taken=others[-1])
        return told

    def turn(self, numbers: Sequence[int], weights: Mapping[str, float], rng: Random) -> list[Recipe]:
        """What to do next in a timed campaign."""
        entries = self._least_served_first()
        if recipe := self._first_meeting(numbers[0], entries, weights) or self._swap_search(numbers[0], entries, rng):
            return [recipe]
        share = _NEAR_MISSES_LATER if self._programs[entries[0]].visits else _NEAR_MISSES_AT_FIRST
        limit = (
            _MOST_TIMES_THE_MEAN * sum(self._programs[entry].seconds for entry in entries) / len(entries)
            + self.turn_seconds
        )
        pairs = [
            (name, entry)
            for entry in reversed(entries)
            if self._programs[entry].seconds <= limit
            for name in self._programs[entry].applied & weights.keys()
        ]
        comparable = [(name, entry) for name, entry in pairs if self._programs[entry].is_comparable(name)]
        prefers_comparable = 0 < len(comparable) < len(pairs) and rng.random() < _NEAR_MISSES_OF_COMPARABLE
        homes = dict(comparable if prefers_comparable else pairs)
        is_too_early = any(self._unmet_passes(entry, weights) for entry in entries)
        if is_too_early or not (self.makes_near_misses and homes and rng.random() < share):
            return [self._whole_program(numbers[0], entries[0], weights, rng)]
        name = min(sorted(homes), key=lambda name: self._delay(name, weights, rng))
        return [self.near_miss(number, homes[name], [name], rng) for number in numbers]

    def visit(self, number: int, weights: Mapping[str, float], rng: Random) -> Recipe:
        """The program with this number in a campaign of so many programs. It meets all its passes."""
        entry = number % len(self.subjects)
        applied = sorted(self._programs[entry].applied & weights.keys())
        if self.makes_near_misses and applied and rng.random() < _NEAR_MISSES_LATER:
            return self.near_miss(number, entry, applied, rng)
        return self._unchanged(number, entry, len(weights), weights, rng)

    def near_miss(self, number: int, entry: int, names: list[str], rng: Random) -> Recipe:
        subject = self.subjects[entry]
        subject = replace(subject, options={**subject.options, "passes": names})
        recipe = Recipe(number, rng.getrandbits(31), subject, is_near_miss=True, rounds=(tuple(names),), entry=entry)
        return replace(recipe, edit_sites=tuple(sorted(self._programs[entry].edit_sites)))

    def _whole_program(self, number: int, entry: int, weights: Mapping[str, float], rng: Random) -> Recipe:
        """Of many passes, those that a file names itself get most of its turns, since the others seldom apply."""
        subject, share = self.subjects[entry], self._effort.own_pass_share
        own = tuple(name for name in subject.options.get("passes", ()) if name in weights)
        is_due = not self._programs[entry].visits or rng.random() < share
        if own and share and len(weights) > _PASSES_PER_ROUND and is_due:
            return Recipe(number, rng.getrandbits(31), subject, rounds=(own,), entry=entry, presents_idle=True)
        return self._unchanged(number, entry, _PASSES_PER_ROUND, self._wanted(entry, weights), rng)

    def _unchanged(self, number: int, entry: int, size: int, weights: Mapping[str, float], rng: Random) -> Recipe:
        subject, program = self.subjects[entry], self._programs[entry]
        own = tuple(name for name in subject.options.get("passes", ()) if name in weights and name not in program.tried)
        others = [name for name in weights if name not in own]
        names = [name for name in others if name not in program.tried] or others
        names.sort(key=lambda name: self._delay(name, weights, rng))
        rounds = (own, *(tuple(names[first : first + size]) for first in range(0, len(names), size)))
        recipe = Recipe(number, rng.getrandbits(31), subject, rounds=tuple(filter(None, rounds)), entry=entry)
        few = _MANY_PASSES if program.tried >= weights.keys() else _PASSES_PER_ROUND
        return replace(recipe, presents_idle=len(self._state.description.passes) <= few)

    def _running(self) -> list[Recipe]:
        searches = [pending.search for pending in self._state.pending.values() if pending.search]
        return [recipe for search in searches for recipe in search.recipes if recipe.is_corpus_program]

    def _unmet_passes(self, entry: int, weights: Mapping[str, float]) -> list[str]:
        """If the passes are few, a program meets each before any near miss is made.

        The turns are bounded, since a pass that is never planned never counts as tried."""
        program = self._programs[entry]
        if len(weights) > FEW_PASSES or program.visits >= 2 * len(weights):
            return []
        own = self.subjects[entry].options.get("passes", ())
        return sorted((name for name in weights if name not in program.tried), key=lambda name: name not in own)

    def _first_meeting(self, number: int, entries: Sequence[int], weights: Mapping[str, float]) -> Recipe | None:
        """All of a program's first turns have one seed, so that a worker makes up its inputs only once."""
        running = {(each.entry, name) for each in self._running() for names in each.rounds for name in names}
        for entry in entries:
            if names := [name for name in self._unmet_passes(entry, weights) if (entry, name) not in running]:
                subject, seed = self.subjects[entry], Random(f"{self._state.identity.seed} {entry}").getrandbits(31)
                if subject.is_large:  # Its turn holds one case, so other workers may take the rest.
                    names = names[:1]
                return Recipe(number, seed, subject, rounds=(tuple(names),), entry=entry, presents_idle=True)
        return None

    def overdue_meeting(self, number: int, weights: Mapping[str, float]) -> Recipe | None:
        """The first turn of a large program with a pass, if one is still to be given out."""
        large = [entry for entry in self._least_served_first() if self.subjects[entry].is_large]
        return self._first_meeting(number, large, weights)

    def is_first_large_meeting(self, recipe: Recipe) -> bool:
        if recipe.entry is None or recipe.is_near_miss or not self.subjects[recipe.entry].is_large:
            return False
        return any(name not in self._programs[recipe.entry].tried for names in recipe.rounds for name in names)

    def _swap_search(self, number: int, entries: Sequence[int], rng: Random) -> Recipe | None:
        """For a difference between two listings' outputs. Each pass has its first explained before any has a second."""
        running = [(each.entry, each.explains) for each in self._running()]
        waiting = [
            (position, entry, name, difference)
            for entry in entries
            for name, differences in self._programs[entry].differences.items()
            for position, difference in enumerate(differences)
            if difference.other is not None and (entry, difference) not in running
        ]
        if not waiting or (len(self._state.description.passes) > FEW_PASSES and rng.random() > _SWAP_SEARCHES):
            return None
        _, entry, name, difference = min(waiting, key=lambda each: each[0])
        return Recipe(
            number, rng.getrandbits(31), self.subjects[entry], rounds=((name,),), entry=entry, explains=difference
        )

    def _wanted(self, entry: int, weights: Mapping[str, float]) -> Mapping[str, float]:
        """In a large corpus, a first turn only looks for the passes that nothing has tested yet, and so ends early."""
        if self._programs[entry].visits or self.turn_seconds == _LONGEST_TURN or len(weights) <= _PASSES_PER_ROUND:
            return weights
        tallies, own = self._state.tally.passes, self.subjects[entry].options.get("passes", ())
        tested = {name for name, tally in tallies.items() if tally.presented and name not in own}
        return {name: weight for name, weight in weights.items() if name not in tested} or weights

    def _least_served_first(self) -> list[int]:
        """Among equals, those that name their passes come first, then the smallest: they show most for their time."""
        shard, shards = self._state.identity.shard
        running = Counter(task.search.recipes[0].entry for task in self._state.pending.values() if task.search)

        def served(entry: int) -> tuple[float, bool, bool, int]:
            program, subject = self._programs[entry], self.subjects[entry]
            seconds = program.seconds + self.turn_seconds * running[entry]
            if program.is_mostly_unjudged:
                seconds /= _UNJUDGED_TIME_SHARE
            return seconds, entry % shards != shard, not subject.options.get("passes"), len(subject.text)

        return sorted(self.usable, key=served)

    def _delay(self, name: str, weights: Mapping[str, float], rng: Random) -> float:
        """A weighted draw, in which a pass that has applied to many programs comes late."""
        tally = self._state.tally.passes.get(name)
        served = tally.programs + _PROGRAMS_PER_COMPILATION * tally.compiled if tally else 0
        return rng.expovariate(weights[name] / (1 + served) ** 2)

    def take(self, visits: Mapping[int, ProgramTally], seconds: float) -> None:
        for entry, new in visits.items():
            program = self._programs[entry]
            self._state.tally.programs += not program.visits and not new.is_unusable
            program.add(replace(new, seconds=seconds / len(visits)))


def _names(subjects: Sequence[Subject]) -> list[str]:
    names: dict[str, None] = {}
    for subject in subjects:
        names[f"{subject.origin} ({len(names)})" if subject.origin in names else subject.origin] = None
    return list(names)
