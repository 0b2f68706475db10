"""The base order of a set's elements: one that follows neither the hash seed nor addresses.

Elements are ranked by what they hold and then by when they were made. Content comes first so that permuting one
site, which may change when objects are made, does not also reorder the sets that they end up in.
"""

from __future__ import annotations

import collections
import functools
import gc
import io
import itertools
import re
import sys
import types
import weakref
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from . import births, sites
from .control import paused
from .native import HEAP_TYPE, real_id
from .rules import BY_CONTENT

# What an element's hash follows. A hash computed by a class of its own is UNKNOWN until two processes are compared.
STEADY, UNKNOWN, VOLATILE = range(3)

# Enough to tell graph nodes and expressions apart; what is still alike is ranked by age.
_MAX_LEAVES, _MAX_DEPTH = 24, 4
_MAX_GLIMPSED = 300  # A glimpse may be taken at every line of a run.
_MAX_SEARCHED = 20_000
_LARGEST_LABEL = 1 << 24  # Above this a number may well be an address, a hash or a time.
_USER_ADDRESSES = range(0x5000_0000_0000, 0x8000_0000_0000)  # Where Linux puts the heap and libraries.
_RANDOM_LOOKING = re.compile(r"[0-9a-f]{8}|\d{6}|/")
_ADDRESS = re.compile(r"0x[0-9a-f]+")

_set_iter, _frozenset_iter = set.__iter__, frozenset.__iter__
_identity_hash = object.__hash__
_NUMBERS = frozenset({int, bool, float})
_ATOMS = frozenset({int, bool, float, str, bytes})
_TEXT, _TUPLES = frozenset({str}), frozenset({tuple})
_STEADY_HASHES = (int.__hash__, float.__hash__, complex.__hash__)
_NAMED = (type, types.FunctionType, types.BuiltinFunctionType, types.MethodType)
_flatten = itertools.chain.from_iterable

_keys: dict[int, tuple[int, str]] = {}
_ranked: dict[int, tuple[str, object]] = {}  # Keys of living objects. A weak reference removes each at its death.
_untracked: dict[int, tuple[object, int]] = {}
_slots: dict[type, list[Any]] = {}
special: dict[type, Callable[[Any], str]] = {}  # Keys for the engine's own volatile types.


def members(item: Any) -> Iterator[Any]:
    """A real set's elements in CPython's own order."""
    return _set_iter(item) if isinstance(item, set) else _frozenset_iter(item)


def hashed_by_identity(item: object) -> bool:
    return type(item).__hash__ is _identity_hash


def volatility(item: Any) -> int:
    kind = type(item)
    if kind in special:
        return VOLATILE
    method: object = kind.__hash__
    if method in _STEADY_HASHES:
        return STEADY
    if item is None:
        return STEADY if sys.version_info >= (3, 12) else VOLATILE
    if method is str.__hash__ or method is bytes.__hash__:
        return VOLATILE if len(item) else STEADY
    if method is tuple.__hash__:
        return max(map(volatility, tuple.__iter__(item)), default=STEADY)
    if method is frozenset.__hash__:
        return max(map(volatility, members(item)), default=STEADY)
    return VOLATILE if method is _identity_hash else UNKNOWN


def fields(item: object) -> Iterator[tuple[str, Any]]:
    """An object's stored attributes, read without running any of its code."""
    kind = type(item)
    if kind not in _slots:
        declared = [vars(base) for base in kind.__mro__ if "__slots__" in vars(base)]
        _slots[kind] = [v for space in declared for v in space.values() if type(v) is types.MemberDescriptorType]
    for slot in _slots[kind]:
        try:
            yield slot.__name__, slot.__get__(item)
        except AttributeError:
            continue
    if kind.__dictoffset__:
        try:
            yield from list(object.__getattribute__(item, "__dict__").items())
        except (AttributeError, TypeError):
            return


def follows_process(name: object, value: object) -> bool:
    """Whether a field looks like a cached hash or a native handle, which differ between processes and mean nothing."""
    return "hash" in str(name) or (isinstance(value, int) and int.__int__(value) in _USER_ADDRESSES)


def _leaves(item: Any, depth: int) -> Iterator[str]:
    kind = type(item)
    if kind is str:
        if not _RANDOM_LOOKING.search(item, 0, 200):
            yield item[:80]
    elif kind is int:
        if -_LARGEST_LABEL < item < _LARGEST_LABEL:
            yield f"{item:8}"
    elif depth and kind in (tuple, list):
        for part in item[:_MAX_LEAVES]:
            yield from _leaves(part, depth - 1)
    elif depth and kind.__flags__ & HEAP_TYPE and not issubclass(kind, type):
        yield kind.__name__
        # An object hashed by identity is named by its own fields; one hashed by value, by all that it holds.
        below = 0 if hashed_by_identity(item) else depth - 1
        for _, value in itertools.islice(fields(item), _MAX_LEAVES):
            yield from _leaves(value, below)


def description(item: Any) -> str:
    """What an object holds, as far as that is sure to be the same in every process."""
    kind = type(item)
    if kind in _ATOMS:
        return repr(item)
    if issubclass(kind, _NAMED):
        return f"{kind.__name__} {getattr(item, '__qualname__', '')}"
    if kind.__flags__ & HEAP_TYPE:
        return " ".join(itertools.islice(_leaves(item, _MAX_DEPTH), _MAX_LEAVES))
    return kind.__name__


def fingerprint(ranked: list[Any]) -> int:
    """A number for a collection that every process and thread agrees on."""
    return BY_CONTENT + zlib.crc32(ascii([len(ranked), *map(description, ranked[:_MAX_LEAVES])]).encode())


def glimpse(value: Any) -> str:
    """The first few hundred things that a value holds, read without running its code. A set's order does not show."""
    room = _MAX_GLIMPSED

    def spelled(item: Any, depth: int) -> str:
        nonlocal room
        room -= 1
        kind = type(item)
        if kind in _ATOMS:
            return hex(item) if kind is int else repr(item)
        if kind is io.StringIO or kind is io.BytesIO:
            return "" if item.closed else repr(item.getvalue())
        if room < 0 or not depth or issubclass(kind, (*_NAMED, types.ModuleType)):
            return kind.__name__
        if issubclass(kind, (set, frozenset)):
            return f"{{{sum(zlib.crc32(ascii(description(each)).encode()) for each in members(item))}}}"
        if kind.__name__ == "ndarray" and item.dtype.kind != "O":
            return str(zlib.crc32(item.tobytes()))
        base: Any = next((base for base in (dict, list, tuple, collections.deque) if issubclass(kind, base)), None)
        parts: Iterator[Any]
        if base is None:
            parts = (field for field in fields(item) if not follows_process(*field))
        else:
            parts = _flatten(dict.items(item)) if base is dict else base.__iter__(item)
        below = depth - (base is not tuple)
        return f"{kind.__name__}({', '.join([spelled(part, below) for part in itertools.islice(parts, max(room, 0))])})"

    return spelled(value, _MAX_DEPTH)


def _printed(item: object) -> str:
    try:
        with paused():
            return _ADDRESS.sub("", repr(item))
    except Exception:
        return ""


def _key(item: Any) -> str:
    kind = type(item)
    if kind is str:
        return "'" + item  # type: ignore[no-any-return]
    if kind in _ATOMS or item is None:
        return repr(item)
    if kind in special:
        return special[kind](item)
    method: object = kind.__hash__
    if method is not _identity_hash:
        if method is tuple.__hash__:
            return "(" + ",".join(map(_key, tuple.__iter__(item))) + ")"
        if method is frozenset.__hash__:
            return "{" + ",".join(sorted(map(_key, members(item)))) + "}"
        for base in (str, int, float, bytes):
            if issubclass(kind, base):
                return base.__repr__(item)
    born = births.birth(item)
    if born is None:
        return _untracked_key(item) if method is _identity_hash else f"{kind.__name__} {_printed(item)}"
    # The first description stays, or an element that changes would move within an unchanged set.
    known = _keys.get(real_id(item))
    if known is None or known[0] != born:
        known = _keys[real_id(item)] = born, f"{description(item)}\0{born:012}"
        if method is _identity_hash and kind.__weakrefoffset__:
            _ranked[real_id(item)] = known[1], weakref.ref(item, functools.partial(_ranked.pop, real_id(item)))
    return known[1]


def _known_key(item: object) -> str:
    return _ranked[real_id(item)][0]


def _untracked_key(item: object) -> str:
    if isinstance(item, type):
        return f"{item.__module__}.{item.__qualname__}"
    if real_id(item) not in _untracked:
        _number_by_holders(type(item))
    _, number = _untracked.setdefault(real_id(item), (item, len(_untracked)))
    return f"{type(item).__name__}\0{number:012}"


def _number_by_holders(kind: type) -> None:
    """Number objects that the collector never sees, such as `object()`, as the running code's variables hold them."""
    queue: collections.deque[Any] = collections.deque()
    for frame in sites.stack(sys._getframe()):
        if not frame.f_code.co_filename.startswith(sites.ENGINE_FOLDER):
            queue.extend([*frame.f_locals.values(), *frame.f_globals.values()])
    seen: dict[int, object] = {}
    while queue and len(seen) < _MAX_SEARCHED:
        holder = queue.popleft()
        if real_id(holder) in seen:
            continue
        seen[real_id(holder)] = holder
        if type(holder) is kind and not gc.is_tracked(holder):
            _untracked.setdefault(real_id(holder), (holder, len(_untracked)))
        elif type(holder) in (list, tuple):
            queue.extend(holder)
        elif type(holder) is dict and "__builtins__" not in holder:
            queue.extend(_flatten(holder.items()))
        elif not issubclass(type(holder), (*_NAMED, types.ModuleType)):
            queue.extend(value for _, value in fields(holder))


def rank(items: list[Any]) -> int:
    """Put `items` in the base order, and say what their hashes follow.

    Elements with steady hashes stay as CPython has them, since that order is the one that users get.
    """
    first = type(items[0])
    if first is str:
        if _TEXT.issuperset(map(type, items)):
            items.sort()
            return VOLATILE
    elif first is tuple:
        if _TUPLES.issuperset(map(type, items)):
            if _NUMBERS.issuperset(map(type, _flatten(items))):
                return STEADY
            if _ATOMS.issuperset(map(type, _flatten(items))):
                items.sort(key=repr)
                return VOLATILE
    elif _NUMBERS.issuperset(map(type, items)):
        return STEADY
    elif real_id(items[0]) in _ranked:
        try:
            items.sort(key=_known_key)
            return VOLATILE
        except KeyError:
            pass
    follows = volatility(items[0])
    if follows != VOLATILE:
        follows = max(map(volatility, items))
    if follows != STEADY:
        births.refresh()
        items.sort(key=_key)
    return follows
