"""An `id()` that is used again after its object has died.

In the base order no two objects ever have equal ids. In any other, a new object takes over the id of a dead one of its
type that is still stored somewhere, as it may in CPython. It must have been made after that death, which its age or its
real address proves.
"""

from __future__ import annotations

import collections
import sys
import weakref
from typing import Any

from ..core import births, evidence, sites
from ..core.control import state
from ..core.native import real_id

_RECENT = 8  # Of each type, the objects that are looked at. The allocator hands out what was freed last.
# A dict joins the collector's list only when it first holds a container, so it may be older than it seems.
_AGELESS = (dict,) if sys.version_info < (3, 14) else ()


class Life:
    """One object, for as long as an id of it is stored. Calling it gives the object, or None after its death."""

    __slots__ = ("__weakref__", "died", "held", "identity", "kind", "lineage", "number", "ref", "site")

    def __init__(self, item: object) -> None:
        self.kind, self.number = type(item), real_id(item)
        self.lineage = object()  # Shared by the objects that have had one id in turn.
        self.site: sites.Site | None = None  # Where it took its id over.
        self.identity: int | None = None  # Of the stand-in that was shown for its id.
        self.died: tuple[int, int] | None = None  # In which run, and at which count of births.
        self.ref: weakref.ref[Any] | None = None
        self.held = None if self.kind.__weakrefoffset__ else item

    def __call__(self) -> object:
        return self.held if self.ref is None else self.ref()

    def note_use(self) -> None:
        """Its id has been taken for a forebear's."""
        if self.site is not None:
            evidence.note_consumer(state.variant, self.site.key, self.site)


class _Watch(weakref.ref[Any]):
    """Tells a `Life` of its object's death, without keeping that `Life` alive."""

    __slots__ = ("life",)
    life: weakref.ref[Life]


def _recent() -> collections.deque[weakref.ref[Life]]:
    return collections.deque(maxlen=_RECENT)


_by_address: dict[int, weakref.ref[Life]] = {}
_heirs: dict[int, Life] = {}  # Kept while they live, or they would get another id the next time that they are asked.
_dead: dict[int, collections.deque[weakref.ref[Life]]] = collections.defaultdict(_recent)  # By the type's address.
_held: dict[int, collections.deque[weakref.ref[Life]]] = collections.defaultdict(_recent)
_to_free: list[object] = []


def _references(life: Life) -> int:
    return sys.getrefcount(life.held)


_ONLY_OURS = _references(Life([]))


def _bury(life: Life | None) -> None:
    if life is not None:
        life.held, life.died = None, (state.variant.serial, births.now())
        _dead[real_id(life.kind)].append(weakref.ref(life))
        _heirs.pop(real_id(life), None)


def _on_death(watch: Any) -> None:
    _bury(watch.life())


def _forebears(kind: type) -> list[Life]:
    """The dead of this run whose ids are still stored, the latest first."""
    for life in [each() for each in _held.get(real_id(kind), ())]:  # These give no word of their death.
        if life is not None and life.died is None and _references(life) == _ONLY_OURS:
            _to_free.append(life.held)
            _bury(life)
    lives = [each() for each in reversed(_dead.get(real_id(kind), ()))]
    return [life for life in lives if life is not None and life.died and life.died[0] == state.variant.serial]


def _inherit(life: Life, item: object, at_its_address: Life | None, spot: sites.Spot) -> None:
    forebears = _forebears(life.kind)
    if not forebears or state.paused:
        return
    site = sites.site_at("id reuse", (spot,), None)
    if state.variant.numbers(site.key).kind == "base" or not state.variant.shows(site):
        return
    births.refresh()
    born = -1 if isinstance(item, _AGELESS) else births.birth(item) or -1
    forebear = next((each for each in forebears if each is at_its_address or (each.died or (0, 0))[1] < born), None)
    if forebear is not None:
        life.number, life.lineage, life.identity, life.site = forebear.number, forebear.lineage, forebear.identity, site
        forebear.died = (-1, 0)  # Two living objects never share an id.
        _heirs[real_id(life)] = life


def life_of(item: object, spot: sites.Spot | None = None) -> Life:
    """`spot` is where its id is being taken, if it may take over another's there."""
    address = real_id(item)
    known = _by_address.get(address)
    former = known() if known is not None else None
    # The collector clears weak references before it calls `__del__`, which may look the object up by its id.
    if former is not None and (former() is item or (births.is_collecting and former.kind is type(item))):
        return former
    life = Life(item)
    _by_address[address] = known = weakref.ref(life)
    if spot is not None and (_dead or _held):
        _inherit(life, item, former, spot)
    if life.kind.__weakrefoffset__:
        life.ref = watch = _Watch(item, _on_death)
        watch.life = known
    else:
        _held[real_id(life.kind)].append(known)
    return life


def free_dead() -> None:
    """Let go of the objects that only we held. Done last, so that their addresses go to the target and not to us."""
    _to_free.clear()


def are_one(one: Life | None, other: Life | None) -> bool:
    """Of two equal ids: do they count as equal?"""
    if one is None or other is None or one is other:
        return True
    if one.lineage is not other.lineage:
        return False
    one.note_use()
    other.note_use()
    return True
