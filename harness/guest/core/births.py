"""The order in which objects were made, which unlike their addresses is the same in every process.

The garbage collector appends each new object to its youngest list. Reading that list before every collection numbers
all objects that live long enough to matter, and no class has to be touched.
"""

import functools
import gc
import itertools
import operator
import types
from collections.abc import Iterable
from typing import Any

from .native import real_id

_LONGEST_YOUNG_LIST = 20_000  # Ten times the most that a running collector lets gather.

_counter = itertools.count()
_is_numbered: dict[int, bool] = {}  # False for some types, by their address, as hashing a type may run its code.
_layers: list[dict[int, int]] = [{}]  # Newest first. A reused address is numbered again, in the newest.
_end_of_last_scan: list[None] = []
is_collecting = False


def scan() -> int:
    """Number the objects made since the last scan."""
    global _end_of_last_scan
    young = gc.get_objects(0)
    newer = list(itertools.takewhile(functools.partial(operator.is_not, _end_of_last_scan), reversed(young)))
    _end_of_last_scan = [None]
    in_order: Iterable[object] = reversed(newer)
    if _is_numbered:
        kinds = map(real_id, map(type, reversed(newer)))
        in_order = itertools.compress(in_order, map(_is_numbered.get, kinds, itertools.repeat(True)))
    _layers[0].update(zip(map(real_id, in_order), _counter, strict=False))
    return len(young)


def leave_out_containers() -> None:
    """Most new objects are plain containers. A set never ranks those by age, so only the reuse of ids needs theirs."""
    _is_numbered.update(dict.fromkeys(map(real_id, (dict, list, set, tuple, types.CellType)), False))


def refresh() -> None:
    if scan() > _LONGEST_YOUNG_LIST:  # The collector is off. Without this every scan would read the whole heap.
        gc.collect(0)


def _before_collection(phase: str, _: dict[str, Any]) -> None:
    global is_collecting
    if phase == "start":
        scan()
    is_collecting = phase == "start"


def now() -> int:
    """A number above that of every object made so far, and below that of every later one."""
    if not is_collecting:
        refresh()
    return next(_counter)


def birth(item: object) -> int | None:
    """The number of an object as of the last scan; None if the collector does not know it."""
    if gc.is_tracked(item):
        address = real_id(item)
        for layer in _layers:
            if address in layer:
                return layer[address]
    return None


def prepare_for_forks() -> None:
    """Keep children from writing to, and so copying, the pages that hold what exists now."""
    scan()
    _layers.insert(0, {})
    gc.freeze()


def install() -> None:
    _layers[0].update(zip(map(real_id, gc.get_objects()), _counter, strict=False))
    gc.callbacks.append(_before_collection)
