"""What a detailed run notes about the sites that it was asked about: callers, origin, elements and consumers."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Sequence
from typing import Any

from . import ranking, sites
from .control import RunningOrder, paused
from .native import real_hash
from .sites import Site

_MAX_VISITS = 64  # Chains of callers for one site. Six runs choose among them.
_MAX_SIGHTINGS = 20_000  # Of one site, after which its callers are no longer read.
_MAX_EXAMPLES = 256  # Collections at one site. Eight runs choose among them.
_MAX_SHOWN = 64  # Elements of each.
_MAX_HASHES = 4096
_LONGEST_TEXT = 60
_FOLLOWS = ("steady", "unknown", "volatile")


class SiteNotes:
    """What has been noted about one site."""

    def __init__(self) -> None:
        self.consumers: dict[str, dict[str, Any]] = {}
        self.examples: dict[int, tuple[list[Any], int, Sequence[int] | None]] = {}
        self.created: dict[str, Any] | None = None
        self.follows = ranking.STEADY
        self.hashes: list[int] = []
        self.sightings = 0

    def extent(self) -> tuple[int, ...]:
        """Changes whenever something new has been noted."""
        visits = sum(len(consumer["visits"]) for consumer in self.consumers.values())
        return visits, len(self.examples), self.follows, len(self.hashes).bit_length()


def _about(variant: RunningOrder, key: str) -> SiteNotes | None:
    if not variant.detail or key not in variant.rules:
        return None
    found: SiteNotes = variant.evidence.setdefault(key, SiteNotes())
    return found


def note_consumer(variant: RunningOrder, key: str, consumer: Site | None) -> None:
    """`consumer` saw an order or a number that was decided under `key`."""
    evidence = _about(variant, key)
    if evidence is None or consumer is None:
        return
    frame, known = sys._getframe(), evidence.consumers.get(consumer.key)
    evidence.sightings += 1
    if known is None:
        stack = sites.callers(frame, sites.MAX_CALLERS)
        visits = {str(sites.visit(frame)): stack}
        evidence.consumers[consumer.key] = {
            "source": consumer.source,
            "cause": consumer.cause,
            "module": consumer.spots[0].module,
            "places": consumer.places(),
            "stack": stack,
            "visits": visits,
        }
    elif len(known["visits"]) < _MAX_VISITS and evidence.sightings < _MAX_SIGHTINGS:
        visit = str(sites.visit(frame))
        if visit not in known["visits"]:
            known["visits"][visit] = sites.callers(frame, sites.MAX_CALLERS)
    if variant.post:
        variant.post(key)


def note_hashes(variant: RunningOrder, key: str, follows: int, items: Sequence[Any], at: Site | None = None) -> None:
    """With `at`, the hashes are filed under that consumer, as one rule covers every call of hash()."""
    evidence = _about(variant, key)
    if evidence is None:
        return
    if at is not None:
        evidence = variant.evidence.setdefault(at.key, SiteNotes())
    evidence.follows = max(evidence.follows, follows)
    if follows == ranking.UNKNOWN:
        with paused():
            room = _MAX_HASHES - len(evidence.hashes)
            evidence.hashes += [_hash_or_zero(item) for item in items[:room]]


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
    evidence = _about(variant, site.key)
    if evidence is None or order is None or len(evidence.examples) >= _MAX_EXAMPLES:
        return
    evidence.examples[occurrence] = items[:_MAX_SHOWN], len(items), order
    if evidence.created is None and "tracemalloc" in sys.modules:
        evidence.created = _origin(collection)
    if variant.post:
        variant.post(site.key)


def _origin(collection: object) -> dict[str, Any] | None:
    for frame in reversed(sys.modules["tracemalloc"].get_object_traceback(collection) or ()):
        if sites.file_kinds.get(frame.filename) == sites.CHOSEN:
            return sites.place_in(frame.filename, frame.lineno, "", "created")
    return None


def shown(item: object) -> str:
    try:
        text = ranking.description(item) if type(item).__repr__ is object.__repr__ else repr(item)
    except Exception:
        text = type(item).__name__
    text = " ".join(text[: 4 * _LONGEST_TEXT].split())
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 3] + "..."


def _has_look_alikes(items: list[Any]) -> bool:
    descriptions = [ranking.description(item) for item in items if ranking.hashed_by_identity(item)]
    return len(dict.fromkeys(descriptions)) < len(descriptions)


@paused()
def to_data(evidence: SiteNotes) -> dict[str, Any]:
    smallest = sorted(evidence.examples.items(), key=lambda entry: entry[1][1])
    if evidence.created:
        evidence.created["function"] = sites.function_at(evidence.created["file"], evidence.created["line"])
    return {
        "consumers": evidence.consumers,
        "created": evidence.created,
        "follows": _FOLLOWS[evidence.follows],
        "hashes": evidence.hashes,
        "ranks_by_age": any(_has_look_alikes(items) for items, _, _ in evidence.examples.values()),
        "sizes": [[occurrence, size] for occurrence, (_, size, _) in evidence.examples.items()],
        "examples": [
            {"occurrence": occurrence, "size": size, "elements": list(map(shown, items)), "order": list(order or ())}
            for occurrence, (items, size, order) in itertools.islice(smallest, 2)
        ],
    }


def joined(ours: dict[str, Any] | None, theirs: dict[str, Any]) -> dict[str, Any]:
    """What two processes noted about one site."""
    if ours is None:
        return theirs
    return {
        "consumers": theirs["consumers"] | ours["consumers"],
        "created": ours["created"] or theirs["created"],
        "follows": max(ours["follows"], theirs["follows"], key=_FOLLOWS.index),
        "hashes": ours["hashes"] + theirs["hashes"],
        "ranks_by_age": ours["ranks_by_age"] or theirs["ranks_by_age"],
        "sizes": sorted(dict(ours["sizes"] + theirs["sizes"]).items()),
        "examples": sorted(ours["examples"] + theirs["examples"], key=lambda example: example["size"])[:2],
    }
