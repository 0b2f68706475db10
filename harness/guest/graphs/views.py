"""Mixed views: a graph stays in its failing order, while its accessors show the passing order to some lines.

The two orders differ in one swap of neighbours, so a view only has to exchange two items wherever both are listed.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import operator
import sys
from collections.abc import (
    Callable,
    Iterable,
    Iterator,
    KeysView,
    Mapping,
    MappingView,
    MutableMapping,
    Sequence,
    ValuesView,
)
from contextlib import AbstractContextManager
from typing import Any

from ..core import control, sites
from ..core.native import real_id

Identity = Callable[[Any], Any]
"""Gives a key by which an item of the swapped pair is recognised."""

_FRAMES = 4
"""The direct reader is often a generic helper, so each chain of callers is a reader of its own."""

_active: list[View] = []


def _shown(items: list[Any]) -> list[Any]:
    """The items as the calling line is to see them. The list may be changed."""
    if _active and (swap := _active[-1].hidden_swap(items)):
        left, right = swap
        items[left], items[right] = items[right], items[left]
    return items


class ViewedList(list[Any]):
    """What an `Arranger` returns for the swapped sequence, so that a plain list too tells who reads its order."""

    def __iter__(self) -> Iterator[Any]:
        return iter(_shown(list.copy(self)))

    def __reversed__(self) -> Iterator[Any]:
        return iter(list(self)[::-1])

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]


class _ViewedMapping(MutableMapping[Any, Any]):
    """Stands for a dictionary that an accessor hands out. Changes go to the real one."""

    def __init__(self, real: dict[Any, Any]) -> None:
        self._real = real

    def __getitem__(self, key: Any) -> Any:
        return self._real[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._real[key] = value

    def __delitem__(self, key: Any) -> None:
        del self._real[key]

    def __len__(self) -> int:
        return len(self._real)

    def __iter__(self) -> Iterator[Any]:
        return iter(_shown(list(self._real)))

    def __reversed__(self) -> Iterator[Any]:
        return iter(list(self)[::-1])

    def copy(self) -> dict[Any, Any]:
        return dict(self.items())


def _same_object(item: Any) -> Any:
    return item if isinstance(item, (str, int)) else real_id(item)


class View:
    """Only the lines in `readers` see `pair` as it really is listed; with None, all do."""

    def __init__(self, readers: Sequence[str] | None) -> None:
        self.pair: list[Any] = []
        self.label: Identity | None = None
        """The function that names the pair's items, if those names are unique."""
        self.met: dict[str, list[dict[str, Any]]] = {}
        """The lines that were given both items, each with its callers."""
        self._readers = readers
        self._identities: Sequence[Identity] = ()
        self._plumbing: tuple[str, ...] = ()
        self._walk_starts: dict[int, sites.Spot] = {}

    def __getstate__(self) -> dict[str, Any]:
        """A view may be pickled with its graph, and `label` may be a lambda."""
        return {**vars(self), "label": None}

    @contextlib.contextmanager
    def through(
        self,
        accessors: Iterable[tuple[type, str]] = (),
        identities: Sequence[Identity] = (_same_object,),
        library: tuple[str, ...] = (),
        members: Iterable[tuple[Any, str, object]] = (),
        links: Iterable[tuple[type, str]] = (),
    ) -> Iterator[None]:
        """While it lasts, `accessors` and `links` show the view. The modules in `library` are never readers.

        The two items are sought by each of `identities` in turn, so that a looser one can find them in a copy.
        Each of `members` is an owner, a name and what stands there meanwhile, for what is no plain accessor.
        """
        with contextlib.ExitStack() as self._undo:
            if self.pair:
                self._identities, self._plumbing, self._walkers = identities, library, dict[type, None]()
                _active.append(self)
                self._undo.callback(_active.pop)
                links = list(links)
                self._editors = _code_of_methods(owner for owner, _ in links)
                viewed = [(owner, name, _member(owner, name, self._listing)) for owner, name in accessors]
                viewed += [(owner, name, _member(owner, name, self._neighbour)) for owner, name in links]
                for owner, name, member in (*members, *viewed):
                    self._undo.enter_context(replaced(owner, name, member))
            yield
        del self._undo

    def by_label(self, item: Any) -> Any:
        """An identity for an IR whose `present` makes new items, or whose passes work on copies."""
        if self.label is not None and type(item) in map(type, self.pair):
            with control.paused(), contextlib.suppress(Exception):
                return "label", str(self.label(item))
        return real_id(item)

    def hidden_swap(self, items: list[Any]) -> tuple[int, int] | None:
        """The places of the two items, if the calling line is to see them exchanged."""
        if control.state.paused or (found := self._positions(items)) is None or found[0] >= found[1]:
            return None
        return found if self._is_hidden_from(self._caller()) else None

    def _positions(self, items: list[Any]) -> tuple[int, int] | None:
        for identity in self._identities:
            keys, (first, second) = [identity(item) for item in items], map(identity, self.pair)
            if first in keys and second in keys:
                return keys.index(first), keys.index(second)
        return None

    def _caller(self) -> list[sites.Spot]:
        frames = sites.chosen_frames(sys._getframe())
        outside = (frame for frame in frames if not str(frame.f_globals.get("__name__")).startswith(self._plumbing))
        return list(map(sites.spot_of, itertools.islice(outside, _FRAMES)))

    def _is_hidden_from(self, spots: Sequence[sites.Spot]) -> bool:
        """Also notes the reader."""
        if not spots:
            return False
        reader = " <- ".join(spot.key for spot in spots)
        self.met[reader] = [spot.place("caller" if depth else "iterated") for depth, spot in enumerate(spots)]
        return self._readers is not None and reader not in self._readers

    def _listing(self, name: str, read: Callable[..., Any], owner: Any, *arguments: Any, **options: Any) -> Any:
        """What an accessor of many items gives."""
        result = read(owner, *arguments, **options)
        if type(result) in (list, tuple):
            return type(result)(_shown(list(result)))
        if isinstance(owner, dict) and isinstance(result, (MappingView, Iterator)):
            return getattr({key: dict.get(owner, key) for key in _shown(list(dict.keys(owner)))}, name)()
        if isinstance(result, Iterator):
            return self._walk(result, functools.partial(read, owner, *arguments, **options), name == "__reversed__")
        if type(result) is dict:
            return _ViewedMapping(result) if self._positions(list(result)) else result
        if isinstance(result, (KeysView, ValuesView)) and self._positions(list(result)):
            return ViewedList(result)
        self._show_through(type(result))
        return result

    def _show_through(self, kind: type) -> None:
        """An accessor has given a view object, such as that of a linked list. Its order is read when it is walked."""
        if kind not in self._walkers:
            self._walkers[kind] = None
            for name in ("__iter__", "__reversed__"):
                if inspect.isfunction(walk := getattr(kind, name, None)) and not hasattr(walk, "shows_view"):
                    self._undo.enter_context(replaced(kind, name, _member(kind, name, self._listing)))

    def _walk(self, live: Iterator[Any], again: Callable[[], Iterator[Any]], is_backwards: bool) -> Iterator[Any]:
        """A graph may change while it is walked, so the real iterator stays in use. A second one looks ahead."""

        def listed() -> list[Any]:
            with control.paused():
                items = list(again())
            return items[::-1] if is_backwards else items

        if control.state.paused:
            return live
        with control.paused():
            is_used_up_by_looking = again() is live
        if is_used_up_by_looking:
            return iter(_shown(list(live)))
        items = listed()
        if (swap := self.hidden_swap(items)) is None:
            return live
        early, late = (items[place] for place in (swap[::-1] if is_backwards else swap))
        return _exchanged(live, early, late, swap[1] - swap[0] == 1, lambda: any(each is early for each in listed()))

    def _neighbour(self, name: str, read: Callable[..., Any], owner: Any, *arguments: Any, **options: Any) -> Any:
        """What a link of a linked list gives: its first or last item, or an item's next or previous one.

        To show the list with two items exchanged, a link is followed from the other item, and leads to the other.
        """
        result = read(owner, *arguments, **options)
        if control.state.paused or not any(each is owner or each is result for each in self.pair):
            return result
        direct = next(each for each in sites.stack(sys._getframe()) if sites.kind_of(each) != sites.ENGINE)
        is_editor = real_id(direct.f_code) in self._editors or direct.f_globals["__name__"].startswith(self._plumbing)
        if is_editor or sites.kind_of(direct) == sites.STANDARD:  # The latter copies or pickles the list.
            return result
        # The lines of one loop must all see the same list, so the first of them that meets the pair stands for all.
        spots = self._caller()
        spots[:1] = [self._walk_starts.setdefault(real_id(spot.code), spot) for spot in spots[:1]]
        if not self._is_hidden_from(spots):
            return result
        other = {real_id(one): two for one, two in (self.pair, self.pair[::-1])}
        reached = read(other.get(real_id(owner), owner), *arguments, **options)
        return other.get(real_id(reached), reached)


def _exchanged(
    live: Iterator[Any], early: Any, late: Any, are_neighbours: bool, is_early_listed: Callable[[], bool]
) -> Iterator[Any]:
    """Gives `late` in the place of `early`, and `early` after it unless it has been removed meanwhile."""
    has_met_early = False
    for item in live:
        if item is early and not has_met_early:
            has_met_early = True
            yield late
            if are_neighbours and is_early_listed():
                yield early
        elif item is not late or not has_met_early:
            yield item
        elif not are_neighbours and is_early_listed():
            yield early


def _code_of_methods(owners: Iterable[type]) -> Mapping[int, None]:
    """The methods of a linked list edit it through its links, and must see them as they are."""
    members = (member for owner in owners for base in owner.__mro__ for member in vars(base).values())
    functions = (getattr(member, "fget", member) for member in members)
    return {real_id(each.__code__): None for each in functions if inspect.isfunction(each)}


def _member(owner: type, name: str, show: Callable[..., Any]) -> Any:
    """A method, property or attribute of `owner`, with each read sent through `show`."""
    member: Any = inspect.getattr_static(owner, name, None)
    if inspect.isroutine(member) and callable(member):

        def method(self: Any, /, *arguments: Any, **options: Any) -> Any:
            return show(name, member, self, *arguments, **options)

        vars(method)["shows_view"] = True
        return method
    if hasattr(member, "__set__"):  # A property, or a slot.
        return property(functools.partial(show, name, member.__get__), member.__set__)
    stored = operator.methodcaller("get", name, member)  # A plain attribute, with its default in the class.
    return property(
        functools.partial(show, name, lambda each: stored(vars(each))),
        lambda each, value: vars(each).update({name: value}),
    )


@contextlib.contextmanager
def replaced(owner: type, name: str, member: object) -> Iterator[None]:
    had_own, own = name in vars(owner), vars(owner).get(name)
    setattr(owner, name, member)
    try:
        yield
    finally:
        if had_own:
            setattr(owner, name, own)
        else:
            delattr(owner, name)


def viewing(dialect: Any, program: object, view: View) -> AbstractContextManager[None]:
    """Shows `view` through the accessors that a plug-in's class names, and through the collections of its IR."""
    if hasattr(dialect, "viewing"):
        own: AbstractContextManager[None] = dialect.viewing(view)
        return own
    if not view.pair:
        return contextlib.nullcontext()
    accessors = dict.fromkeys([*map(tuple, getattr(dialect, "accessors", ())), *_collections(program, *view.pair)])
    plumbing, links = tuple(getattr(dialect, "plumbing", ())), getattr(dialect, "links", ())
    return view.through(accessors, (_same_object, view.by_label), plumbing, links=links)


def _collections(*parts: object) -> Iterator[tuple[type, str]]:
    """The ways to walk each collection in the packages that define these parts of a program."""
    modules = (type(part).__module__ for part in parts)
    packages = tuple(
        f"{module.rpartition('.')[0] or module}."
        for module in modules
        if module.partition(".")[0] not in (*sys.stdlib_module_names, __name__.partition(".")[0])
    )
    for name, module in list(sys.modules.items()):
        for owner in list(vars(module).values()) if f"{name}.".startswith(packages) else ():
            # One with no length may be endless, or be used up by a look at it.
            if isinstance(owner, type) and owner.__module__ == name and hasattr(owner, "__len__"):
                walks = ("__iter__", "__reversed__")
                yield from ((owner, walk) for walk in walks if inspect.isfunction(vars(owner).get(walk)))
