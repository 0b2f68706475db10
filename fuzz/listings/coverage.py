"""Few orders of one sequence that between them show each pair both ways round, and each item at both extremes.

Items are numbered as they were written. `needs[item]` holds the earlier items that must stay before it. A set of
items is an `int` with one bit for each, which keeps a sequence of thousands of nodes cheap.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from anyorder.harness.guest.graphs.presentation import nearest_topological

Permutation = tuple[int, ...]
Needs = Sequence[Sequence[int]]


class Coverage:
    """Gives orders of one sequence, and remembers what they have shown, so that each new one shows something new."""

    def __init__(self, needs: Needs) -> None:
        self._needs = needs
        self._items = range(len(needs))
        self._given: list[Permutation] = [tuple(self._items)]

    @cached_property
    def _ancestors(self) -> list[int]:
        ancestors: list[int] = []
        for needed in self._needs:
            ancestors.append(0)
            for earlier in needed:
                ancestors[-1] |= ancestors[earlier] | 1 << earlier
        return ancestors

    @cached_property
    def _descendants(self) -> list[int]:
        descendants = [0] * len(self._items)
        for item in reversed(self._items):
            for earlier in self._needs[item]:
                descendants[earlier] |= descendants[item] | 1 << item
        return descendants

    def _give(self, order: Iterable[int]) -> Permutation:
        self._given.append(tuple(order))
        return self._given[-1]

    def pairs(self) -> Iterator[Permutation]:
        """Until every two independent items have been listed the other way round. The first is the reversal."""
        order = self._give(nearest_topological(self._items[::-1], self._needs))
        yield order
        if not any(self._needs):
            return
        # For each item, the independent ones that were written before it and have not yet been listed after it.
        to_overtake = [((1 << item) - 1) & ~self._ancestors[item] for item in self._items]
        while True:
            listed_before = 0
            for item in order:
                to_overtake[item] &= listed_before
                listed_before |= 1 << item
            if not any(to_overtake):
                return
            order = self._give(self._depth_first([each.bit_count() for each in to_overtake]))
            yield order

    def _depth_first(self, urgency: Sequence[int]) -> list[int]:
        """The most urgent item first, after only what it needs; then the next."""
        placed: dict[int, None] = {}
        stack = sorted(self._items, key=urgency.__getitem__)
        while stack:
            if missing := [earlier for earlier in self._needs[stack[-1]] if earlier not in placed]:
                stack += sorted(missing, key=urgency.__getitem__)
            else:
                placed[stack.pop()] = None
        return list(placed)

    def neighbours(self) -> Iterator[Permutation]:
        """Two orders that between them swap every two independent neighbours, and move nothing further."""
        for parity in (0, 1):
            order = list(self._items)
            for left in range(parity, len(order) - 1, 2):
                if left not in self._needs[left + 1]:
                    order[left], order[left + 1] = left + 1, left
            yield self._give(order)

    def extremes(self) -> Iterator[Permutation]:
        """Until each item has stood right after its ancestors, and right before its descendants."""
        never_early, never_late = set(self._items), set(self._items)
        last = len(self._items) - 1
        orders = list(self._given)
        while True:
            for order in orders:
                never_early -= {item for at, item in enumerate(order) if at == self._ancestors[item].bit_count()}
                never_late -= {
                    item for at, item in enumerate(order) if last - at == self._descendants[item].bit_count()
                }
            if not never_early and not never_late:
                return
            head = _outermost(sorted(never_early), self._ancestors, self._items, taken=())
            tail = _outermost(sorted(never_late, reverse=True), self._descendants, self._items[::-1], taken=head)
            moved = {*head, *tail}
            orders = [(*head, *(item for item in self._items if item not in moved), *reversed(tail))]
            yield orders[0]


def _outermost(
    wanted: Iterable[int], outside: Sequence[int], inwards: Sequence[int], taken: Iterable[int]
) -> list[int]:
    """One end of a listing, from the outside in. In it, as many `wanted` items as possible have nothing further out
    but those that must be there. It leaves alone the items that the other end has `taken`."""
    forbidden = sum(1 << item for item in taken)
    end: list[int] = []
    placed = 0
    for item in wanted:
        with_item = outside[item] | 1 << item
        if placed & ~outside[item] or with_item & forbidden:
            continue
        missing = with_item & ~placed
        end += [item] if missing == 1 << item else [each for each in inwards if missing >> each & 1]
        placed = with_item
    return end
