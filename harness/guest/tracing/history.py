"""The state that one call leaves for the next: which variables of modules and classes changed, and putting them back.

A variable stands for all that can be reached from it and from no nearer one: the items of a registry, the attributes of
a singleton, the cells of a closure, the cache of a function.
"""

from __future__ import annotations

import collections
import ctypes
import functools
import itertools
import operator
import sys
import time
import types
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from ..core import ranking, sites
from ..core.control import paused
from ..core.native import HEAP_TYPE, real_id

_MAX_DEPTH = 6  # Steps from a variable. A counter in a closure in a decorator's object is four away.
_MAX_STORES = 400_000  # About a second. A large compiler with sympy has a third as many.
_MAX_CALLERS = 4
_WATCH_CPU_SECONDS = 5.0  # Watching for the line that changes a variable slows the call some thirty times.
_ATOMS = (str, bytes, int, float, bool, type(None))
_BOOKKEEPING = ("__warningregistry__", "__builtins__", "__spec__", "__loader__", "__slotnames__", "_abc_impl")
_CACHE = type(functools.cache(len))
_MISSING = object()
_COUNT_OFFSET = object.__basicsize__  # `itertools.count` keeps its number right after the header, and has no setter.


class _Store:
    """One place that holds state, and what it held at first. `read` gives its contents as a list."""

    __slots__ = ("read", "saved", "write")

    def __init__(self, read: Callable[[], list[Any]], write: Callable[[list[Any]], object]) -> None:
        self.read, self.write, self.saved = read, write, read()

    def differs_from(self, before: list[Any]) -> bool:
        now = self.read()
        if len(now) == len(before) and all(map(operator.is_, now, before)):
            return False
        return len(now) != len(before) or not all(map(_same, now, before))


def _same(one: object, other: object) -> bool:
    return one is other or (type(one) in _ATOMS and type(one) is type(other) and one == other)


def _binding(owner: Any, name: str, value: object = None) -> _Store:
    """A name in a module or class. With `value` `_MISSING`, one that did not exist at first."""
    is_class = isinstance(owner, type)

    def write(saved: list[Any]) -> None:
        if saved[0] is _MISSING and is_class:
            type.__delattr__(owner, name)
        elif saved[0] is _MISSING:
            del vars(owner)[name]
        elif is_class:
            type.__setattr__(owner, name, saved[0])
        else:
            vars(owner)[name] = saved[0]

    space = vars(owner)
    store = _Store(lambda: [space.get(name, _MISSING)], write)
    if value is _MISSING:
        store.saved = [_MISSING]
    return store


def _refill(item: Any, base: Any, saved: list[Any]) -> None:
    base.clear(item)
    if issubclass(base, dict):
        for key, value in zip(saved[::2], saved[1::2], strict=True):
            base.__setitem__(item, key, value)
    else:
        (base.update if base is set else base.extend)(item, saved)


def _attributes(item: object) -> _Store:
    def write(saved: list[Any]) -> None:
        for name in dict(ranking.fields(item)).keys() - saved[::2]:
            object.__delattr__(item, name)
        for name, value in zip(saved[::2], saved[1::2], strict=True):
            if name in getattr(item, "__dict__", ()):
                vars(item)[name] = value
            else:
                object.__setattr__(item, name, value)

    return _Store(lambda: list(itertools.chain.from_iterable(ranking.fields(item))), write)


def _stores_in(item: Any) -> Iterator[_Store]:
    kind = type(item)
    bases = (collections.OrderedDict, dict, list, set, collections.deque)
    base: Any = next((base for base in bases if issubclass(kind, base)), None)
    if base is not None:
        pairs = issubclass(base, dict)
        walk = ranking.members if base is set else base.items if pairs else base.__iter__
        flatten: Any = itertools.chain.from_iterable if pairs else iter
        yield _Store(lambda: list(flatten(walk(item))), functools.partial(_refill, item, base))
    if kind is itertools.count and itertools.count.__basicsize__ > _COUNT_OFFSET:
        number = ctypes.c_ssize_t.from_address(real_id(item) + _COUNT_OFFSET)
        if repr(item) == f"count({number.value})":
            yield _Store(lambda: [number.value, item], lambda saved: setattr(number, "value", saved[0]))
    elif kind is types.CellType:
        empty = types.CellType()
        yield _Store(lambda: [] if item == empty else [item.cell_contents], lambda saved: _fill_cell(item, saved))
    elif kind is _CACHE:
        yield _Store(lambda: [item.cache_info().misses], lambda _: item.cache_clear())
    if kind.__flags__ & HEAP_TYPE or kind in (types.FunctionType, types.SimpleNamespace):
        yield _attributes(item)


def _fill_cell(cell: types.CellType, saved: list[Any]) -> None:
    if saved:
        cell.cell_contents = saved[0]


def _fixed_parts(item: Any) -> Iterable[object]:
    """What an object holds that cannot be replaced, but may itself change."""
    kind = type(item)
    if kind is types.FunctionType:
        return item.__closure__, item.__defaults__, item.__kwdefaults__
    if kind in (staticmethod, classmethod):
        return (item.__func__,)
    if kind is functools.partial:
        return item.func, item.args, item.keywords
    if kind in (types.MethodType, types.BuiltinFunctionType, types.MethodWrapperType):
        return (item.__self__,)
    return item if kind is tuple else ()


def _is_variable(name: object, value: object) -> bool:
    return isinstance(name, str) and name not in _BOOKKEEPING and not issubclass(type(value), types.ModuleType)


class History:
    """The variables of all non-standard modules, as they were before the first call or right after a later import."""

    def __init__(self) -> None:
        self._stores: dict[str, list[_Store]] = {}  # By variable, those of chosen modules first.
        self._owners: list[tuple[str, Any, dict[str, None]]] = []  # Modules and classes, with the names that they had.
        self._seen: dict[int, object] = {}
        self._count = 0
        self._importing = False
        self._restored: dict[str, list[_Store]] = {}
        self.facts: dict[str, Any] = {}
        self._note_new_modules()
        self._find_and_load = vars(sys.modules["_frozen_importlib"])["_find_and_load"]
        vars(sys.modules["_frozen_importlib"])["_find_and_load"] = self._load_and_note

    def _load_and_note(self, *arguments: Any) -> Any:
        is_outermost, self._importing = not self._importing, True
        try:
            return self._find_and_load(*arguments)
        finally:
            if is_outermost:
                self._importing = False
                self._note_new_modules()

    def _note_new_modules(self) -> None:
        modules = []
        for name, module in list(sys.modules.items()):
            if real_id(module) not in self._seen and issubclass(type(module), types.ModuleType) and name != "__main__":
                self._seen[real_id(module)] = module
                file = str(vars(module).get("__file__") or "<built-in>")
                kind = sites.file_kinds[file] if file in sites.file_kinds else sites.classify(file, name)
                if kind in (sites.CHOSEN, sites.FOREIGN):
                    modules.append((kind, name, module))
        queue: collections.deque[tuple[str, Any, int]] = collections.deque()
        with paused():
            for _, name, module in sorted(modules, key=lambda entry: (entry[0], -entry[1].count("."))):
                self._note_owner(name, module, name, queue)
            while queue and self._count < _MAX_STORES:
                self._note_object(*queue.popleft(), queue)

    def add_variable(self, name: str, value: object) -> None:
        """Also follow the state of an object that no such module holds."""
        self._stores.setdefault(name, [])
        queue = collections.deque([(name, value, _MAX_DEPTH)])
        with paused():
            while queue and self._count < _MAX_STORES:
                self._note_object(*queue.popleft(), queue)

    def _note_owner(self, path: str, owner: Any, module: str, queue: collections.deque[Any]) -> None:
        self._owners.append((path, owner, dict.fromkeys(vars(owner))))
        for name, value in list(vars(owner).items()):
            if not _is_variable(name, value):
                continue
            variable = f"{path}.{name}"
            self._stores[variable] = [_binding(owner, name)]
            if not issubclass(type(value), type):
                is_borrowed = type(value) in (types.FunctionType, _CACHE) and value.__module__ != module
                queue.append((variable, value, _MAX_DEPTH - 1 if is_borrowed else _MAX_DEPTH))
            elif real_id(value) not in self._seen and vars(value).get("__module__") == module:
                self._seen[real_id(value)] = value
                self._note_owner(variable, value, module, queue)

    def _note_object(self, variable: str, item: Any, depth: int, queue: collections.deque[Any]) -> None:
        kind = type(item)
        if kind in _ATOMS or real_id(item) in self._seen or issubclass(kind, (type, types.ModuleType)):
            return
        if kind is dict and "__builtins__" in item:
            return
        self._seen[real_id(item)] = item
        stores = list(_stores_in(item))
        self._stores[variable] += stores
        self._count += len(stores)
        if depth:
            parts = itertools.chain(_fixed_parts(item), *(store.saved for store in stores))
            queue.extend((variable, part, depth - 1) for part in parts if type(part) not in _ATOMS)

    def changed(self) -> dict[str, list[_Store]]:
        for path, owner, names in self._owners:
            for name, value in list(vars(owner).items()):
                if name not in names and _is_variable(name, value):
                    self._stores.setdefault(f"{path}.{name}", [_binding(owner, name, _MISSING)])
        each = ((name, [one for one in stores if one.differs_from(one.saved)]) for name, stores in self._stores.items())
        return {name: stores for name, stores in each if stores}

    def restore(self, variables: Sequence[str]) -> None:
        """Put these back, and leave in `facts` which have changed."""
        vars(sys.modules["_frozen_importlib"])["_find_and_load"] = self._find_and_load
        with paused():
            changed = self.changed()
            counters = [name for name, stores in changed.items() if any(map(_counts, stores))]
            self.facts = {"changed": list(changed), "counters": counters}
            self._restored = {name: changed[name] for name in variables if name in changed}
            for store in itertools.chain(*self._restored.values()):
                store.write(store.saved)

    def watch(self) -> None:
        """Find the lines that change the restored variables again, and leave them in `facts`."""
        pending = {name: [(store, store.read()) for store in stores] for name, stores in self._restored.items()}
        places = self.facts["places"] = {}
        deadline = time.process_time() + _WATCH_CPU_SECONDS
        last: list[dict[str, Any]] = []

        def on_event(frame: types.FrameType, event: str, _: object) -> Any:
            if sites.kind_of(frame) not in (sites.CHOSEN, sites.FOREIGN):
                return None
            for name, stores in list(pending.items()):
                if last and any(store.differs_from(before) for store, before in stores):
                    places[name] = [{**last[0], "role": "changed"}, *last[1:]]
                    del pending[name]
            running = frame.f_back if event == "return" else frame
            last[:] = [sites.spot_of(frame).place("caller")] if running is frame else []
            last.extend(sites.callers(frame.f_back, _MAX_CALLERS))
            if not pending or time.process_time() > deadline:
                sys.settrace(None)
            return on_event

        sys.settrace(on_event)


def _counts(store: _Store) -> bool:
    """Whether it holds a number that has changed. Such counters are the usual cause, and are safe to put back."""
    now = store.read()
    pairs = zip(now, store.saved, strict=False)
    return len(now) == len(store.saved) and any(type(new) is int and not _same(new, old) for new, old in pairs)
