"""Iteration and `pop` of the real `set` and `frozenset` types, under the order in force.

The first site to walk a set decides its order. The set keeps that order, at every other site, until its size changes.
"""

from __future__ import annotations

import itertools
import operator
import sys
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from . import evidence, ranking, sites
from .control import Variant, state
from .native import patch_type, real_id
from .sites import Site

# Above this size a set's order is kept as a list, or taking one element at a time would cost a sort each.
LARGE = 64

_native_pop, _remove, _size = set.pop, set.remove, set.__len__
_second = operator.itemgetter(1)
_INTERCHANGEABLE = frozenset({int, str, bytes, float, bool})


class Decision:
    __slots__ = ("head", "native", "order", "owner", "queue", "serial", "site", "size")

    owner: weakref.ref[Any]
    serial: int
    size: int
    site: Site | None
    order: Sequence[int] | None
    native: bool  # CPython's own order is the decided one.
    queue: list[Any] | None
    head: int


_decisions: dict[int, Decision] = {}


def _interchangeable(item: object) -> bool:
    """May an equal object that was once in the set stand in for the one that is there now?"""
    if type(item) is tuple:
        return all(map(_interchangeable, item))
    return type(item) in _INTERCHANGEABLE or ranking.hashed_by_identity(item)


def _in_force(collection: Any, size: int, variant: Variant) -> Decision | None:
    decision = _decisions.get(real_id(collection))
    if decision is None or decision.owner() is not collection:
        return None
    if decision.size != size:
        lasting = decision.native or decision.queue is not None
        if not (lasting and size > LARGE and decision.size > LARGE and size < 2 * decision.size):
            return None
    if decision.site is None:
        # Nobody under test chose this order (the compiler walks constants, too), so it binds nobody who is.
        return decision if size > LARGE and decision.serial == variant.serial else None
    if decision.serial != variant.serial:
        if decision.serial not in state.settled:
            return None
        variant.inherited = True
    return decision


def _decide(collection: Any, items: list[Any], variant: Variant) -> Decision:
    """Rank `items` in place and choose how this set departs from that."""
    follows = ranking.rank(items)
    decision = Decision()
    decision.size = size = len(items)
    decision.serial = variant.serial
    decision.site = decision.order = decision.queue = None
    if not state.paused:
        source = "set" if follows else "steady set"
        decision.site = site = sites.locate(sys._getframe(2), source, collection)
        if site is not None:
            occurrence, decision.order = variant.permutation(site, size)
            if variant.detail:
                evidence.note_order(variant, site, occurrence, collection, items, decision.order)
                evidence.note_hashes(variant, site.key, follows, items)
    # Text that no chosen code walks is left to the hash seed, which is then the only way to vary it.
    left_alone = decision.site is None and not state.paused and all(type(item) is str for item in items)
    decision.native = left_alone or (not follows and decision.order is None)
    address = real_id(collection)
    if size > LARGE and not decision.native and not variant.follows_consumers and all(map(_interchangeable, items)):
        decision.queue, decision.head = _permuted(items, decision.order), 0
        decision.owner = weakref.ref(collection, lambda _: _decisions.pop(address, None))
    else:
        decision.owner = weakref.ref(collection)
    return decision


def _permuted(items: list[Any], order: Sequence[int] | None) -> list[Any]:
    return items if order is None else list(map(items.__getitem__, order))


def _hidden_here(collection: Any, decision: Decision, variant: Variant) -> bool:
    """Note who sees a permuted set, and say whether this consumer is to see the base order instead."""
    if decision.order is None or decision.site is None or state.paused:
        return False
    consumer = sites.locate(sys._getframe(), decision.site.source, collection)
    evidence.note_consumer(variant, decision.site.key, consumer)
    return not variant.shows(consumer)


def _arrange(collection: Any, size: int, walk: Callable[[Any], Iterator[Any]]) -> tuple[Decision, list[Any] | None]:
    """The decision for a set and, unless that holds the order itself, the elements in order."""
    variant = state.variant
    decision = _in_force(collection, size, variant)
    if decision is None:
        items = list(walk(collection))
        decision = _decisions[real_id(collection)] = _decide(collection, items, variant)
    elif decision.native or decision.queue is not None:
        return decision, None
    else:
        items = list(walk(collection))
        ranking.rank(items)
    if decision.native or decision.queue is not None:
        return decision, None
    if variant.follows_consumers and _hidden_here(collection, decision, variant):
        return decision, items
    return decision, _permuted(items, decision.order)


def _leader(collection: Any, decision: Decision, queue: list[Any]) -> Any:
    """The first element of a large set. Elements that joined it since the decision wait at the back."""
    contains = (set if isinstance(collection, set) else frozenset).__contains__
    while decision.head < len(queue) and not contains(collection, queue[decision.head]):
        decision.head += 1
    if decision.head == len(queue):
        queue, decision.head = _newcomers(collection, decision, []), 0
        decision.queue = queue
    return queue[decision.head]


def _newcomers(collection: Any, decision: Decision, known: list[Any]) -> list[Any]:
    items = list(itertools.filterfalse(frozenset(known).__contains__, ranking.members(collection)))
    if items:
        ranking.rank(items)
    return items if decision.order is None else items[::-1]


def _queued(collection: Any, decision: Decision, size: int) -> Iterator[Any]:
    yield _leader(collection, decision, decision.queue or [])
    contains = (set if isinstance(collection, set) else frozenset).__contains__.__get__(collection)
    live = list(filter(contains, (decision.queue or [])[decision.head :]))
    if len(live) < size:
        live += _newcomers(collection, decision, live)
    decision.queue, decision.head = live, 0
    yield from itertools.islice(live, 1, None)


def _iteration(walk: Callable[[Any], Iterator[Any]], measure: Callable[[Any], int]) -> Callable[[Any], Iterator[Any]]:
    def __iter__(self: Any) -> Iterator[Any]:
        size = measure(self)
        if size < 2 or state.variant.native:
            return walk(self)
        decision, items = _arrange(self, size, walk)
        if decision.native:
            return walk(self)
        ordered = _queued(self, decision, size) if items is None else items
        # The real iterator runs alongside, so that a set that changes size still raises as it always did.
        return map(_second, zip(walk(self), ordered))  # noqa: B905

    return __iter__


def pop(self: set[Any]) -> Any:
    """Remove and return an arbitrary set element."""
    size = _size(self)
    if size < 2 or state.variant.native:
        return _native_pop(self)
    decision, items = _arrange(self, size, ranking.members)
    if decision.native:
        item = _native_pop(self)
    else:
        item = _leader(self, decision, decision.queue or []) if items is None else items[0]
        try:
            _remove(self, item)
        except (KeyError, TypeError):  # Its hash changed after it was added, so only CPython can reach it.
            item = _native_pop(self)
    if size <= LARGE:
        _decisions.pop(real_id(self), None)
    return item


def install() -> None:
    for owner in (set, frozenset):
        method = _iteration(owner.__iter__, owner.__len__)
        method.__qualname__ = f"{owner.__name__}.__iter__"
        patch_type(owner, "__iter__", method)
    pop.__qualname__, pop.__module__ = "set.pop", "builtins"
    patch_type(set, "pop", pop)
