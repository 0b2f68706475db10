"""Iteration and `pop` of the real `set` and `frozenset` types, under the order in force.

The first site to walk a set decides its order. The set keeps that order, at every other site, until its size changes.
"""

from __future__ import annotations

import itertools
import operator
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ..core import evidence, ranking, sites
from ..core.control import RunningOrder, SiteCounts, state
from ..core.native import patch_type, real_id
from ..core.rules import MANY
from ..core.sites import Site

# Above this size a set's order is kept as a list, or taking one element at a time would cost a sort each.
LARGE = 64
_OFTEN = 8  # Walks of one set, after which its elements are kept in order. That may keep a removed one alive a while.

_native_pop, _remove, _size = set.pop, set.remove, set.__len__
_thread, _frame, _is = threading.get_ident, sys._getframe, operator.is_
_all_text, _all_numbers = frozenset({str}).issuperset, frozenset({int, bool, float}).issuperset
_second = operator.itemgetter(1)
_INTERCHANGEABLE = frozenset({int, str, bytes, float, bool})


class Decision(weakref.ref[Any]):
    """A weak reference to a set, with the order that it has been given and by whom."""

    serial: int
    size: int
    site: Site | None = None
    order: Sequence[int] | None = None
    native: bool  # CPython's own order is the decided one.
    queue: list[Any] | None = None
    head = walks = 0
    walked: tuple[list[Any], list[Any]] | None = None  # If it is walked often: its elements as stored, and in order.


class _FastPath(NamedTuple):
    """At a site that has met very many sets, all further ones of one size share this decision."""

    use: SiteCounts
    decision: type[Decision]  # Holds all but the set, so that one call makes a decision.
    pick: Callable[[list[Any]], Any] | None
    follows: bool


_decisions: dict[int, Decision] = {}


def _interchangeable(item: object) -> bool:
    """Whether an equal object that was once in the set may be handed out for the one that is there now."""
    if type(item) is tuple:
        return all(map(_interchangeable, item))
    return type(item) in _INTERCHANGEABLE or ranking.hashed_by_identity(item)


def _in_force(collection: Any, size: int, variant: RunningOrder) -> Decision | None:
    decision = _decisions.get(real_id(collection))
    if decision is None or decision() is not collection:
        return None
    if decision.size != size:
        lasting = decision.native or decision.queue is not None
        if not (lasting and size > LARGE and decision.size > LARGE and size < 2 * decision.size):
            return None
    if decision.site is None:
        # Code that is not under test walked it first, as the compiler does with constants. That fixes no order.
        return decision if size > LARGE and decision.serial == variant.serial else None
    if decision.serial != variant.serial:
        if decision.serial not in state.settled:
            return None
        variant.inherited = True
    return decision


def _positions(as_stored: list[Any] | None, ranked: list[Any]) -> list[int] | None:
    if as_stored is None:
        return None
    rank_of = {real_id(item): rank for rank, item in enumerate(ranked)}
    return [rank_of[real_id(item)] for item in as_stored]


def _decide(collection: Any, items: list[Any], variant: RunningOrder) -> Decision:
    """Rank `items` in place and choose how this set departs from that."""
    as_stored = list(items) if variant.wants_stored_order else None
    follows, size, address = ranking.rank(items), len(items), real_id(collection)
    decision = Decision(collection, (lambda _: _decisions.pop(address, None)) if size > LARGE else None)
    decision.size, decision.serial = size, variant.serial
    if not state.paused:
        source: sites.Source = "set" if follows else "steady set"
        decision.site = site = sites.locate(_frame(2), source, collection)
        if site is not None:
            number = None if variant.thread == _thread() else ranking.fingerprint(items)
            occurrence, decision.order = variant.permutation(site, size, number, _positions(as_stored, items))
            if variant.detail:
                evidence.note_hashes(variant, site.key, follows, items)
                evidence.note_order(variant, site, occurrence, collection, items, decision.order)
            elif number is None and variant.uses[site.key].count > MANY + 1 and size <= LARGE and as_stored is None:
                _add_fast_path(decision, site, bool(follows), variant)
    # Text that no chosen code walks is left to the hash seed, which is then the only way to vary it.
    left_alone = decision.site is None and not state.paused and all(type(item) is str for item in items)
    decision.native = left_alone or (not follows and decision.order is None)
    if size > LARGE and not decision.native and not variant.follows_consumers and all(map(_interchangeable, items)):
        decision.queue = _permuted(items, decision.order)
    return decision


def _add_fast_path(decision: Decision, site: Site, follows: bool, variant: RunningOrder) -> None:
    use, order, spot = variant.uses[site.key], decision.order, site.spots[0]
    is_direct = spot.own_sites.get(site.source) is site
    key = (spot.position if is_direct else site), decision.size
    if key not in variant.fast_paths and not (variant.follows_consumers or use.rule.only or use.rule.positions):
        shared = {**vars(decision), "native": not follows and order is None}
        pick = operator.itemgetter(*order) if order else None
        variant.fast_paths[key] = _FastPath(use, type("Decision", (Decision,), shared), pick, follows)


def _permuted(items: list[Any], order: Sequence[int] | None) -> list[Any]:
    return items if order is None else list(map(items.__getitem__, order))


def _hidden_here(collection: Any, decision: Decision, variant: RunningOrder) -> bool:
    """Note who sees a permuted set, and say whether this consumer is to see the base order instead."""
    if decision.order is None or decision.site is None or state.paused:
        return False
    consumer = sites.locate(sys._getframe(), decision.site.source, collection)
    evidence.note_consumer(variant, decision.site.key, consumer, collection)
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
        decision.walks += 1
        if decision.walks >= _OFTEN and decision.serial == variant.serial and not variant.follows_consumers:
            decision.walked = list(walk(collection)), _permuted(items, decision.order)
    if decision.native or decision.queue is not None:
        return decision, None
    if variant.follows_consumers and _hidden_here(collection, decision, variant):
        return decision, items
    return decision, _permuted(items, decision.order)


def _first_element(collection: Any, decision: Decision, queue: list[Any]) -> Any:
    """The first element of a large set. Elements that joined it since the decision wait at the back."""
    contains = (set if isinstance(collection, set) else frozenset).__contains__
    while decision.head < len(queue) and not contains(collection, queue[decision.head]):
        decision.head += 1
    if decision.head == len(queue):
        queue, decision.head = _added_since(collection, decision, []), 0
        decision.queue = queue
    return queue[decision.head]


def _added_since(collection: Any, decision: Decision, known: list[Any]) -> list[Any]:
    items = list(itertools.filterfalse(frozenset(known).__contains__, ranking.members(collection)))
    if items:
        ranking.rank(items)
    return items if decision.order is None else items[::-1]


def _queued(collection: Any, decision: Decision, size: int) -> Iterator[Any]:
    yield _first_element(collection, decision, decision.queue or [])
    contains = (set if isinstance(collection, set) else frozenset).__contains__.__get__(collection)
    live = list(filter(contains, (decision.queue or [])[decision.head :]))
    if len(live) < size:
        live += _added_since(collection, decision, live)
    decision.queue, decision.head = live, 0
    yield from itertools.islice(live, 1, None)


def _iteration(walk: Callable[[Any], Iterator[Any]], measure: Callable[[Any], int]) -> Callable[[Any], Iterator[Any]]:
    def __iter__(self: Any) -> Iterator[Any]:
        size = measure(self)
        variant = state.variant
        if size < 2 or variant.native:
            return walk(self)
        # The two cases that fill a hot loop come first: a set that is unchanged, and one of very many new ones.
        address = real_id(self)
        decision = _decisions.get(address)
        if decision is not None and decision() is self:
            if decision.serial == variant.serial and decision.size == size and decision.site is not None:
                if decision.native:
                    return walk(self)
                if decision.walked and all(map(_is, walk(self), decision.walked[0])):
                    return map(_second, zip(walk(self), decision.walked[1]))  # noqa: B905
        elif (fast_paths := variant.fast_paths) and not state.paused and variant.thread == _thread():
            frame, ranked = _frame(1), [*walk(self)]
            if type(ranked[0]) is str and _all_text(map(type, ranked)):
                ranked.sort()
                follows = True
            else:
                follows = not _all_numbers(map(type, ranked)) and ranking.rank(ranked) != ranking.STEADY
            fast_path = fast_paths.get(((real_id(frame.f_code), frame.f_lasti), size)) or fast_paths.get(
                (sites.locate(frame, "set" if follows else "steady set", self), size)
            )
            if fast_path is not None and fast_path.follows == follows:
                use, decided, pick, _ = fast_path
                use.count += 1
                _decisions[address] = decided(self)
                if pick is None and not follows:
                    return walk(self)
                return iter(pick(ranked) if pick else ranked)  # Unlike below, a change of size goes unnoticed.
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
        item = _first_element(self, decision, decision.queue or []) if items is None else items[0]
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
