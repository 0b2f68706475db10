"""Finds conflicting accesses that nothing orders, whatever the schedule of this run made of them."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

from anyorder.ir.errors import RaceError
from anyorder.ir.interpreter.memory import OUTSIDE, READ, WRITE, Record, actor_id, describe

Conflict = tuple[int, Record, int, Record]
NO_PATH = "have no path between them"


def find_conflict(log: list[Record], marks: list[int], before: list[int] | None = None) -> Conflict | None:
    """Two parts, each with an access, that conflict although neither runs before the other.

    Part `k` made the accesses `log[marks[k]:marks[k + 1]]`. Bit `j` of `before[k]` says that part `j` precedes it;
    without `before`, no part precedes another. Accesses conflict unless both read or both use one WCR.
    """
    written = {record[0] for record in log[marks[0] : marks[-1]] if record[1] != READ}
    if not written or not _is_any_shared(log, marks, written):
        return None
    seen: dict[int, dict[str, dict[int, Record]]] = {}
    for part in range(len(marks) - 1):
        ordered = before[part] if before else 0
        for record in log[marks[part] : marks[part + 1]]:
            address, mode = record[0], record[1]
            if address not in written:
                continue
            modes = seen.get(address)
            if modes is None:
                seen[address] = {mode: {part: record}}
                continue
            for other_mode, parts in modes.items():
                if other_mode != mode or mode == WRITE:
                    for other in parts:
                        if other != part and not ordered >> other & 1:
                            return other, parts[other], part, record
            if mode == WRITE:
                modes.clear()  # Whatever follows this write also follows all that it follows.
            modes.setdefault(mode, {})[part] = record
    return None


def _is_any_shared(log: list[Record], marks: list[int], addresses: set[int]) -> bool:
    """Whether two parts access one of these. Mostly none do, and that is much quicker to tell than a conflict."""
    owners: dict[int, int] = {}
    for start, end in pairwise(marks):
        for record in log[start:end]:
            if record[0] in addresses and owners.setdefault(record[0], start) != start:
                return True
    return False


def race(conflict: Conflict, why: str, locate: Callable[[int], str] = lambda part: "") -> RaceError:
    """The error for a conflict. `locate` says more about a part, such as its iteration."""
    first_part, first, second_part, second = conflict
    sides = sorted([(first, first_part), (second, second_part)], key=lambda side: (actor_id(side[0][2]), side[1]))
    accesses = [f"{_action(record[1])} by {describe(record[2])}{locate(part)}" for record, part in sides]
    memory = first[3]
    reason = f"race on {memory.element(first[0] - memory.base)}: {accesses[0]} and {accesses[1]} {why}"
    error = RaceError("race", reason, tuple(actor_id(record[2]) for record, _ in sides))
    error.container = "" if memory.name == OUTSIDE else memory.name
    error.has_read, error.lacks_path = READ in (first[1], second[1]), why == NO_PATH
    return error


def _action(mode: str) -> str:
    return f"the {mode}" if mode in (READ, WRITE) else f"the {mode} WCR"
