"""The listings of a whole program, the most telling first, and none of them twice."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count, islice, zip_longest
from random import Random
from typing import Any

from anyorder.fuzz.listings.coverage import Coverage, Needs, Permutation
from anyorder.harness.blame.swaps import Arrangement, Permutations, Presentation, swapped
from anyorder.harness.guest.graphs.presentation import REVERSED, nearest_topological, seeded_order

MOST_LISTINGS = 1024
"""For one case, in a whole campaign."""
FEW_LISTINGS = 6
"""With no more than these, even a generated program is run in all of them."""
_PAIR_LISTINGS = 6
"""In a sample. Graphs of up to thirty nodes seldom need more to show every pair both ways round."""
_LAST_SEED = 10_000


@dataclass(frozen=True)
class _Sequence:
    """One list in a program whose order has no meaning, such as the nodes of one graph."""

    name: str
    labels: Sequence[str]
    needs: Needs

    def seeded(self, seed: int) -> Permutation:
        order = seeded_order(seed, self.labels)
        return tuple(nearest_topological(order, self.needs) if any(self.needs) else order)

    def identities(self) -> list[tuple[str, int]]:
        """Items with one label are told apart by number."""
        seen: Counter[str] = Counter()
        identities = []
        for label in self.labels:
            identities.append((label, seen[label]))
            seen[label] += 1
        return identities


class Listings:
    """The other ways to list one program. It is made from the report of an `Arranger` that listed it as written.

    They are numbered from 0, in this order: each pair of independent items the other way round; each pair of
    neighbours swapped; each item as early and as late as it may go; and then shuffles in turn with the listings
    nearest to the written one, until there are no more. All of a program's sequences are moved at once.

    A reversal or a shuffle is given as its seed, which keeps its meaning while a program is reduced.
    """

    def __init__(self, report: Mapping[str, Any]) -> None:
        self._sequences = [
            _Sequence(name, each["labels"], each.get("needs") or [()] * len(each["labels"]))
            for name, each in report.get("sequences", {}).items()
        ]
        self._written: Permutations = tuple(tuple(range(len(each.labels))) for each in self._sequences)
        self._numbered: list[Presentation] = []
        self._unnumbered = self._distinct(self._in_turn())

    def numbered(self, number: int) -> Presentation | None:
        """None past the last one."""
        wanted = min(number + 1, MOST_LISTINGS)
        self._numbered += islice(self._unnumbered, max(wanted - len(self._numbered), 0))
        return self._numbered[number] if number < len(self._numbered) else None

    def sample(self, shuffles: int, rng: Random) -> list[Presentation]:
        """For a case that is met only once: all listings if they are few, or else the pairs and some shuffles."""
        if len(list(islice(self._nearest(), FEW_LISTINGS))) < FEW_LISTINGS:
            return list(self._distinct(chain([REVERSED], self._nearest())))
        pairs = islice(self._together(Coverage(each.needs).pairs() for each in self._sequences), 1, _PAIR_LISTINGS)
        seeds = (-rng.randrange(2, _LAST_SEED) for _ in range(shuffles))
        return list(self._distinct(chain([REVERSED], pairs, seeds)))

    def carried(self, arrangement: Arrangement, source: Listings) -> Arrangement:
        """What an arrangement of the program `source` means for this one, which is an edited form of it."""
        theirs, given = {each.name: each for each in source._sequences}, dict(arrangement.orders)
        orders = []
        for sequence in self._sequences:
            if sequence.name not in given or sequence.name not in theirs:
                continue
            listed = zip(given[sequence.name], count())
            identities = dict(enumerate(theirs[sequence.name].identities()))
            places = {identities.get(item): place for item, place in listed}
            ranks = [-1]
            for identity in sequence.identities():
                ranks.append(places.get(identity, ranks[-1]))  # A new item follows the one written before it.
            orders.append((sequence.name, tuple(sorted(range(len(sequence.labels)), key=lambda item: ranks[item + 1]))))
        return Arrangement(tuple(orders))

    def _in_turn(self) -> Iterator[int | Permutations]:
        yield REVERSED
        coverages = [Coverage(each.needs) for each in self._sequences]
        yield from self._together(each.pairs() for each in coverages)
        yield from self._together(each.neighbours() for each in coverages)
        yield from self._together(each.extremes() for each in coverages)
        for seed, near in zip(count(-2, -1), self._nearest()):
            yield seed
            yield near

    def _together(self, orders: Iterable[Iterator[Permutation]]) -> Iterator[Permutations]:
        """A sequence that has no more orders to give stays as written."""
        for listing in zip_longest(*orders):
            yield tuple(order or written for order, written in zip(listing, self._written, strict=True))

    def _nearest(self) -> Iterator[Permutations]:
        """Every listing, by how many swaps of neighbours it is from the written one."""
        seen, queue = {self._written}, deque([self._written])
        while queue:
            listing = queue.popleft()
            for part, (sequence, order) in enumerate(zip(self._sequences, listing, strict=True)):
                for left in range(len(order) - 1):
                    if order[left] in sequence.needs[order[left + 1]]:
                        continue
                    if (other := swapped(listing, part, left, left + 1)) not in seen:
                        seen.add(other)
                        queue.append(other)
                        yield other

    def _distinct(self, candidates: Iterable[int | Permutations]) -> Iterator[Presentation]:
        seen = {self._written}
        for candidate in candidates:
            listing = self._seeded(candidate) if isinstance(candidate, int) else candidate
            if listing not in seen:
                seen.add(listing)
                yield candidate if isinstance(candidate, int) else self._spelled_out(listing)

    def _seeded(self, seed: int) -> Permutations:
        return tuple(each.seeded(seed) for each in self._sequences)

    def _spelled_out(self, listing: Permutations) -> Arrangement:
        parts = zip(self._sequences, listing, self._written, strict=True)
        return Arrangement(tuple((sequence.name, order) for sequence, order, written in parts if order != written))
