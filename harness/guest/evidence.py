"""What a detailed run notes about the sites that it was asked about: callers, origin, elements and consumers."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Sequence
from typing import Any

from . import ranking, sites
from .control import Variant, paused
from .native import real_hash
from .sites import Site

_MAX_CALLERS = 6
_MAX_EXAMPLES = 256
_MAX_SHOWN = 64
_MAX_HASHES = 4096
_LONGEST_TEXT = 60


class Evidence:
    def __init__(self) -> None:
        self.consumers: dict[str, dict[str, Any]] = {}
        self.examples: dict[int, tuple[list[Any], int, Sequence[int] | None]] = {}
        self.created: dict[str, Any] | None = None
        self.follows = ranking.STEADY
        self.hashes: list[int] = []


def _about(variant: Variant, key: str) -> Evidence | None:
    if not variant.detail or key not in variant.rules:
        return None
    found: Evidence = variant.evidence.setdefault(key, Evidence())
    return found


def note_consumer(variant: Variant, key: str, consumer: Site | None) -> None:
    """`consumer` saw an order or a number that was decided under `key`."""
    evidence = _about(variant, key)
    if evidence is not None and consumer is not None and consumer.key not in evidence.consumers:
        stack = sites.callers(sys._getframe(), _MAX_CALLERS)
        evidence.consumers[consumer.key] = {"cause": consumer.cause, "places": consumer.places(), "stack": stack}


def note_hashes(variant: Variant, key: str, follows: int, items: Sequence[Any], at: Site | None = None) -> None:
    """With `at`, the hashes are filed under that consumer, as one rule covers every call of hash()."""
    evidence = _about(variant, key)
    if evidence is None:
        return
    if at is not None:
        evidence = variant.evidence.setdefault(at.key, Evidence())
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
    variant: Variant, site: Site, occurrence: int, collection: object, items: list[Any], order: Sequence[int] | None
) -> None:
    evidence = _about(variant, site.key)
    if evidence is None or order is None or len(evidence.examples) >= _MAX_EXAMPLES:
        return
    evidence.examples[occurrence] = items[:_MAX_SHOWN], len(items), order
    if evidence.created is None and "tracemalloc" in sys.modules:
        evidence.created = _origin(collection)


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


def _to_data(evidence: Evidence) -> dict[str, Any]:
    smallest = sorted(evidence.examples.items(), key=lambda entry: entry[1][1])
    if evidence.created:
        evidence.created["function"] = sites.function_at(evidence.created["file"], evidence.created["line"])
    return {
        "consumers": evidence.consumers,
        "created": evidence.created,
        "follows": ("steady", "unknown", "volatile")[evidence.follows],
        "hashes": evidence.hashes,
        "ranks_by_age": any(_has_look_alikes(items) for items, _, _ in evidence.examples.values()),
        "changed": list(evidence.examples),
        "sizes": [size for _, size, _ in evidence.examples.values()],
        "examples": [
            {"occurrence": occurrence, "size": size, "elements": list(map(shown, items)), "order": list(order or ())}
            for occurrence, (items, size, order) in itertools.islice(smallest, 2)
        ],
    }


def report(variant: Variant) -> dict[str, Any]:
    with paused():
        return {key: _to_data(evidence) for key, evidence in variant.evidence.items()}
