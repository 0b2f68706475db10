"""`id()`, `hash()` and the default `repr`.

Chosen code gets an `Arbitrary`: the real number for equality and lookup, here and in native code, and a stand-in
wherever it is sorted by, computed with or printed. As with a real hash seed, one rule covers the whole run, since a
table that is filled at one line and read at another must see the same numbers at both.
"""

from __future__ import annotations

import builtins
import collections
import gc
import importlib
import operator
import re
import sys
import types
import weakref
import zlib
from collections.abc import Callable
from typing import Any, Final

from ..core import evidence, ranking, sites
from ..core.control import state
from ..core.native import patch_type, real_hash, real_id, reference, replace_builtin
from ..core.rules import BASE, Rule, mix
from ..core.sites import CHOSEN, ENGINE, Source, Spot, file_kinds
from . import id_reuse

ID: Final = "id()"
HASH: Final = "hash()"

_BUCKET_LIMIT = 1 << 32  # `% n` or `& n` with a smaller n picks a bucket; with a larger, it only trims the number.
_SMALL_HASH = 1 << 20  # A hash this small is a class's own numbering, not the seed's or an address.
_LOOKUP_FUNCTIONS = frozenset({"__hash__", "__deepcopy__", "__copy__"})
_LOOKUP_WORDS = ("memo", "cast(", "from_address")
_DEREFERENCES = re.compile(r"cast\(|from_address|ctypes")
# These call id() or hash() for every object that they touch, and only ever to look it up.
_BUSY_MODULES = ("copy", "enum", "pickle", "reprlib", "weakref")

_frame = sys._getframe
_by_address: dict[int, tuple[Callable[[], object], int]] = {}
_by_hash: dict[int, int] = {}
_alike: collections.Counter[int] = collections.Counter()
_alike_after_import: collections.Counter[int] = collections.Counter()
_taken: dict[int, None] = {}
_lately_shown: collections.deque[id_reuse.IdOwner] = collections.deque(maxlen=64)  # Their ids may be stored, as text.
_varies_reuse = False


def _new_identity(item: object) -> int:
    digest = zlib.crc32(ranking.description(item).encode(errors="replace"))
    while True:
        _alike[digest] += 1
        identity = mix(digest, _alike[digest])
        if identity not in _taken:
            return identity


def release_dead() -> None:
    """Free the numbers of dead objects, as their addresses are, so that a second run can be numbered like the first."""
    if not _by_address:
        return
    gc.collect()
    _taken.clear()
    _taken.update(dict.fromkeys(_by_hash.values()))
    _taken.update({identity: None for holder, identity in _by_address.values() if holder() is not None})
    _alike.clear()
    _alike.update(_alike_after_import)


def note_import() -> None:
    _alike_after_import.update(_alike)


def _holder(item: object) -> Callable[[], object]:
    return id_reuse.owner_for(item) if _varies_reuse else reference(item)


def _identity_of(holder: Callable[[], object], item: object) -> int:
    """An object that has taken over a dead one's id is shown as that one was."""
    if not isinstance(holder, id_reuse.IdOwner):
        return _new_identity(item)
    _lately_shown.append(holder)
    if holder.identity is None:
        holder.identity = _new_identity(item)
    else:
        holder.note_use()
    return holder.identity


def _identity(item: object, hashed: int | None) -> int:
    """A number for this object, or for this hash, that does not depend on the process."""
    if hashed is not None and not ranking.hashed_by_identity(item):
        if hashed not in _by_hash:
            _by_hash[hashed] = _new_identity(item)
        return _by_hash[hashed]
    known = _by_address.get(real_id(item))
    if known is None or known[0]() is not item:
        holder = _holder(item)
        known = _by_address[real_id(item)] = holder, _identity_of(holder, item)
    return known[1]


def _rule_for(source: Source, origin: Spot) -> Rule:
    if state.paused:
        return BASE
    variant = state.variant
    rule = variant.numbers(source)
    if variant.follows_consumers:
        consumer = sites.site_at(source, (origin,), None)
        evidence.note_consumer(variant, source, consumer)
        if not variant.shows(consumer):
            return BASE
    return rule


def _stand_in(source: str, identity: int, rule: Rule) -> int:
    number = mix(identity, 0) ^ ((1 << 64) - 1) if rule.kind == "reverse" else mix(identity, rule.salt())
    if source == HASH:
        return number - (1 << 63)
    return 0x7F00_0000_0000 + (number >> 28 << 4)  # As long and as aligned as a real address.


class Arbitrary(int):
    """An id or a hash, or the result of arithmetic on one. Only such a result has `derived`, which is its stand-in."""

    source: Source
    origin: Spot
    holder: Callable[[], object]
    identity: int | None = None
    derived: int | None = None
    owner: id_reuse.IdOwner | None = None  # For an id, where their reuse is varied.

    def _identify(self) -> int:
        if self.identity is None:
            item = self.holder()
            is_gone = item is None and (isinstance(self.holder, weakref.ref) or getattr(self.holder, "died", None))
            hashed = _real(self) if self.source == HASH else None
            self.identity = _identity_of(self.holder, None) if is_gone else _identity(item, hashed)
        return self.identity

    def _shown(self) -> int:
        if self.derived is not None:
            return self.derived
        rule = _rule_for(self.source, self.origin)
        if state.variant.detail and self.source == HASH:
            item = self.holder()
            consumer = sites.site_at(HASH, (self.origin,), None)
            evidence.note_hashes(state.variant, HASH, ranking.volatility(item), [item], consumer)
        if rule.kind == "native" and self.source == HASH:
            return int.__int__(self)
        return _stand_in(self.source, self._identify(), rule)

    def __repr__(self) -> str:
        return repr(self._shown())

    def __format__(self, spec: str) -> str:
        return format(self._shown(), spec)

    def __reduce__(self) -> tuple[type[int], tuple[int]]:
        return int, (_real(self),)

    def __copy__(self) -> Arbitrary:
        return self

    def __deepcopy__(self, memo: object) -> Arbitrary:
        return self


def _real(number: Any) -> Any:
    return int.__int__(number) if type(number) is Arbitrary else number


def shown(number: Any) -> Any:
    return number._shown() if type(number) is Arbitrary else number


def _derived(real: int, stand_in: int) -> Arbitrary:
    number = Arbitrary(real)
    number.derived = stand_in
    return number


def _binary(name: str, reflected: bool) -> Callable[[Any, Any], Any]:
    operation = getattr(operator, f"__{name}__")

    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, (int, float)):
            return NotImplemented
        left, right = (other, self) if reflected else (self, other)
        stand_in = operation(shown(left), shown(right))
        # A bucket number is about to be used as an index or a key, where only a plain number has any effect.
        is_bucket = name in ("mod", "and") and type(other) is int and 0 < other < _BUCKET_LIMIT
        if type(stand_in) is not int or is_bucket:
            return stand_in
        number = _derived(operation(_real(left), _real(right)), stand_in)
        number.owner = None if type(other) is Arbitrary else self.owner
        return number

    return method


def _unary(operation: Callable[[int], int]) -> Callable[[Any], Any]:
    return lambda self: _derived(operation(_real(self)), operation(shown(self)))


def _on_stand_in(name: str) -> Callable[..., Any]:
    return lambda self, *args, **options: getattr(shown(self), name)(*map(shown, args), **options)


def _comparison(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, (int, float)):
            return NotImplemented
        return operation(0, 0) if self == other else operation(shown(self), shown(other))

    return method


for _name in ("add", "sub", "mul", "floordiv", "truediv", "mod", "and", "or", "xor", "lshift", "rshift"):
    setattr(Arbitrary, f"__{_name}__", _binary(_name, reflected=False))
    setattr(Arbitrary, f"__r{_name}__", _binary(_name, reflected=True))
for _name in ("__neg__", "__abs__", "__invert__"):
    setattr(Arbitrary, _name, _unary(getattr(operator, _name)))
for _name in ("__lt__", "__le__", "__gt__", "__ge__"):
    setattr(Arbitrary, _name, _comparison(getattr(operator, _name)))
for _name in ("__divmod__", "__float__", "to_bytes"):
    setattr(Arbitrary, _name, _on_stand_in(_name))


def _arbitrary(source: Source, item: object, real: int, origin: Spot) -> int:
    number = Arbitrary(real)
    number.source, number.origin = source, origin
    # A hash by value outlives its object, which is often a temporary, and must still be known by that value.
    number.holder = (lambda: item) if source == HASH and not ranking.hashed_by_identity(item) else _holder(item)
    if state.variant.bare_numbers and not _only_looks_up(origin):
        return number._shown()
    return number


def _only_looks_up(origin: Spot) -> bool:
    return origin.code.co_name in _LOOKUP_FUNCTIONS or any(word in origin.source for word in _LOOKUP_WORDS)


def _watched(frame: types.FrameType | None) -> types.FrameType | None:
    """The caller of id() or hash(), if that is chosen code and not a `__hash__`."""
    if frame is None or state.variant.native:
        return None
    code = frame.f_code
    kind = file_kinds.get(code.co_filename)
    if kind is None:
        kind = sites.kind_of(frame)
    if kind == CHOSEN:
        return None if code.co_name == "__hash__" else frame
    return _watched(frame.f_back) if kind == ENGINE and code.co_name == "_sorted_walk" else None


def _id(item: object, /) -> int:
    frame = _watched(_frame().f_back)
    if frame is None:
        return real_id(item)
    spot = sites.spot_of(frame)
    may_be_reused = _varies_reuse and not state.variant.bare_numbers
    if not may_be_reused or spot.code.co_name in _LOOKUP_FUNCTIONS or _DEREFERENCES.search(spot.source):
        return _arbitrary(ID, item, real_id(item), spot)
    owner = id_reuse.owner_for(item, spot)
    number = Arbitrary(owner.number)
    number.source, number.origin, number.holder, number.owner = ID, spot, owner, owner
    id_reuse.free_dead()
    return number


def _equals(self: Arbitrary, other: Any) -> Any:
    is_equal = int.__eq__(self, other)
    if is_equal is True and type(other) is Arbitrary:
        return id_reuse.count_as_equal(self.owner, other.owner)
    return is_equal


def vary_reuse() -> None:
    global _varies_reuse
    _varies_reuse = True
    for name, method in (("__eq__", _equals), ("__ne__", object.__ne__)):  # The second inverts the first.
        setattr(Arbitrary, name, method)


def _hash(item: object, /) -> int:
    real = real_hash(item)
    try:
        caller = _frame(1)
    except ValueError:  # Native code called it from the bottom of a thread.
        return real
    if caller.f_code.co_name == "__hash__":  # By far the commonest caller, so it is let go first.
        return real
    frame = _watched(caller)
    if frame is None or abs(real) < _SMALL_HASH or ranking.volatility(item) == ranking.STEADY:
        return real
    return _arbitrary(HASH, item, real, sites.spot_of(frame))


def _default_repr(original: Callable[[Any], str]) -> Callable[[Any], str]:
    def __repr__(self: object) -> str:
        text = original(self)
        if state.variant.native:
            return text
        frame, _ = sites.nearest_chosen(_frame())
        rule = BASE if frame is None else _rule_for(ID, sites.spot_of(frame))
        return text.replace(hex(real_id(self)), hex(_stand_in(ID, _identity(self, None), rule)))

    return __repr__


def _ranking_key(number: Arbitrary) -> str:
    return f"#{number._identify() if number.derived is None else number.derived:020}"


def install() -> None:
    for source in (ID, HASH):
        sites.site_at(source, (), None)
    for name in _BUSY_MODULES:
        vars(importlib.import_module(name)).update(id=real_id, hash=real_hash)
    replace_builtin(builtins, "id", _id)
    replace_builtin(builtins, "hash", _hash)
    for kind in (object, types.FunctionType):
        patch_type(kind, "__repr__", _default_repr(vars(kind)["__repr__"]))
    ranking.special[Arbitrary] = _ranking_key
