"""Presentations: one program, with the sequences that have no meaningful order listed in another.

A presentation is a number or a table. 0 is the program as written, `REVERSED` turns every sequence round, and any
other number seeds a shuffle. A table is the data form of `harness.blame.swaps.Arrangement`.
"""

from __future__ import annotations

import hashlib
import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from .views import View, ViewedList

T = TypeVar("T")

REVERSED = -1


class Arranger:
    """Is called once for each such sequence of a program, and gives it back in the presentation's order.

    The calls must come in an order, or with a `where`, that does not itself depend on the presentation.
    """

    def __init__(self, presentation: int | Mapping[str, Any] = 0) -> None:
        self._seed, self._table = (presentation, {}) if isinstance(presentation, int) else (0, presentation)
        self._names: Counter[str] = Counter()
        self.sequences: dict[str, dict[str, Any]] = {}
        self.view = View(self._table.get("readers"))

    def __call__(
        self,
        kind: str,
        items: Iterable[T],
        *,
        where: str = "",
        label: Callable[[T], str] = str,
        needs: Callable[[T], Iterable[str]] | None = None,
    ) -> list[T]:
        """`kind` is the IR's word, such as "nodes". `needs` gives the labels of the items that must come earlier."""
        listed = list(items)
        name = f"{kind} of {where}" if where else kind
        self._names[name] += 1
        if self._names[name] > 1:
            name = f"{name} #{self._names[name]}"
        if len(listed) < 2:
            return listed
        labels = [str(label(item)) for item in listed]
        order = self._wanted(name, labels)
        sequence: dict[str, Any] = {"kind": kind, "labels": labels}
        if needs is not None:
            sequence["needs"] = _as_positions(labels, [needs(item) for item in listed])
            if order != sorted(order):
                order = nearest_topological(order, sequence["needs"])
        self.sequences[name] = {**sequence, "order": order}
        swapped_in, *pair = self._table.get("pair") or [None]
        if swapped_in != name:
            return [listed[index] for index in order]
        self.view.pair = [listed[index] for index in pair]
        self.view.label = label if len(dict.fromkeys(labels)) == len(labels) else None
        return ViewedList(listed[index] for index in order)

    def _wanted(self, name: str, labels: Sequence[str]) -> list[int]:
        written = list(range(len(labels)))
        if self._seed:
            return seeded_order(self._seed, labels)
        given = list(self._table.get("orders", {}).get(name, written))
        return given if sorted(given) == written else written  # It was made for another program.

    def report(self) -> dict[str, Any]:
        """The sequences that were met, from which other listings are chosen, and the lines that read a viewed pair."""
        return {"sequences": self.sequences, "readers": self.view.met}


def seeded_order(seed: int, labels: Sequence[str]) -> list[int]:
    """Each item is ranked by its own label, so that the rest keep their order when reduction removes one."""
    if seed == REVERSED:
        return list(reversed(range(len(labels))))
    seen: Counter[str] = Counter()
    ranks = []
    for label in labels:
        seen[label] += 1
        ranks.append(hashlib.blake2b(f"{seed} {label} {seen[label]}".encode(errors="replace"), digest_size=8).digest())
    return sorted(range(len(labels)), key=ranks.__getitem__)


def _as_positions(labels: Sequence[str], needs: Sequence[Iterable[str]]) -> list[list[int]]:
    """For each item, the positions of those that it needs. Only what was written before an item can be a need."""
    positions_of: dict[str, list[int]] = {}
    needed = []
    for position, label in enumerate(labels):
        # Not a set, which the engine would have to put in order.
        distinct = {earlier: None for need in needs[position] for earlier in positions_of.get(str(need), ())}
        needed.append(sorted(distinct))
        positions_of.setdefault(label, []).append(position)
    return needed


def nearest_topological(order: Sequence[int], needs: Sequence[Iterable[int]]) -> list[int]:
    """Again and again, takes the earliest item of `order` whose needs are met."""
    rank = {item: position for position, item in enumerate(order)}
    arcs = ((rank[earlier], rank[item]) for item, needed in enumerate(needs) for earlier in needed)
    return [order[position] for position in lowest_first(len(order), arcs)]


def lowest_first(count: int, arcs: Iterable[tuple[int, int]]) -> list[int]:
    """The numbers below `count` in the least topological order. Those that a cycle holds up come last."""
    followers: list[list[int]] = [[] for _ in range(count)]
    waits = [0] * count
    for first, second in arcs:
        followers[first].append(second)
        waits[second] += 1
    ready, result = [number for number in range(count) if not waits[number]], []
    while ready:
        result.append(heapq.heappop(ready))
        for number in followers[result[-1]]:
            waits[number] -= 1
            if not waits[number]:
                heapq.heappush(ready, number)
    return result + [number for number in range(count) if waits[number]]
