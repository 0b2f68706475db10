"""Notes by which keys the sets that an expression holds could be sorted.

`anyorder fix` wraps some expressions of a private copy of the code in `KeyObserver.note`. That copy loads this file by
its path, with or without the engine, so it imports nothing else of ours.
"""

from __future__ import annotations

import functools
import itertools
import json
import os
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

_MOST_SIGHTINGS = 500  # Of one expression, in one process.
_MOST_LOGGED = 16  # After these, a sighting is logged only if it rules out a key.
_MOST_ELEMENTS = 500
_MOST_PATHS = 200
_MOST_PAIRED = 8
_LARGEST_LABEL = 1 << 24  # A larger number may well be an address, a hash or a time.
_ADDRESS = re.compile(r"0x[0-9a-f]{6}|\d{12}|[0-9a-f]{8}-?[0-9a-f]{4}-?[0-9a-f]{4}")
_UNSTEADY_NAME = re.compile("hash|uuid|guid|addr|pointer|random")
_USUAL_NAMES = ("name", "label", "__qualname__", "id", "index")

_T = TypeVar("_T")


@functools.cache
def _function(key: str) -> Callable[[Any], Any]:
    function: Callable[[Any], Any] = eval(f"lambda item: {key}", {})
    return function


def _is_plain(value: object) -> bool:
    """Whether it is text or a small number, or a sequence of those."""
    if isinstance(value, (tuple, list)):
        return all(map(_is_plain, value))
    if isinstance(value, (int, float)):
        return abs(value) < _LARGEST_LABEL
    return isinstance(value, bytes) or (isinstance(value, str) and not _ADDRESS.search(value))


def _steps(value: object) -> Iterator[str]:
    """The ways into an object, such as `.name` or `[0]`: the usual names first, and private ones last."""
    if type(value) is tuple:
        yield from (f"[{index}]" for index in range(min(len(value), _MOST_PAIRED)))
    elif not isinstance(value, (str, bytes, int, float, list, dict, set, frozenset, type(None))):
        declared = [
            name for base in type(value).__mro__ for name, each in vars(base).items() if hasattr(each, "__set__")
        ]
        own = [name for name in (*getattr(value, "__dict__", ()), *declared) if not name.startswith("__")]
        names = dict.fromkeys(
            [*_USUAL_NAMES, *sorted(own, key=lambda name: (name[0] == "_", "name" not in name, name))]
        )
        yield from (f".{name}" for name in names if name.isidentifier() and not _UNSTEADY_NAME.search(name))


def _is_in_order(first: Any, second: Any) -> bool:
    """In a library of expressions, `<` may build one, which counts as true either way round."""
    return (second < first) is False and ((first < second) is True or (first == second) is True)


def _values(key: str, items: list[Any]) -> list[Any] | None:
    """The key of each element, sorted. None if there is no such key, or its values have no order."""
    try:
        values = sorted(map(_function(key), items))
        is_total = all(itertools.starmap(_is_in_order, itertools.pairwise(values)))
        return values if is_total and (key == "item" or all(map(_is_plain, values))) else None
    except Exception:  # A property, `<` and `==` are the target's code, and may raise anything.
        return None


def _distinct_values(key: str, items: list[Any]) -> list[Any] | None:
    values = _values(key, items)
    return values if values and all(first != second for first, second in itertools.pairwise(values)) else None


def _possible_keys(items: list[Any]) -> list[str]:
    """Best first. An attribute that is no name may be distinct in these sets by luck, so the text comes before it."""
    near = [f"item{step}" for step in _steps(items[0])]
    far = []
    for key in near:
        try:
            far += [f"{key}{step}" for step in _steps(_function(key)(items[0]))]
        except Exception:
            continue
    whole = ["sorted(item)"] if isinstance(items[0], frozenset) else ["type(item).__name__"]
    names = [key for key in near if key.removeprefix("item.") in _USUAL_NAMES or key.endswith("name")]
    keys = list(dict.fromkeys(["item", *names, "str(item)", *near, "repr(item)", *whole, *far[:_MOST_PATHS]]))
    usable = [key for key in keys if _values(key, items)]
    telling = [key for key in usable if (values := _values(key, items)) and values[0] != values[-1]]
    # What is equal throughout this first set may still break the ties of a later one.
    pairs = itertools.combinations(list(dict.fromkeys([*telling, *usable]))[:_MOST_PAIRED], 2)
    return [*usable, *(f"({first}, {second})" for first, second in pairs)]


def _possible_keys_in_fork(items: list[Any]) -> list[str]:
    """Trying every property and `<` may change the program: in some libraries, `a < b` adds a node to a graph."""
    if all(map(_is_plain, items)):
        return _possible_keys(items)
    reading, writing = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            with open(writing, "w", encoding="utf-8") as stream:
                stream.write("\n".join(key for key in _possible_keys(items) if _distinct_values(key, items)))
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, encoding="utf-8") as stream:
        keys = stream.read().splitlines()
    os.waitpid(child, 0)
    return keys


def _checksum(value: object) -> int:
    return zlib.crc32(ascii(value).encode()) if _is_plain(value) else 0


class KeyObserver:
    """Appends a line of JSON to `log` for each sighting that tells something."""

    def __init__(self, log: str) -> None:
        self._log = log
        self._keys: dict[int, list[str]] = {}
        self._sightings: dict[tuple[int, bool], int] = {}
        self._is_busy = False  # A property that is tried as a key may run a watched line itself.

    def note(self, number: int, value: _T) -> _T:
        is_set = isinstance(value, (set, frozenset))
        if not self._is_busy and isinstance(value, (set, frozenset, list, tuple, dict)) and len(value) > 1:
            count = self._sightings[number, is_set] = self._sightings.get((number, is_set), 0) + 1
            if not is_set and count == 1:
                self._write({"number": number, "type": "sequence"})
            elif is_set and count <= _MOST_SIGHTINGS:
                self._is_busy = True
                try:
                    self._note_set(number, value, count)
                finally:
                    self._is_busy = False
        return value

    def _note_set(self, number: int, value: Any, count: int) -> None:
        items = list(itertools.islice(value, _MOST_ELEMENTS))
        before = self._keys[number] if number in self._keys else _possible_keys_in_fork(items)
        found = {key: values for key in before if (values := _distinct_values(key, items))}
        self._keys[number] = list(found)
        if count <= _MOST_LOGGED or len(found) < len(before):
            checksums = {key: list(map(_checksum, values)) for key, values in found.items()}
            self._write(
                {"number": number, "type": "frozenset" if type(value) is frozenset else "set", "keys": checksums}
            )

    def _write(self, sighting: dict[str, Any]) -> None:
        descriptor = os.open(self._log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        try:
            os.write(descriptor, json.dumps(sighting).encode() + b"\n")
        finally:
            os.close(descriptor)
