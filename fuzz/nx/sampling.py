"""Choosing orders of a graph: from a seed, or by Hypothesis."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Iterator
from typing import TYPE_CHECKING

from anyorder.harness.blame.swaps import Permutations, swapped, with_part

from .listing import G, Listing

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

DEFAULT_COUNT = 50  # A fault that shows in one order in ten then escapes less than once in a hundred times.

_MAX_ENUMERATED_LIST = 12  # A longer list has billions of orders, and its factorial need not be worked out.
_MIXED_BY_SWAPS = 40  # With more entries than this, the swaps that Hypothesis draws leave most of them in place.


def _shuffled(original: Permutations, rng: random.Random) -> Permutations:
    return tuple(tuple(rng.sample(order, len(order))) for order in original)


def _are_few(original: Permutations, count: int) -> bool:
    sizes = [len(order) for order in original]
    return max(sizes) <= _MAX_ENUMERATED_LIST and math.prod(map(math.factorial, sizes)) <= count


def _mixed(original: Permutations, seed: int) -> Iterator[Permutations]:
    """Nodes and edges are also reversed separately, since two reversals can cancel."""
    backwards = tuple(order[::-1] for order in original)
    yield from (original, backwards, with_part(original, 0, backwards[0]), with_part(backwards, 0, original[0]))
    rng = random.Random(seed)
    while True:
        yield _shuffled(original, rng)


def arrangements(original: Permutations, count: int, seed: int) -> Iterator[Permutations]:
    if count < 1:
        raise ValueError(f"count is {count}; it must be at least 1")
    if _are_few(original, count):
        return itertools.product(*map(itertools.permutations, original))
    return itertools.islice(_distinct(_mixed(original, seed)), count)


def _distinct(candidates: Iterator[Permutations]) -> Iterator[Permutations]:
    seen: set[int] = set()
    for arrangement in candidates:
        if hash(arrangement) not in seen:
            seen.add(hash(arrangement))
            yield arrangement


def graph_orders(graph: G, count: int = DEFAULT_COUNT, *, seed: int = 0) -> Iterator[G]:
    """Copies of `graph`, built in `count` orders, or in all if there are no more. The first has its own order."""
    listing = Listing(graph)
    return map(listing.build, arrangements(listing.original, count, seed))


def reorderings(graph: G) -> SearchStrategy[G]:
    """A Hypothesis strategy of copies of `graph` in other orders. It shrinks to few swaps of near neighbours."""
    from hypothesis import currently_in_test_context, note, strategies

    listing = Listing(graph)
    original = listing.original
    places = [(part, at) for part, order in enumerate(original) if len(order) > 1 for at in order]
    if not places:
        return strategies.just(original).map(listing.build)
    longest = max(map(len, original))
    swap = strategies.tuples(strategies.integers(0, longest - 2), strategies.integers(0, len(places) - 1))
    seeds = strategies.integers(0, 2**32) if len(places) > _MIXED_BY_SWAPS else strategies.nothing()

    def build(drawn: tuple[int | None, list[list[tuple[int, int]]]]) -> G:
        seed, rounds = drawn
        arrangement = original if seed is None else _shuffled(original, random.Random(seed))
        steps = [] if seed is None else ["shuffled"]
        for between, place in itertools.chain(*rounds):
            part, left = places[place]
            order = arrangement[part]
            distance = 1 + between % (len(order) - 1)
            right = min(left + distance, len(order) - 1)
            left = right - distance
            one, other = (listing.entry(part, order[at]) for at in (left, right))
            steps.append(f"swapped {listing.kind(part)} {one!r} and {other!r}")
            arrangement = swapped(arrangement, part, left, right)
        if currently_in_test_context():  # A graph's repr says nothing of its order.
            note(f"Graph order: {', then '.join(steps) or 'as given'}")
        return listing.build(arrangement)

    # Lists of lists, since Hypothesis keeps a single list too short to mix a graph.
    return strategies.tuples(strategies.none() | seeds, strategies.lists(strategies.lists(swap))).map(build)
