"""A result as plain data, such that results which mean the same give the same data.

A node is an atom (None, a number, text) or a list that starts with a tag:
`["seq", type, items]`, `["set", type, items]`, `["map", type, [[key, value], ...]]`,
`["fields", type, [[name, value], ...]]`, `["array", dtype, shape, items]` and `["text", type, text]`.
"""

from __future__ import annotations

import collections
import collections.abc
import dataclasses
import enum
import hashlib
import io
import itertools
import json
import math
import numbers
import os
import re
import sys
import types
from typing import Any

from . import addresses, births, ranking
from .native import real_id

MAX_DEPTH = 200
MAX_ITEMS = 5_000_000
_LISTED_ARRAY = 100_000
_LISTED_BYTES = 65_536
_ADDRESS = re.compile(r"\b0x[0-9a-f]{6,}")
_DIGEST_MODULES = ("_hashlib", "_blake2", "_md5", "_sha1", "_sha2", "_sha256", "_sha512", "_sha3")
_HEAP_TYPE = 1 << 9
_BY_NAME = (type, types.FunctionType, types.BuiltinFunctionType, types.MethodType, types.ModuleType)


class TooLarge(Exception):
    pass


def _sorted(nodes: Any) -> list[Any]:
    return sorted(nodes, key=json.dumps)


def _number(value: Any) -> Any:
    """1, 1.0 and True are equal in Python, and NaN is to equal itself."""
    if isinstance(value, int):
        return value if type(value) is bool or value.bit_length() < 10_000 else ["text", "int", hex(value)]
    if not math.isfinite(value):
        return ["text", "float", repr(float(value))]
    return float(value)


def canonical(node: Any) -> Any:
    """`node` with equal numbers spelled alike."""
    if type(node) is list:
        return [canonical(part) for part in node]
    return int(node) if type(node) is bool or (type(node) is float and node.is_integer()) else node


def unread_types(node: Any) -> set[str]:
    """Of the objects in a result, outside other objects, that show nothing of what they hold."""
    if type(node) is not list or not node:
        return set()
    if len(node) == 3 and node[0] in ("text", "fields") and type(node[1]) is str:
        is_blank = node[2] == [] if node[0] == "fields" else node[2].endswith(" at 0x>")
        return {node[1]} if is_blank else set()
    return set().union(*map(unread_types, node[2] if node[0] in ("seq", "set") else _values(node)))


def _values(node: list[Any]) -> list[Any]:
    return [value for _, value in node[2]] if node[0] == "map" else []


def bytes_node(data: bytes) -> list[Any]:
    if len(data) > _LISTED_BYTES:
        return ["text", "bytes", f"{len(data)} bytes, SHA-256 {hashlib.sha256(data).hexdigest()}"]
    return ["text", "bytes", repr(data)]


class Encoder:
    """With `peers`, an object that has an `==` of its own becomes its position in that list of unequal objects."""

    def __init__(self, peers: list[object] | None = None) -> None:
        self.peers = peers
        self.has_own_equality = False
        self._open: dict[int, int] = {}
        self._seen: dict[int, tuple[object, int]] = {}
        self._items = self._in_objects = 0

    def encode(self, value: Any) -> Any:
        self._items += 1
        if self._items > MAX_ITEMS:
            raise TooLarge(f"the result holds more than {MAX_ITEMS:,} items")
        value = addresses.shown(value)
        if value is None or type(value) is str:
            return value
        if type(value) in (int, float, bool):
            return _number(value)
        if real_id(value) in self._open:
            return ["text", "cycle", f"{len(self._open) - self._open[real_id(value)]} up"]
        if len(self._open) >= MAX_DEPTH:
            raise TooLarge(f"the result is nested more than {MAX_DEPTH} deep")
        self._open[real_id(value)] = len(self._open)
        try:
            return self._from_library(value) or self._compound(value)
        finally:
            del self._open[real_id(value)]

    def _pairs(self, pairs: Any) -> list[Any]:
        """Shared objects are numbered as they are met, so the pairs are sorted before any of them is encoded."""
        keyed = [(json.dumps(canonical(self._apart(key))), key, value) for key, value in pairs]
        repeats = collections.Counter(text for text, _, _ in keyed)

        def rank(entry: tuple[str, Any, Any]) -> tuple[str, str, int]:
            text, key, value = entry
            if repeats[text] == 1:
                return text, "", 0
            return text, json.dumps(canonical(self._apart(value))), births.birth(key) or 0

        if len(repeats) < len(keyed):
            births.refresh()
        return [[self.encode(key), self.encode(value)] for _, key, value in sorted(keyed, key=rank)]

    def _from_library(self, value: Any) -> Any:
        numpy, networkx = sys.modules.get("numpy"), sys.modules.get("networkx")
        if numpy is not None and isinstance(value, numpy.ndarray):
            return self._array(value, numpy)
        if networkx is not None and isinstance(value, networkx.Graph):
            return self._graph(value)
        return None

    def _array(self, array: Any, numpy: Any) -> Any:
        if array.size <= _LISTED_ARRAY or array.dtype.kind not in "biufc":
            return ["array", array.dtype.name, list(array.shape), list(map(self.encode, array.ravel().tolist()))]
        if array.dtype.kind in "fc":
            array = numpy.where(numpy.isnan(array), numpy.nan, array + 0)  # One NaN, and no negative zero.
        return ["fields", f"array of shape {array.shape}", [["data", bytes_node(array.tobytes())]]]

    def _graph(self, graph: Any) -> Any:
        nodes = ["map", "dict", self._pairs(graph.nodes(data=True))]
        edges = []
        for source, target, data in graph.edges(data=True):
            ends = [self._apart(source), self._apart(target)]
            edges.append(["seq", "tuple", [*(ends if graph.is_directed() else _sorted(ends)), self._apart(data)]])
        parts = [["graph", self.encode(graph.graph)], ["nodes", nodes], ["edges", ["set", "set", _sorted(edges)]]]
        return ["fields", type(graph).__name__, parts]

    def _compound(self, value: Any) -> Any:
        name = type(value).__qualname__
        if isinstance(value, enum.Enum):
            return ["text", name, str(value.name or value.value)]
        if isinstance(value, str):
            return str.__str__(value)
        if isinstance(value, (bytes, bytearray, memoryview)):
            return bytes_node(bytes(value))
        if isinstance(value, (int, float)):
            return _number(int.__int__(value) if isinstance(value, int) else value)
        if type(value).__module__ == "numpy" and hasattr(value, "item"):
            item = value.item()
            return self.encode(item) if type(item) is not type(value) else ["text", name, repr(value)]
        if isinstance(value, collections.OrderedDict):
            return ["seq", "OrderedDict", list(map(self.encode, value.items()))]
        if isinstance(value, collections.abc.Mapping):
            return ["map", "dict", self._pairs(value.items())]
        if isinstance(value, collections.abc.Set):
            items = ranking.members(value) if isinstance(value, (set, frozenset)) else value
            return ["set", "set", sorted(map(self._apart, items), key=lambda node: json.dumps(canonical(node)))]
        if isinstance(value, (list, tuple, collections.deque, collections.abc.ValuesView)):
            return ["seq", "tuple" if isinstance(value, tuple) else "list", list(map(self.encode, value))]
        # An iterator that an object keeps, such as a counter, is its state and may never end.
        if isinstance(value, collections.abc.Iterator) and not isinstance(value, io.IOBase) and not self._in_objects:
            return ["seq", "list", list(map(self.encode, value))]
        if isinstance(value, (io.StringIO, io.BytesIO)) and not value.closed and not self._in_objects:
            return self.encode(value.getvalue())
        if type(value).__module__ in _DIGEST_MODULES and getattr(value, "digest_size", None) and not self._in_objects:
            return ["text", name, value.hexdigest()]
        if isinstance(value, BaseException):
            return ["fields", name, [["args", self.encode(value.args)]]]
        if isinstance(value, _BY_NAME):
            return ["text", name, getattr(value, "__qualname__", None) or value.__name__]
        if isinstance(value, (os.PathLike, numbers.Number)):
            return ["text", name, str(value)]
        self._in_objects += 1
        node = self._instance(value, name)
        self._in_objects -= 1
        return node

    def _apart(self, value: Any) -> Any:
        """Encode a set's element so that it does not matter which of the others came before it."""
        count = len(self._seen)
        node = self.encode(value)
        while len(self._seen) > count:
            self._seen.popitem()
        return node

    def _instance(self, value: Any, name: str) -> Any:
        if dataclasses.is_dataclass(value) and not _has_handwritten_equality(value):
            compared = [field.name for field in dataclasses.fields(value) if field.compare]
            return ["fields", name, [[field, self.encode(getattr(value, field, None))] for field in compared]]
        if _overrides(value, "__eq__"):
            self.has_own_equality = True
            if self.peers is not None:
                return ["text", name, f"#{_position(value, self.peers)}"]
        fields = sorted(ranking.fields(value), key=lambda field: str(field[0]))
        if not fields and (not type(value).__flags__ & _HEAP_TYPE or _overrides(value, "__repr__")):
            return ["text", name, _ADDRESS.sub("0x", repr(value))]
        # A shared object is spelled out once, or a graph of objects would grow into a tree of all its paths.
        if ranking.hashed_by_identity(value):
            if real_id(value) in self._seen:
                return ["text", name, f"as above, #{self._seen[real_id(value)][1]}"]
            self._seen[real_id(value)] = value, len(self._seen)
        kept = [(str(key), part) for key, part in fields if not _is_cached_hash(str(key), part)]
        return ["fields", name, [[key, self.encode(part)] for key, part in kept]]


def _overrides(value: object, method: str) -> bool:
    return getattr(type(value), method) is not getattr(object, method)


def _is_cached_hash(name: str, value: object) -> bool:
    return "hash" in name.lower() and (value is None or isinstance(value, int))


def _has_handwritten_equality(value: object) -> bool:
    code = getattr(type(value).__eq__, "__code__", None)
    return code is not None and not code.co_filename.startswith("<")


def _position(value: Any, peers: list[object]) -> int:
    for position, peer in enumerate(peers):
        try:
            if type(peer) is type(value) and _equal(peer, value):
                return position
        except Exception:  # An `==` that cannot answer has not said that they are equal.
            continue
    peers.append(value)
    return len(peers) - 1


def _equal(left: Any, right: Any) -> bool:
    verdict = left == right
    return verdict if isinstance(verdict, bool) else bool(left.equals(right) if hasattr(left, "equals") else verdict)


def drained(value: Any) -> Any:
    """A lazy result has yet to take its orders, so it must be run to its end while they are in force."""
    if isinstance(value, collections.abc.Iterator):
        return list(itertools.islice(value, MAX_ITEMS + 1))
    if isinstance(value, types.CoroutineType):
        import asyncio

        return asyncio.run(value)
    return value
