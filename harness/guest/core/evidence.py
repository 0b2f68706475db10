"""What a detailed run notes about the sites that it was asked about: callers, origin, elements and consumers.

`to_data` gives the fields of the host's `SiteEvidence`.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import origins, ranking, sites
from .control import RunningOrder, paused
from .labels import labels_of
from .native import real_hash
from .operands import operand_of
from .sites import Site

_MAX_VISITS = 64  # Chains of callers for one site. Six runs choose among them.
_MAX_SIGHTINGS = 20_000  # Of one site, after which its callers are no longer read.
_MAX_COLLECTIONS = 256  # At one site. Eight runs choose among them.
_MAX_SHOWN = 64  # Elements of each.
_MAX_EXAMPLES = 2
_MAX_HASHES = 4096
_LONGEST_LABEL = 60
_FOLLOWS = ("steady", "unknown", "volatile")


class _Reordered(NamedTuple):
    """A collection that was not in the base order. `items` are its first elements in that order."""

    items: list[Any]
    size: int
    order: Sequence[int]
    fingerprint: int  # The same for equal collections in every process.
    origin: origins.Line | None
    was_traced: bool


class SiteNotes:
    """What has been noted about one site."""

    def __init__(self) -> None:
        self.consumers: dict[str, dict[str, Any]] = {}
        self.reordered: dict[int, _Reordered] = {}  # By occurrence, as are the operands.
        self.operands: dict[int, str] = {}
        self.follows = ranking.STEADY
        self.hashes: list[int] = []
        self.sightings = 0

    def extent(self) -> tuple[int, ...]:
        """Changes whenever something new has been noted."""
        seen = sum(len(consumer["visits"]) + len(consumer["operands"]) for consumer in self.consumers.values())
        return seen, len(self.reordered), self.follows, len(self.hashes).bit_length()


def _notes_on(variant: RunningOrder, key: str) -> SiteNotes | None:
    if not variant.detail or key not in variant.rules:
        return None
    found: SiteNotes = variant.evidence.setdefault(key, SiteNotes())
    return found


def note_consumer(variant: RunningOrder, key: str, consumer: Site | None, walked_set: object = None) -> None:
    """`consumer` saw an order or a number that was decided at the site `key`."""
    notes = _notes_on(variant, key)
    if notes is None or consumer is None:
        return
    frame = sys._getframe()
    notes.sightings += 1
    is_first = consumer.key not in notes.consumers
    if is_first:
        notes.consumers[consumer.key] = {
            "source": consumer.source,
            "cause": consumer.cause,
            "module": consumer.spots[0].module,
            "places": consumer.places(),
            "stack": sites.callers(frame, sites.MAX_CALLERS),
            "visits": {},
            "operands": [],
        }
    known = notes.consumers[consumer.key]
    if is_first or (len(known["visits"]) < _MAX_VISITS and notes.sightings < _MAX_SIGHTINGS):
        visit = str(sites.visit(frame))
        if visit not in known["visits"]:
            known["visits"][visit] = sites.callers(frame, sites.MAX_CALLERS)
    if walked_set is not None and (is_first or notes.sightings < _MAX_COLLECTIONS):
        operand = operand_of(walked_set, consumer)
        if operand not in known["operands"]:
            known["operands"].append(operand)
    if variant.post:
        variant.post(key)


def note_hashes(variant: RunningOrder, key: str, follows: int, items: Sequence[Any], at: Site | None = None) -> None:
    """With `at`, the hashes are filed under that consumer, as one rule covers every call of hash()."""
    notes = _notes_on(variant, key)
    if notes is None:
        return
    if at is not None:
        notes = variant.evidence.setdefault(at.key, SiteNotes())
    notes.follows = max(notes.follows, follows)
    if follows == ranking.UNKNOWN:
        with paused():
            room = _MAX_HASHES - len(notes.hashes)
            notes.hashes += [_hash_or_zero(item) for item in items[:room]]


def _hash_or_zero(item: object) -> int:
    try:
        return real_hash(item)
    except Exception:  # It was hashable when it entered the set, and has been changed since.
        return 0


def note_order(
    variant: RunningOrder,
    site: Site,
    occurrence: int,
    collection: object,
    items: list[Any],
    order: Sequence[int] | None,
) -> None:
    """`items` are the collection's elements in the base order, and `order` is None if it keeps that."""
    notes = _notes_on(variant, site.key)
    if notes is None:
        return
    is_set = isinstance(collection, (set, frozenset))
    if is_set and len(notes.operands) < _MAX_COLLECTIONS:
        notes.operands[occurrence] = operand_of(collection, site)
    if order is None or len(notes.reordered) >= _MAX_COLLECTIONS:
        return
    origin = origins.origin_of(collection, site) if is_set and origins.is_tracing() else None
    fingerprint, was_traced = ranking.fingerprint(items), origins.was_traced(collection)
    notes.reordered[occurrence] = _Reordered(items[:_MAX_SHOWN], len(items), order, fingerprint, origin, was_traced)
    if variant.post:
        variant.post(site.key)


def shown(item: object) -> str:
    """The label of a graph's node. Stored presentations rank nodes by it, so its form is fixed."""
    try:
        text = ranking.description(item) if type(item).__repr__ is object.__repr__ else repr(item)
    except Exception:
        text = type(item).__name__
    text = " ".join(text[: 4 * _LONGEST_LABEL].split())
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 3] + "..."


def _has_look_alikes(items: list[Any]) -> bool:
    descriptions = [ranking.description(item) for item in items if ranking.hashed_by_identity(item)]
    return len(dict.fromkeys(descriptions)) < len(descriptions)


def _example(occurrence: int, collection: _Reordered) -> dict[str, Any]:
    return {
        "occurrence": occurrence,
        "size": collection.size,
        "elements": labels_of(collection.items),
        "order": list(collection.order),
        "fingerprint": collection.fingerprint,
        "was_traced": collection.was_traced,
    }


@paused()
def to_data(notes: SiteNotes) -> dict[str, Any]:
    smallest = sorted(notes.reordered.items(), key=lambda entry: entry[1].size)
    made_at = {each.fingerprint: each.origin for _, each in reversed(smallest) if each.origin}
    return {
        "consumers": notes.consumers,
        "origins": [[fingerprint, origins.place_of(origin)] for fingerprint, origin in made_at.items()],
        "follows": _FOLLOWS[notes.follows],
        "hashes": notes.hashes,
        "ranks_by_age": any(_has_look_alikes(each.items) for each in notes.reordered.values()),
        "sizes": [[occurrence, each.size] for occurrence, each in notes.reordered.items()],
        "operands": [list(entry) for entry in notes.operands.items()],
        "examples": [_example(*entry) for entry in smallest[:_MAX_EXAMPLES]],
    }


def joined(ours: dict[str, Any] | None, theirs: dict[str, Any]) -> dict[str, Any]:
    """What two processes noted about one site."""
    if ours is None:
        return theirs
    return {
        "consumers": theirs["consumers"] | ours["consumers"],
        "origins": theirs["origins"] + ours["origins"],
        "follows": max(ours["follows"], theirs["follows"], key=_FOLLOWS.index),
        "hashes": ours["hashes"] + theirs["hashes"],
        "ranks_by_age": ours["ranks_by_age"] or theirs["ranks_by_age"],
        "sizes": sorted(dict(ours["sizes"] + theirs["sizes"]).items()),
        "operands": theirs["operands"] + ours["operands"],
        "examples": sorted(ours["examples"] + theirs["examples"], key=lambda each: each["size"])[:_MAX_EXAMPLES],
    }
