"""Spending a campaign's time on the cases that reach some lines, such as those that a branch has changed."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from random import Random

from anyorder.fuzz.campaign.corpus import CorpusSchedule
from anyorder.fuzz.campaign.settings import Settings
from anyorder.fuzz.campaign.tasks import Lead, Recipe
from anyorder.harness.guest.tracing.reach import MET_CHOICE, MET_ONE, Line, Reached, note_all

TURN_SECONDS = 1.5
"""Long enough for all the orders of a few cases."""
_PASSES_SCOUTED = 6
"""On one program at a time: they cost about as much as loading it."""
_LINE_WEIGHTS = (1, 1, 4, 8)
"""The weight of a line, by how near it came to a choice. Only one that has met a choice can show an order bug."""
_FOLLOWED_AT_FIRST, _FOLLOWED_LATER = 0.03, 0.15
"""The share of turns that go to leads, before and after one has met an element. Each is as long as ten of scouting."""
_FOLLOWED_IN_THE_END = 0.6
"""The same, once every program has been scouted."""
_UNAIMED = 0.02
"""The share of turns that go on as ever, in case the wrong passes are favoured."""
_NEAR_MISSES = 0.7
"""The other turns of a lead draw other matches and orders of the program itself."""


class Aiming:
    """Scouts the corpus for leads, and follows them: each is a pass that reached the lines, with its program."""

    def __init__(self, settings: Settings, passes: Sequence[str]) -> None:
        self._settings = settings
        self._favoured = [name for name in settings.favour if name in passes]
        self._leads: dict[Lead, Reached] = {}
        self._turns = Counter[Lead | Line]()
        self._scouted: defaultdict[int, set[str]] = defaultdict(set)
        self.reached: Reached = {}

    def take(self, leads: Mapping[Lead, Sequence[Sequence[object]]]) -> None:
        for lead, triples in leads.items():
            for known in (self._leads.setdefault(lead, {}), self.reached):
                note_all(known, triples)
            if lead.pass_name not in self._favoured:
                self._favoured.append(lead.pass_name)

    @property
    def is_proven(self) -> bool:
        """Whether tracing has seen every file run. It would not, for one that runs only into a cache."""
        return self._settings.aim.keys() == {file for file, _ in self.reached}

    def favours(self, name: str) -> bool:
        leading = {lead.pass_name for lead in self._leads}
        return name in leading or (name in self._settings.favour and not (leading and self.is_proven))

    def turn(self, schedule: CorpusSchedule, numbers: Sequence[int], rng: Random) -> list[Recipe]:
        """Follows a lead, or tries the favoured passes on another program. Empty if this turn is not aimed."""
        if rng.random() < _UNAIMED:
            return []
        usable = set(schedule.usable)
        leads = [lead for lead in self._leads if lead.entry in usable]
        untried = [entry for entry in sorted(usable) if len(self._scouted[entry]) < len(self._favoured)]
        share = _FOLLOWED_LATER if max(self.reached.values(), default=0) >= MET_ONE else _FOLLOWED_AT_FIRST
        share = share if any(not self._scouted[entry] for entry in untried) else _FOLLOWED_IN_THE_END
        if leads and (not untried or rng.random() < share):
            return self._follow(schedule, leads, numbers, rng)
        return [self._scout(schedule, untried, numbers[0], rng)] if untried else []

    def _follow(
        self, schedule: CorpusSchedule, leads: Sequence[Lead], numbers: Sequence[int], rng: Random
    ) -> list[Recipe]:
        """A line is drawn first, so that one which few programs reach gets as much as any."""
        lines = sorted({line for lead in leads for line in self._leads[lead]})
        [line] = rng.choices(lines, [_LINE_WEIGHTS[self.reached[each]] / (1 + self._turns[each]) for each in lines])
        levels = {lead: self._leads[lead][line] for lead in leads if line in self._leads[lead]}
        best = [lead for lead, level in levels.items() if level == max(levels.values())]
        lead = min(best, key=lambda each: (self._turns[each], rng.random()))
        self._turns.update((line, lead))
        assert lead.entry is not None
        is_unseen = levels[lead] == MET_CHOICE and self._turns[lead] == 1  # Scouting tried one match only.
        if schedule.makes_near_misses and not is_unseen and rng.random() < _NEAR_MISSES:
            return [schedule.near_miss(number, lead.entry, [lead.pass_name], rng) for number in numbers]
        subject, rounds = schedule.subjects[lead.entry], ((lead.pass_name,),)
        return [Recipe(numbers[0], rng.getrandbits(31), subject, rounds=rounds, entry=lead.entry)]

    def _scout(self, schedule: CorpusSchedule, untried: Sequence[int], number: int, rng: Random) -> Recipe:
        """First the programs that were written for a favoured pass, then any. The smallest seldom offer a choice."""
        ranks = {name: at for at, name in enumerate(self._favoured)}

        def own(entry: int) -> list[str]:
            recorded = schedule.subjects[entry].options.get("passes", ())
            return [name for name in recorded if name in ranks and name not in self._scouted[entry]]

        def delay(entry: int) -> tuple[bool, int, float]:
            rank = min(map(ranks.__getitem__, own(entry)), default=0)
            cost = (1 + rank) * len(schedule.subjects[entry].text) ** 0.5
            return not own(entry), len(self._scouted[entry]), rng.random() * cost

        entry = min(untried, key=delay)
        others = [name for name in ranks if name not in self._scouted[entry]]
        others.sort(key=lambda name: rng.expovariate((1 + self.favours(name)) / (1 + ranks[name])))
        names = tuple(own(entry) or others[:_PASSES_SCOUTED])
        self._scouted[entry].update(names)
        return Recipe(
            number, rng.getrandbits(31), schedule.subjects[entry], rounds=(names,), entry=entry, is_scouting=True
        )
