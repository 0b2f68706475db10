"""Spending a campaign's time on the cases that reach some lines, such as those that a branch has changed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from random import Random

from anyorder.fuzz.campaign.corpus import Rota
from anyorder.fuzz.campaign.settings import Settings
from anyorder.fuzz.campaign.tasks import Lead, Recipe
from anyorder.harness.guest.reach import MET_CHOICE, Reached, note_all

TURN_SECONDS = 1.5
"""Long enough for all the orders of a few cases."""
_MOST_FAVOURED = 6
"""One round of matching. A widely used helper favours every pass, and then only tracing can tell."""
_WORTH = (1, 2, 8)
"""Of a lead that ran a line, took an order there, or met a choice. Only the last can show an order bug as it is."""
_FOLLOWED_AT_FIRST, _FOLLOWED_LATER = 0.25, 0.6
"""The share of turns that go to leads, before and after one has met a choice. Other programs are the better bet."""
_UNAIMED = 0.1
"""The share of turns that go on as ever, in case the wrong passes are favoured."""
_NEAR_MISSES = 0.6
"""The other turns of a lead draw other matches and orders of the program itself."""


class Aiming:
    """Knows the leads: each a pass that reached the lines, with the corpus program on which it did."""

    def __init__(self, settings: Settings, passes: Sequence[str]) -> None:
        self._settings = settings
        self._favoured = [name for name in settings.favour if name in passes][:_MOST_FAVOURED]
        self._levels: dict[Lead, int] = {}
        self._turns = Counter[Lead]()
        self._asked: set[Lead] = set()
        self.reached: Reached = {}

    def take(self, leads: Mapping[Lead, Sequence[Sequence[object]]]) -> None:
        for lead, triples in leads.items():
            own: Reached = {}
            for known in (own, self.reached):
                note_all(known, triples)
            self._levels[lead] = max(self._levels.get(lead, 0), *own.values())
            if lead.pass_name not in self._favoured and len(self._favoured) < _MOST_FAVOURED:
                self._favoured.append(lead.pass_name)

    @property
    def is_proven(self) -> bool:
        """Whether tracing has seen every file run. It would not, for one that runs only into a cache."""
        return self._settings.aim.keys() == {file for file, _ in self.reached}

    def favours(self, name: str) -> bool:
        leading = {lead.pass_name for lead in self._levels}
        return name in leading or (name in self._settings.favour and not (leading and self.is_proven))

    def turn(self, rota: Rota, numbers: Sequence[int], rng: Random) -> list[Recipe]:
        """Follows a lead, or tries the favoured passes on another program. Empty if this turn is not aimed."""
        if rng.random() < _UNAIMED:
            return []
        usable = rota.usable
        leads = [lead for lead in self._levels if lead.entry in usable]
        untried = [entry for entry in usable if any(Lead(entry, name) not in self._asked for name in self._favoured)]
        share = _FOLLOWED_LATER if MET_CHOICE in self._levels.values() else _FOLLOWED_AT_FIRST
        if leads and (not untried or rng.random() < share):
            return self._follow(rota, leads, numbers, rng)
        return [self._try_favoured(rota, untried, numbers[0], rng)] if untried else []

    def _follow(self, rota: Rota, leads: Sequence[Lead], numbers: Sequence[int], rng: Random) -> list[Recipe]:
        [lead] = rng.choices(leads, [_WORTH[self._levels[each]] / (1 + self._turns[each]) for each in leads])
        self._turns[lead] += 1
        assert lead.entry is not None
        if self._settings.feedback and (self._levels[lead] < MET_CHOICE or rng.random() < _NEAR_MISSES):
            return [rota.near_miss(number, lead.entry, [lead.pass_name], rng) for number in numbers]
        subject, rounds = rota.subjects[lead.entry], ((lead.pass_name,),)
        return [Recipe(numbers[0], rng.getrandbits(31), subject, rounds=rounds, entry=lead.entry)]

    def _try_favoured(self, rota: Rota, untried: Sequence[int], number: int, rng: Random) -> Recipe:
        """First the programs that were written for one of them, then any. The smallest seldom offer a choice."""

        def promise(entry: int) -> tuple[int, float]:
            own = rota.subjects[entry].options.get("passes", ())
            ranks = (at for at, name in enumerate(self._favoured) if name in own and Lead(entry, name) not in asked)
            return next(ranks, _MOST_FAVOURED), rng.random() * len(rota.subjects[entry].text) ** 0.5

        asked = self._asked
        entry = min(untried, key=promise)
        names = tuple(name for name in self._favoured if Lead(entry, name) not in asked)
        asked.update(Lead(entry, name) for name in names)
        return Recipe(number, rng.getrandbits(31), rota.subjects[entry], rounds=(names,), entry=entry)
