"""Directory listings: `os.listdir` and `os.scandir`, and so `glob`, `os.walk` and `pathlib`."""

from __future__ import annotations

import contextlib
import operator
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from ..core import evidence, ranking, sites
from ..core.control import state
from ..core.native import replace_builtin

_listdir, _scandir = os.listdir, os.scandir
_decided: dict[tuple[Any, ...], tuple[int, sites.Site, Sequence[int] | None]] = {}


def _arrange(names: list[Any]) -> Sequence[int]:
    """The order of these sorted names. Like a set, an unchanged folder lists alike twice."""
    variant = state.variant
    site = None if state.paused or len(names) < 2 else sites.locate(sys._getframe(), "listing")
    if site is None:
        return range(len(names))
    known = _decided.get(tuple(names))
    if known is None or (known[0] != variant.serial and known[0] not in state.settled):
        occurrence, order = variant.permutation(site, len(names))
        evidence.note_order(variant, site, occurrence, names, names, order)
        evidence.note_hashes(variant, site.key, ranking.VOLATILE, names)
        known = _decided[tuple(names)] = variant.serial, site, order
    serial, decider, order = known
    variant.inherited |= serial != variant.serial
    if order is not None:
        evidence.note_consumer(variant, decider.key, site)
    return order if order is not None and variant.shows(site) else range(len(names))


def listdir(path: Any = None) -> list[Any]:
    names: list[Any] = _listdir(path)
    if state.variant.native:
        return names
    names.sort()
    return [names[position] for position in _arrange(names)]


class ScandirIterator(Iterator[Any], contextlib.AbstractContextManager[Any]):
    """What `os.scandir` returns, over entries that are already in order."""

    def __init__(self, entries: list[os.DirEntry[Any]]) -> None:
        self._entries: Iterator[os.DirEntry[Any]] = iter(entries)

    def __next__(self) -> os.DirEntry[Any]:
        return next(self._entries)

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


def scandir(path: Any = None) -> Any:
    if state.variant.native:
        return _scandir(path)
    with _scandir(path) as stream:
        entries = sorted(stream, key=operator.attrgetter("name"))
    return ScandirIterator([entries[position] for position in _arrange([entry.name for entry in entries])])


def install() -> None:
    replace_builtin(os, "listdir", listdir)
    replace_builtin(os, "scandir", scandir)
    os.supports_fd.update((os.listdir, os.scandir))
    # Python 3.10's pathlib keeps references of its own, and may have been imported already.
    if accessor := getattr(sys.modules.get("pathlib"), "_NormalAccessor", None):
        accessor.listdir, accessor.scandir = os.listdir, os.scandir
