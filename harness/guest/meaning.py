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
import functools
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
import zlib
from typing import Any

from .core import births, ranking
from .core.native import HEAP_TYPE, real_id
from .sources import addresses

MAX_DEPTH = 200
MAX_ITEMS = 5_000_000
_LISTED_ARRAY = 100_000
_LISTED_BYTES = 65_536
_ADDRESS = re.compile(r"\b0x[0-9a-f]{6,}")
_DIGEST_MODULES = ("_hashlib", "_blake2", "_md5", "_sha1", "_sha2", "_sha256", "_sha512", "_sha3")
_PROGRAM_PARTS = (type, types.FunctionType, types.BuiltinFunctionType, types.MethodType, types.ModuleType)
_ATOMS = (str, bytes, int, float, bool, type(None))
# The other special names of a class or module are the interpreter's bookkeeping, or follow from these.
_TELLING_NAMES = ("__annotations__", "__slots__", "__all__", "__match_args__")
_GRAPH_MEMBERS = ("adjacency", "is_directed", "is_multigraph", "nodes", "edges")
"""A class that has these is a graph with attributes, which is compared whatever the order of its nodes and edges."""


class TooLarge(Exception):
    """The result is past `MAX_ITEMS` or `MAX_DEPTH`."""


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


def is_opaque(node: Any) -> bool:
    """Whether a result is nothing but objects that show nothing of what they hold."""
    if type(node) is not list or not node:
        return False
    if node[0] in ("seq", "set"):
        return bool(node[2]) and all(map(is_opaque, node[2]))
    return node[0] == "text" and bool(unread_types(node))


def _values(node: list[Any]) -> list[Any]:
    return [value for _, value in node[2]] if node[0] == "map" else []


def bytes_node(data: bytes) -> list[Any]:
    if len(data) > _LISTED_BYTES:
        return ["text", "bytes", f"{len(data)} bytes, SHA-256 {hashlib.sha256(data).hexdigest()}"]
    return ["text", "bytes", repr(data)]


class Encoder:
    """Encodes one result. `ignored` holds a checksum of each kind of thing that it left out, under its name in words.

    With `peers`, an object that has an `==` of its own becomes its position in that list of unequal objects.
    """

    def __init__(self, peers: list[object] | None = None) -> None:
        self.peers = peers
        self.has_own_equality = False
        self.ignored: collections.Counter[str] = collections.Counter()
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
            return self._compound(value)
        finally:
            del self._open[real_id(value)]

    def _ignore(self, what: str, content: object) -> None:
        self.ignored[what] += zlib.crc32(ascii(content).encode())

    def _ignore_value(self, what: str, value: object) -> None:
        self._ignore(what, ranking.glimpse(value))

    def _pairs(self, pairs: Any, what: str = "a dict's keys") -> list[Any]:
        """Shared objects are numbered as they are met, so the pairs are sorted before any of them is encoded."""
        keyed = [(json.dumps(canonical(self._apart(key))), key, value) for key, value in pairs]
        self._ignore(f"the order of {what}", [text for text, _, _ in keyed])
        repeats = collections.Counter(text for text, _, _ in keyed)

        def rank(entry: tuple[str, Any, Any]) -> tuple[str, str, int]:
            text, key, value = entry
            if repeats[text] == 1:
                return text, "", 0
            return text, json.dumps(canonical(self._apart(value))), births.birth(key) or 0

        if len(repeats) < len(keyed):
            births.refresh()
        return [[self.encode(key), self.encode(value)] for _, key, value in sorted(keyed, key=rank)]

    def _array(self, array: Any, numpy: Any) -> Any:
        if array.size <= _LISTED_ARRAY or array.dtype.kind not in "biufc":
            return ["array", array.dtype.name, list(array.shape), list(map(self.encode, array.ravel().tolist()))]
        if array.dtype.kind in "fc":
            array = numpy.where(numpy.isnan(array), numpy.nan, array + 0)  # One NaN, and no negative zero.
        return ["fields", f"array of shape {array.shape}", [["data", bytes_node(array.tobytes())]]]

    def _graph(self, graph: Any) -> Any:
        nodes = ["map", "dict", self._pairs(graph.nodes(data=True), "a graph's nodes")]
        edges = []
        for source, target, data in graph.edges(data=True):
            ends = [self._apart(source), self._apart(target)]
            edges.append(["seq", "tuple", [*(ends if graph.is_directed() else _sorted(ends)), self._apart(data)]])
        self._ignore("the order of a graph's edges", edges)
        parts = [["graph", self.encode(graph.graph)], ["nodes", nodes], ["edges", ["set", "set", _sorted(edges)]]]
        return ["fields", type(graph).__name__, parts]

    def _compound(self, value: Any) -> Any:
        name, numpy = type(value).__qualname__, sys.modules.get("numpy")
        if numpy is not None and isinstance(value, numpy.ndarray):
            return self._array(value, numpy)
        if all(hasattr(type(value), member) for member in _GRAPH_MEMBERS):
            return self._graph(value)
        if isinstance(value, (str, list, tuple, dict, set, BaseException)) and type(value).__flags__ & HEAP_TYPE:
            attributes = [getattr(type(value), "_fields", None), *ranking.fields(value)]
            self._ignore_value(f"the attributes of a {name}", attributes)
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
        if isinstance(value, re.Pattern):
            return ["fields", name, [["pattern", self.encode(value.pattern)], ["flags", int(value.flags)]]]
        if isinstance(value, (os.PathLike, numbers.Number)):
            return ["text", name, str(value)]
        if real_id(value) in self._seen:
            return ["text", name, f"as above, #{self._seen[real_id(value)][1]}"]
        self._in_objects += 1
        parts = _program_parts(value)
        node = self._instance(value, name) if parts is None else self._program(value, name, parts)
        self._in_objects -= 1
        return node

    def _apart(self, value: Any) -> Any:
        """Encode a set's element so that it does not matter which of the others came before it."""
        count = len(self._seen)
        node = self.encode(value)
        while len(self._seen) > count:
            self._seen.popitem()
        return node

    def _program(self, value: Any, name: str, parts: dict[str, Any]) -> Any:
        if isinstance(value, _PROGRAM_PARTS) and len(parts) == 1:
            return ["text", name, parts["name"]]
        # Whether equal code or a bound method is one object or two is the interpreter's choice.
        if isinstance(value, (type, types.FunctionType, types.ModuleType)):
            self._seen[real_id(value)] = value, len(self._seen)
        return ["fields", name, [[key, self.encode(part)] for key, part in parts.items()]]

    def _instance(self, value: Any, name: str) -> Any:
        if dataclasses.is_dataclass(value) and not _has_handwritten_equality(value):
            compared = [field.name for field in dataclasses.fields(value) if field.compare]
            for field in dataclasses.fields(value):
                if not field.compare:
                    self._ignore_value(f"the field {name}.{field.name}", getattr(value, field.name, None))
            return ["fields", name, [[field, self.encode(getattr(value, field, None))] for field in compared]]
        if _overrides(value, "__eq__"):
            self.has_own_equality = True
            if self.peers is not None:
                return ["text", name, f"#{_position(value, self.peers)}"]
        fields = sorted(ranking.fields(value), key=lambda field: str(field[0]))
        if not fields and (not type(value).__flags__ & HEAP_TYPE or _overrides(value, "__repr__")):
            return ["text", name, _ADDRESS.sub("0x", repr(value))]
        # A shared object is spelled out once, or a graph of objects would grow into a tree of all its paths.
        if ranking.hashed_by_identity(value):
            self._seen[real_id(value)] = value, len(self._seen)
        kept = [(str(key), part) for key, part in fields if not _is_cached_hash(str(key), part)]
        return ["fields", name, [[key, self.encode(part)] for key, part in kept]]


def _is_importable(value: Any) -> bool:
    """Its name leads to it, so the name says what it is."""
    found: object = sys.modules.get(getattr(value, "__module__", None) or "")
    for name in value.__qualname__.split("."):
        found = getattr(found, "__dict__", {}).get(name)
    return getattr(found, "__func__", found) is value


def _members(space: Any) -> list[tuple[str, Any]]:
    return [
        (name, getattr(member, "__func__", member) if isinstance(member, (staticmethod, classmethod)) else member)
        for name, member in vars(space).items()
        if not name.startswith(("__", "_abc_")) or name in _TELLING_NAMES or isinstance(member, types.FunctionType)
    ]


def _function_parts(function: types.FunctionType) -> dict[str, Any]:
    code, space = function.__code__, function.__globals__
    parts = {"name": function.__qualname__, "code": code}
    if _is_importable(function):  # What else it holds is its module's state, such as a cache in a default.
        return {**parts, "defaults": [each for each in function.__defaults__ or () if type(each) in _ATOMS]}
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    closure = {name: cell.cell_contents for name, cell in cells if cell != types.CellType()}
    is_generated = getattr(sys.modules.get(space.get("__name__") or ""), "__dict__", None) is not space
    used = {name: space[name] for name in code.co_names if is_generated and name in space}
    defaults = [function.__defaults__, function.__kwdefaults__]
    return {**parts, "defaults": defaults, "closure": closure, "globals": used}


def _program_parts(value: Any) -> dict[str, Any] | None:
    """What tells a function, class, module or piece of code from another; None for any other value.

    Files and line numbers do not: generated code is often filed under a serial number.
    """
    if isinstance(value, types.CodeType):
        names = {"variables": value.co_varnames + value.co_freevars, "names": value.co_names}
        counts = value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount
        return {**names, "constants": value.co_consts, "arguments": counts, "bytecode": value.co_code.hex(" ", 2)}
    if isinstance(value, types.FunctionType):
        return _function_parts(value)
    if isinstance(value, types.MethodType):
        return {"function": value.__func__, "self": value.__self__}
    if isinstance(value, functools.partial):
        return {"function": value.func, "args": value.args, "keywords": value.keywords}
    if isinstance(value, types.BuiltinFunctionType):
        is_bound = not isinstance(value.__self__, (types.ModuleType, type(None)))
        return {"name": value.__qualname__, **({"self": value.__self__} if is_bound else {})}
    if isinstance(value, types.ModuleType):
        is_imported = sys.modules.get(value.__name__) is value
        return {"name": value.__name__, **({} if is_imported else {"members": _members(value)})}
    if not isinstance(value, type):
        return None
    if not value.__flags__ & HEAP_TYPE or _is_importable(value):
        return {"name": value.__qualname__}
    return {"name": value.__qualname__, "bases": value.__bases__, "members": _members(value)}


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
