"""What a campaign asks of its workers, and what they answer. All of it is plain data that stands alone."""

from __future__ import annotations

import traceback
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from anyorder.fuzz.backend import Effort
from anyorder.fuzz.campaign.tallies import ProgramTally, Tally
from anyorder.fuzz.judge.differences import OutputDifference
from anyorder.fuzz.listings import TakenListings
from anyorder.fuzz.model import Description, Evidence, Subject


def own_fault() -> str:
    """The exception being handled, as one line."""
    return f"anyorder itself failed, which is worth reporting: {' '.join(traceback.format_exc(limit=-1).split())}"


@dataclass(frozen=True)
class Prepare:
    """Starts the target and reads the corpus."""

    corpus: tuple[Path, ...] = ()


@dataclass
class Corpus:
    """The programs in what `--corpus` named."""

    subjects: list[Subject] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    """For each subject, its `ProgramTally.group`."""
    unreadable: dict[str, ProgramTally] = field(default_factory=dict)
    """By file name."""


@dataclass(frozen=True)
class PrepareResult:
    """The answer to `Prepare`."""

    description: Description
    corpus: Corpus
    effort: Effort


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
    lessons: tuple[str, ...] = ()
    """For the generator."""
    edit_sites: tuple[str, ...] = ()
    """For a near miss."""
    is_scouting: bool = False
    """Whether each pass just runs once, to see if it reaches the lines aimed at."""
    presents_idle: bool = False
    """Whether a pass that does nothing to it is always tried on other listings too."""
    taken: TakenListings = field(default_factory=TakenListings)
    """The listings of a corpus program that this task must leave out."""
    explains: OutputDifference | None = None
    """If given, the task only looks for the swap that decides this, for the one pass in `rounds`."""

    @property
    def is_corpus_program(self) -> bool:
        return self.entry is not None and not self.is_near_miss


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
class SearchResult:
    """The answer to `Search`."""

    tally: Tally = field(default_factory=Tally)
    reached: Counter[str] = field(default_factory=Counter)
    failures: list[Evidence] = field(default_factory=list)
    programs: dict[int, ProgramTally] = field(default_factory=dict)
    """By position in the corpus."""
    leads: dict[Lead, list[tuple[str, int, int]]] = field(default_factory=dict)


@dataclass(frozen=True)
class Triage:
    """A failure to confirm or, with `seconds`, to reduce. It `improves` the finding that holds it unreduced."""

    evidence: Evidence
    seconds: float | None = None
    improves: str = ""
