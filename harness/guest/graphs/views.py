"""Mixed views: a graph stays in its failing order, while its accessors show the passing order to some lines.

The two orders differ in one swap of neighbours, so a view only has to exchange two items wherever both are listed.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import operator
import sys
from collections.abc import Callable, Iterable, Iterator, MappingView, Sequence
from typing import Any

from ..core import control, sites
from ..core.native import real_id

_FRAMES = 4
"""The direct reader is often a generic helper, so each chain of callers is a reader of its own."""

_showing: list[Callable[[list[Any]], list[Any]]] = [lambda items: items]


class ViewedList(list[Any]):
    """What an `Arranger` returns for the swapped sequence, so that a plain list too tells who reads its order."""

    def __iter__(self) -> Iterator[Any]:
        return iter(_showing[-1](list.copy(self)))

    def __reversed__(self) -> Iterator[Any]:
        return iter(list(self)[::-1])

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]


def _identity(item: Any) -> Any:
    return item if isinstance(item, (str, int)) else real_id(item)


class View:
    """Only the lines in `readers` see `pair` as it really is listed; with None, all do."""

    def __init__(self, readers: Sequence[str] | None) -> None:
        self.pair: list[Any] = []
        self.met: dict[str, list[dict[str, Any]]] = {}
        """The lines that were given both items, each with its callers."""
        self._readers = readers

    @contextlib.contextmanager
    def through(
        self,
        accessors: Iterable[tuple[type, str]] = (),
        identities: Sequence[Callable[[Any], Any]] = (_identity,),
        library: tuple[str, ...] = (),
        members: Iterable[tuple[Any, str, object]] = (),
    ) -> Iterator[None]:
        """While it lasts, these methods show the view. `library` names the modules whose lines are never readers.

        The two items are sought by each of `identities` in turn, so that a looser one can find them in a copy.
        Each of `members` is an owner, a name and what stands there meanwhile, for what is no plain accessor.
        """
        with contextlib.ExitStack() as undo:
            if self.pair:
                _showing.append(functools.partial(self._show, identities, library))
                undo.callback(_showing.pop)
                viewed = [(owner, name, _viewed(getattr(owner, name), name)) for owner, name in accessors]
                for owner, name, member in (*members, *viewed):
                    undo.enter_context(replaced(owner, name, member))
            yield

    def _show(
        self, identities: Sequence[Callable[[Any], Any]], library: tuple[str, ...], items: list[Any]
    ) -> list[Any]:
        if control.state.paused or (found := self._positions(identities, items)) is None or found[0] >= found[1]:
            return items
        left, right = found
        frames = sites.chosen_frames(sys._getframe())
        outside = (frame for frame in frames if not str(frame.f_globals.get("__name__")).startswith(library))
        if spots := list(map(sites.spot_of, itertools.islice(outside, _FRAMES))):
            reader = " <- ".join(spot.key for spot in spots)
            self.met[reader] = [spot.place("caller" if depth else "iterated") for depth, spot in enumerate(spots)]
            if self._readers is not None and reader not in self._readers:
                items[left], items[right] = items[right], items[left]
        return items

    def _positions(self, identities: Sequence[Callable[[Any], Any]], items: list[Any]) -> tuple[int, int] | None:
        for identity in identities:
            keys, (first, second) = [identity(item) for item in items], map(identity, self.pair)
            if first in keys and second in keys:
                return keys.index(first), keys.index(second)
        return None


def _viewed(accessor: Any, name: str) -> Any:
    if isinstance(accessor, property):
        return accessor.getter(_viewed(accessor.fget, name))

    def viewed(owner: Any, *arguments: Any, **options: Any) -> Any:
        result = accessor(owner, *arguments, **options)
        if isinstance(owner, dict) and isinstance(result, (MappingView, Iterator)):
            return getattr({key: dict.get(owner, key) for key in _showing[-1](list(dict.keys(owner)))}, name)()
        if isinstance(result, Iterator):
            items = list(result)
            shown = _showing[-1](items.copy())
            # A collection may change while it is walked, so its own iterator is kept where the view changes nothing.
            is_live = name == "__iter__" and all(map(operator.is_, items, shown))
            return accessor(owner) if is_live else iter(shown)
        return type(result)(_showing[-1](list(result))) if type(result) in (list, tuple) else result

    return viewed


@contextlib.contextmanager
def replaced(owner: type, name: str, member: object) -> Iterator[None]:
    own = vars(owner).get(name)
    setattr(owner, name, member)
    try:
        yield
    finally:
        delattr(owner, name) if own is None else setattr(owner, name, own)
