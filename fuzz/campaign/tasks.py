"""What a campaign asks of its workers, and what they answer. All of it is plain data that stands alone."""

from __future__ import annotations

import traceback
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from anyorder.fuzz.judge.witness import Witness
from anyorder.fuzz.targets import Case, Description, Subject


@dataclass
class PassTally:
    applications: int = 0
    programs: int = 0
    tried: int = 0
    """How many fresh programs it ran on by itself, and in `hits`, to how many of those it applied."""
    hits: int = 0
    sites: set[str] = field(default_factory=set)


@dataclass
class Tally:
    programs: int = 0
    variants: int = 0
    tested: int = 0
    """The variants in which a pass did something, and its output was found correct."""
    sites: set[str] = field(default_factory=set)
    passes: dict[str, PassTally] = field(default_factory=dict)
    counters: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)

    def of(self, pass_name: str) -> PassTally:
        return self.passes.setdefault(pass_name, PassTally())

    def add(self, other: Tally) -> None:
        self.programs += other.programs
        self.variants += other.variants
        self.tested += other.tested
        self.sites |= other.sites
        self.counters.update(other.counters)
        for reason, count in other.skipped.items():
            self.skip(reason, count)
        for name, theirs in other.passes.items():
            ours = self.of(name)
            ours.applications += theirs.applications
            ours.programs += theirs.programs
            ours.tried += theirs.tried
            ours.hits += theirs.hits
            ours.sites |= theirs.sites

    def skip(self, reason: str, count: int = 1) -> None:
        is_listed = reason in self.skipped or len(self.skipped) < _MAX_REASONS
        self.skipped[reason if is_listed else "other reasons"] += count


_MAX_REASONS = 100
OWN_FAULT = "anyorder itself failed"


def own_fault() -> str:
    """The exception being handled, as one line."""
    return f"{OWN_FAULT}: {' '.join(traceback.format_exc(limit=-1).split())}"


@dataclass(frozen=True)
class Prepare:
    corpus: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Prepared:
    description: Description
    subjects: tuple[Subject, ...]
    notes: tuple[str, ...]
    batch: int


@dataclass(frozen=True)
class Conclude:
    counters: dict[str, int]


@dataclass(frozen=True)
class Recipe:
    """How to get one program: from the corpus, by nudging a specimen, or else afresh."""

    number: int
    seed: int
    subject: Subject | None = None
    is_revisit: bool = False
    focus: str = ""
    """The pass that it is mostly or, with a specimen, only meant for."""
    specimen: Subject | None = None


@dataclass(frozen=True)
class Search:
    recipes: tuple[Recipe, ...]
    weights: dict[str, float]
    seconds: float | None = None
    cover: bool = True
    """Whether to trace the branches that some of the programs take."""
    one_by_one: bool = False
    """Set once a worker was lost over it, so that the next loss points at one program."""
    wanted_specimens: tuple[str, ...] = ()
    """The passes for which to cut one out, if they apply."""
    sought: tuple[str, ...] = ()
    """The passes to run on every generated program, since they have no specimen yet."""


@dataclass(frozen=True)
class Suspect:
    """A failure that is yet to be reduced, in the shape in which campaign folders hold it."""

    witness: Witness


@dataclass
class Searched:
    tally: Tally = field(default_factory=Tally)
    reached: Counter[str] = field(default_factory=Counter)
    suspects: list[Suspect] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    specimens: list[Case] = field(default_factory=list)


@dataclass(frozen=True)
class Triage:
    witness: Witness
    seconds: float
    """For reducing. With none left, the failure is still blamed and reported."""
