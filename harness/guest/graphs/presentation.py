"""Presentations: one program, with the sequences that have no meaningful order listed in another.

A presentation is a number or a table. 0 is the program as written, `REVERSED` turns every sequence round, and any
other number seeds a shuffle. A table is the data form of `harness.swaps.Arrangement`.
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
        name += f" #{self._names[name]}" * (self._names[name] > 1)
        if len(listed) < 2:
            return listed
        labels = [str(label(item)) for item in listed]
        order = self._wanted(name, labels)
        if needs is not None:
            order = _nearest_topological(order, labels, [needs(item) for item in listed])
        self.sequences[name] = {"kind": kind, "labels": labels, "order": order}
        swapped_in, *pair = self._table.get("pair") or [None]
        if swapped_in != name:
            return [listed[index] for index in order]
        self.view.pair = [listed[index] for index in pair]
        return ViewedList(listed[index] for index in order)

    def _wanted(self, name: str, labels: Sequence[str]) -> list[int]:
        written = list(range(len(labels)))
        if self._seed == REVERSED:
            return written[::-1]
        if self._seed:
            return sorted(written, key=_ranks(self._seed, labels).__getitem__)
        given = list(self._table.get("orders", {}).get(name, written))
        return given if sorted(given) == written else written  # It was made for another program.

    def report(self) -> dict[str, Any]:
        """What `harness.swaps.explain_order` needs of a run."""
        return {"sequences": self.sequences, "readers": self.view.met}


def _ranks(seed: int, labels: Sequence[str]) -> list[bytes]:
    """Each item is ranked by its own label, so that the rest keep their order when reduction removes one."""
    seen: Counter[str] = Counter()
    ranks = []
    for label in labels:
        seen[label] += 1
        ranks.append(hashlib.blake2b(f"{seed} {label} {seen[label]}".encode(errors="replace"), digest_size=8).digest())
    return ranks


def _nearest_topological(order: Sequence[int], labels: Sequence[str], needs: Sequence[Iterable[str]]) -> list[int]:
    """Takes the earliest item of `order` whose needs are met. Only what was written before an item can be a need."""
    rank = {index: position for position, index in enumerate(order)}
    bearers: dict[str, list[int]] = {}
    arcs: list[tuple[int, int]] = []
    for index, label in enumerate(labels):
        arcs += [(earlier, rank[index]) for need in needs[index] for earlier in bearers.get(str(need), ())]
        bearers.setdefault(label, []).append(rank[index])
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
