"""What a campaign asks of its workers, and what they answer. All of it is plain data that stands alone."""

from __future__ import annotations

import traceback
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from anyorder.fuzz.model import Description, Evidence, Subject

OWN_FAULT = "anyorder itself failed"
_MAX_REASONS = 100
"""A reason may hold a program's names, and the state must not grow with the programs."""


def _add_up(ours: object, theirs: object, *names: str) -> None:
    for name in names:
        mine, yours = getattr(ours, name), getattr(theirs, name)
        setattr(ours, name, mine | yours if isinstance(mine, set) else mine + yours)


@dataclass
class PassTally:
    """What one pass did. `tried` counts the fresh programs that it ran on by itself, and `hits` those it applied to."""

    applications: int = 0
    programs: int = 0
    tried: int = 0
    hits: int = 0
    presented: int = 0
    """The cases in which it applied and was judged in more than one presentation."""
    compiled: int = 0
    """How often judging its outputs took a compiler."""
    sites: set[str] = field(default_factory=set)


@dataclass
class Tally:
    """The work done, by one task or by a whole campaign."""

    programs: int = 0
    dropped: int = 0
    """Generated programs that could not be run even untransformed."""
    variants: int = 0
    tested: int = 0
    """The variants in which a pass did something, and its output was found correct."""
    seconds: float = 0.0
    sites: set[str] = field(default_factory=set)
    passes: dict[str, PassTally] = field(default_factory=dict)
    counters: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)

    def of(self, pass_name: str) -> PassTally:
        return self.passes.setdefault(pass_name, PassTally())

    def add(self, other: Tally) -> None:
        _add_up(self, other, "programs", "dropped", "variants", "tested", "seconds", "sites")
        for name, theirs in other.passes.items():
            _add_up(self.of(name), theirs, *vars(theirs))
        self.counters.update(other.counters)
        for reason, count in other.skipped.items():
            self.skip(reason, count)

    def skip(self, reason: str, count: int = 1) -> None:
        is_listed = reason in self.skipped or len(self.skipped) < _MAX_REASONS
        self.skipped[reason if is_listed else "other reasons"] += count


def own_fault() -> str:
    """The exception being handled, as one line."""
    return f"{OWN_FAULT}: {' '.join(traceback.format_exc(limit=-1).split())}"


@dataclass(frozen=True)
class Prepare:
    """Starts the target and reads the corpus."""

    corpus: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Offer:
    """The answer to `Prepare`."""

    description: Description
    subjects: tuple[Subject, ...]
    notes: tuple[str, ...]
    batch: int


@dataclass(frozen=True)
class Conclude:
    """Asks for the target's last word on the counters."""

    counters: dict[str, int]


@dataclass(frozen=True)
class Recipe:
    """How to get one program: `subject` itself, a near miss of it, or else a new one."""

    number: int
    seed: int
    subject: Subject | None = None
    is_near_miss: bool = False
    focus: str = ""
    """The pass that a new program is mostly meant for."""
    rounds: tuple[tuple[str, ...], ...] = ()
    """The passes to try on a `subject`, a few at a time for as long as the task lasts."""
    entry: int | None = None
    """The subject's position in the corpus."""
    hints: tuple[str, ...] = ()
    is_scouting: bool = False
    """Whether each pass just runs once, to see if it reaches the lines aimed at."""
    presents_idle: bool = False
    """Whether a pass that does nothing to it is always tried on other presentations too."""


@dataclass(frozen=True)
class Search:
    """Some programs to try."""

    recipes: tuple[Recipe, ...]
    weights: dict[str, float]
    seconds: float | None = None
    """What is left of the campaign's time."""
    turn: float | None = None
    """After this many seconds it starts no more cases, and comes back with what it has."""
    strict: bool = False
    cover: bool = True
    """Whether to trace the branches that some of the programs take."""
    one_by_one: bool = False
    """Set once a worker was lost over it, so that the next loss points at one program."""
    aim: dict[str, list[int]] = field(default_factory=dict)
    """The lines that each case's first run is traced for."""
    thins_misses: bool = False
    """Whether most cases that do not reach them get no other variant."""
    drops_misses: bool = False
    """Whether none does, and their failures are left out."""


class Lead(NamedTuple):
    """A pass that reached the lines aimed at, and the position of the corpus program, if it was one."""

    entry: int | None
    pass_name: str


@dataclass
class Visit:
    """What is known of one corpus program: from one task, or summed over a campaign."""

    visits: int = 0
    seconds: float = 0.0
    tested: int = 0
    """The variants in which a pass applied or failed."""
    tried: set[str] = field(default_factory=set)
    applied: set[str] = field(default_factory=set)
    hints: set[str] = field(default_factory=set)
    is_unusable: bool = False

    def add(self, new: Visit) -> None:
        _add_up(self, new, "visits", "seconds", "tested", "tried", "applied", "hints")
        # Inputs are made up anew for each turn, and some may not suit a program that others do.
        self.is_unusable = (self.is_unusable or new.is_unusable) and not self.tested


@dataclass
class Searched:
    """The answer to `Search`."""

    tally: Tally = field(default_factory=Tally)
    reached: Counter[str] = field(default_factory=Counter)
    failures: list[Evidence] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    visits: dict[int, Visit] = field(default_factory=dict)
    leads: dict[Lead, list[tuple[str, int, int]]] = field(default_factory=dict)


@dataclass(frozen=True)
class Triage:
    """A failure to confirm or, with `seconds`, to reduce. It `improves` the finding that holds it unreduced."""

    evidence: Evidence
    seconds: float | None = None
    improves: str = ""
