"""An `id()` that is used again after its object has died.

In the base order no two objects ever have equal ids. In any other, a new object takes over the id of a dead one of its
type that is still stored somewhere, as it may in CPython. It must have been made after that death, which its age or its
real address proves.
"""

from __future__ import annotations

import collections
import sys
import weakref
from typing import Any, NamedTuple

from ..core import births, evidence, sites
from ..core.control import state
from ..core.native import real_id

_RECENT = 8  # Of each type, the objects that are looked at. The allocator hands out what was freed last.
# A dict joins the collector's list only when it first holds a container, so it may be older than it seems.
_AGELESS = (dict,) if sys.version_info < (3, 14) else ()


class _Death(NamedTuple):
    """When an object died: in which run, and after how many births."""

    run: int
    births: int


_ID_TAKEN_OVER = _Death(-1, 0)  # In no run, so that no second object takes the same id.


class IdOwner:
    """One object, for as long as an id of it is stored. Calling it gives the object, or None after its death."""

    __slots__ = ("__weakref__", "died", "held", "id_token", "identity", "kind", "number", "ref", "site")

    def __init__(self, item: object) -> None:
        self.kind, self.number = type(item), real_id(item)
        self.id_token = object()  # Shared by the objects that have had one id in turn.
        self.site: sites.Site | None = None  # Where it took its id over, if it did.
        self.identity: int | None = None  # Of the stand-in that was shown for its id.
        self.died: _Death | None = None
        self.ref: weakref.ref[Any] | None = None
        self.held = None if self.kind.__weakrefoffset__ else item  # An object that allows no weak reference.

    def __call__(self) -> object:
        return self.held if self.ref is None else self.ref()

    def note_use(self) -> None:
        """Records that the target has taken this object's id for the dead one's."""
        if self.site is not None:
            evidence.note_consumer(state.variant, self.site.key, self.site)


class _DeathWatch(weakref.ref[Any]):
    """Tells an `IdOwner` of its object's death, without keeping that `IdOwner` alive."""

    __slots__ = ("owner",)
    owner: weakref.ref[IdOwner]


def _recent() -> collections.deque[weakref.ref[IdOwner]]:
    return collections.deque(maxlen=_RECENT)


_by_address: dict[int, weakref.ref[IdOwner]] = {}
_reusers: dict[int, IdOwner] = {}  # Kept while their objects live, or those would get another id when next asked.
_dead: dict[int, collections.deque[weakref.ref[IdOwner]]] = collections.defaultdict(_recent)  # By the type's address.
_held: dict[int, collections.deque[weakref.ref[IdOwner]]] = collections.defaultdict(_recent)
_to_free: list[object] = []


def _references(owner: IdOwner) -> int:
    return sys.getrefcount(owner.held)


_ONLY_OURS = _references(IdOwner([]))


def _note_death(owner: IdOwner | None) -> None:
    if owner is not None:
        owner.held, owner.died = None, _Death(state.variant.serial, births.now())
        _dead[real_id(owner.kind)].append(weakref.ref(owner))
        _reusers.pop(real_id(owner), None)


def _on_death(watch: Any) -> None:
    _note_death(watch.owner())


def _dead_with_stored_ids(kind: type) -> list[IdOwner]:
    """Those of this type that died in this run, the latest first."""
    # No callback tells of the death of an object that we hold. It counts as dead once nothing else holds it.
    for owner in [each() for each in _held.get(real_id(kind), ())]:
        if owner is not None and owner.died is None and _references(owner) == _ONLY_OURS:
            _to_free.append(owner.held)
            _note_death(owner)
    owners = [each() for each in reversed(_dead.get(real_id(kind), ()))]
    return [owner for owner in owners if owner is not None and owner.died and owner.died.run == state.variant.serial]


def _reuse_an_id(owner: IdOwner, item: object, last_at_its_address: IdOwner | None, spot: sites.Spot) -> None:
    candidates = _dead_with_stored_ids(owner.kind)
    if not candidates or state.paused:
        return
    site = sites.site_at("id reuse", (spot,), None)
    if state.variant.numbers(site.key).kind == "base" or not state.variant.shows(site):
        return
    births.refresh()
    born = -1 if isinstance(item, _AGELESS) else births.birth(item) or -1
    for dead in candidates:
        if dead is last_at_its_address or (dead.died and dead.died.births < born):
            owner.number, owner.id_token, owner.identity, owner.site = dead.number, dead.id_token, dead.identity, site
            dead.died = _ID_TAKEN_OVER
            _reusers[real_id(owner)] = owner
            return


def owner_for(item: object, spot: sites.Spot | None = None) -> IdOwner:
    """`spot` is where the object's id is being taken, if it may take over a dead one's there."""
    address = real_id(item)
    known = _by_address.get(address)
    former = known() if known is not None else None
    # The collector clears weak references before it calls `__del__`, which may look the object up by its id.
    if former is not None and (former() is item or (births.is_collecting and former.kind is type(item))):
        return former
    owner = IdOwner(item)
    _by_address[address] = known = weakref.ref(owner)
    if spot is not None and (_dead or _held):
        _reuse_an_id(owner, item, former, spot)
    if owner.kind.__weakrefoffset__:
        owner.ref = watch = _DeathWatch(item, _on_death)
        watch.owner = known
    else:
        _held[real_id(owner.kind)].append(known)
    return owner


def free_dead() -> None:
    """Lets go of the objects that only we held. Call it last, so that their addresses go to the target, not to us."""
    _to_free.clear()


def count_as_equal(one: IdOwner | None, other: IdOwner | None) -> bool:
    """For two ids with the same number. An address that the allocator has reused by chance does not count."""
    if one is None or other is None or one is other:
        return True
    if one.id_token is not other.id_token:
        return False
    one.note_use()
    other.note_use()
    return True
