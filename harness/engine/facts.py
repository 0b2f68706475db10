"""What a guest reports about a run besides its outcome: the sites that it met, and whatever it was asked to watch."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from anyorder.harness.findings import Place
from anyorder.harness.guest.core.sites import Source


def _places(listed: Iterable[Mapping[str, Any]]) -> tuple[Place, ...]:
    return tuple(map(Place.from_data, listed))


class SiteUse(NamedTuple):
    """What one run met at one site. The site's key is only a name: all that is known of the site is here."""

    met: int  # Collections of two or more elements, or numbers drawn.
    largest: int  # The size of the largest collection, or 0 for a source of numbers.
    changed: int  # Collections that were not in the base order.
    source: Source
    inside: str  # The package that took the order, if chosen code only called it.
    is_users: bool  # One of its lines is outside the installed packages.

    @property
    def is_graph(self) -> bool:
        return self.source in ("graph", "graph read first")


def site_uses(data: Mapping[str, Sequence[Any]]) -> dict[str, SiteUse]:
    return {key: SiteUse(*use) for key, use in data.items()}


@dataclass(frozen=True)
class Consumer:
    """A site that saw an order which was decided at the same site or at another."""

    source: Source
    cause: str  # Names its code without line numbers. Finding ids are made from it.
    module: str
    places: tuple[Place, ...]  # Its own line, then the lines that handed it the collection.
    stack: tuple[Place, ...]  # The chosen frames when it was first met, innermost first.
    visits: Mapping[str, tuple[Place, ...]]  # Each distinct stack that it was met with, by checksum.
    operands: Sequence[str]  # The sets on its line that it saw reordered, by name or expression.

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Consumer:
        visits = {checksum: _places(stack) for checksum, stack in data["visits"].items()}
        return cls(**{**data, "places": _places(data["places"]), "stack": _places(data["stack"]), "visits": visits})


@dataclass(frozen=True)
class ShownCollection:
    """One reordered collection, with its elements as text in the base order."""

    occurrence: int
    size: int
    elements: Sequence[str]
    order: Sequence[int]
    fingerprint: int  # The same for equal collections in every process.
    was_traced: bool  # It was made while allocations were traced.


@dataclass(frozen=True)
class SiteEvidence:
    """What a detailed run noted at one site."""

    consumers: Mapping[str, Consumer] = field(default_factory=dict)
    origins: Mapping[int, Place] = field(default_factory=dict)  # Where reordered sets were made, by fingerprint.
    follows: Literal["steady", "unknown", "volatile"] = "steady"  # Whether its hashes differ between processes.
    hashes: Sequence[int] = ()  # Kept only where that is unknown.
    ranks_by_age: bool = False  # Some elements differ in nothing but when they were made.
    sizes: Mapping[int, int] = field(default_factory=dict)  # Of the reordered collections, by occurrence.
    operands: Mapping[int, str] = field(default_factory=dict)  # Which set on the line each collection was.
    examples: tuple[ShownCollection, ...] = ()  # The smallest that were reordered.

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> SiteEvidence:
        converted = {
            "consumers": {key: Consumer.from_data(each) for key, each in data["consumers"].items()},
            "origins": {fingerprint: Place.from_data(place) for fingerprint, place in data["origins"]},
            "operands": dict(data["operands"]),
            "sizes": dict(data["sizes"]),
            "examples": tuple(ShownCollection(**each) for each in data["examples"]),
        }
        return cls(**{**data, **converted})


@dataclass(frozen=True)
class GraphFacts:
    """For `--vary graphs`. `sequences` and `readers` are in the form of an `Arranger`'s report."""

    sequences: Sequence[Mapping[str, Any]] = ()
    readers: Mapping[str, Sequence[Mapping[str, Any]]] = field(default_factory=dict)
    failure: str = ""  # Why a graph could not be rebuilt in another order.
    # For each short sequence that must stay topological: site, occurrence, and the positions that each item needs.
    needs: Sequence[tuple[str, int, Sequence[Sequence[int]]]] = ()


@dataclass(frozen=True)
class HistoryFacts:
    """For `--vary history`: the variables that earlier calls changed."""

    changed: Sequence[str] = ()
    counters: Sequence[str] = ()  # Those of them that hold a number which has moved.
    places: Mapping[str, tuple[Place, ...]] = field(default_factory=dict)  # The line that changes each, and callers.

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> HistoryFacts:
        return cls(**{**data, "places": {name: _places(each) for name, each in data.get("places", {}).items()}})


class TrailStep(NamedTuple):
    """One executed statement, with checksums of the values that it read, left in variables, and returned or printed."""

    place: Place
    read: Sequence[int]
    left: Sequence[int]
    given: Sequence[int]
    reads_clock: bool
    calls_extension: bool  # Native code from outside the standard library.


@dataclass(frozen=True)
class TrailFacts:
    """Every statement of chosen code that a run executed. Empty if there were too many."""

    steps: Sequence[TrailStep] = ()
    has_threads: bool = False

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> TrailFacts:
        places = _places(data["places"])
        return cls([TrailStep(places[number], *rest) for number, *rest in data["steps"]], data["threads"])


class Unfollowed(NamedTuple):
    """A program that the target started, and that the engine could not get into."""

    program: str
    why: str
    is_python: bool  # If not, it is a program that may have started a Python unseen.


@dataclass(frozen=True)
class ChildFacts:
    """About the programs that a run started."""

    started: bool = False
    pythons: int = 0  # Those of them that took part in the run.
    unfollowed: tuple[Unfollowed, ...] = ()

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> ChildFacts:
        unfollowed = dict.fromkeys(Unfollowed(**each) for each in data["unfollowed"])
        return cls(**{**data, "unfollowed": tuple(unfollowed)})


@dataclass(frozen=True)
class Facts:
    """The guest's reply has a key for each field. The defaults stand for a run that did not look, or died."""

    cpu: float | None = None  # Seconds of processor time in the target's process and the programs that it ran.
    modules: int = 0  # How many were imported by the end.
    loaded: Sequence[str] = ()  # The chosen packages among them.
    entry: Place | None = None  # The target function.
    chosen_frames: tuple[Place, ...] = ()  # The frames of its exception that are in chosen code, innermost first.
    inherited: bool = False  # It met a collection whose order was settled before this run.
    native: bool = False  # Native code or another program may have taken an order.
    forkable: bool = False  # It left no thread or child process running.
    calls: int | None = None  # Of Python functions, if they were counted.
    reached: Sequence[tuple[str, int, int]] = ()  # File, line and level, of the lines that were traced.
    choosing: Sequence[str] = ()  # The sites that gave those lines a choice.
    evidence: Mapping[str, SiteEvidence] = field(default_factory=dict)
    children: ChildFacts = ChildFacts()
    graphs: GraphFacts = GraphFacts()
    history: HistoryFacts = HistoryFacts()
    trail: TrailFacts = TrailFacts()
    adapter: Mapping[str, Any] = field(default_factory=dict)  # What an adapter left in `invoke.adapter_facts`.

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Facts:
        # Not by cattrs: importing it would add a twentieth to the time of a small check.
        return cls(**{key: _READERS[key](value) if key in _READERS else value for key, value in data.items()})


_READERS: Mapping[str, Callable[[Any], Any]] = {
    "entry": Place.from_data,
    "chosen_frames": _places,
    "evidence": lambda data: {site: SiteEvidence.from_data(each) for site, each in data.items()},
    "children": ChildFacts.from_data,
    "graphs": lambda data: GraphFacts(**data),
    "history": HistoryFacts.from_data,
    "trail": TrailFacts.from_data,
}
