"""From two orders of a graph that give different outcomes to the one swap that makes the difference."""

from __future__ import annotations

import functools
import reprlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic

from anyorder.harness.blame.swaps import Permutations, swapped, turning_swap, with_part
from anyorder.harness.guest import meaning

from .listing import G, Listing
from .sampling import DEFAULT_COUNT, arrangements

_CONFIRMATIONS = (0, 0, 1, 0, 1, 1)  # With no period, so that an outcome that merely alternates is caught.
_brief = reprlib.Repr()
_brief.maxother = _brief.maxstring = 200
_brief.maxlist = _brief.maxtuple = _brief.maxdict = _brief.maxset = 20


@dataclass(frozen=True)
class Swap(Generic[G]):
    """Two orders of one graph that differ in one swap, with what the function returned or raised for each."""

    kind: str
    """`"nodes"` or `"edges"`."""
    first: Any
    second: Any
    """`first` is added before `second` in `graphs[0]`, and after it in `graphs[1]`."""
    graphs: tuple[G, G]
    outcomes: tuple[Any, Any]
    from_original: bool
    """Whether `graphs[0]` has the order that was given. If not, the swap matters only together with others."""

    def __str__(self) -> str:
        context = "" if self.from_original else ", with the rest of the graph reordered too,"
        before, after = map(_brief.repr, self.outcomes)
        return f"swapping {self.kind} {self.first!r} and {self.second!r}{context} turns {before} into {after}"


class _SwapFinder(Generic[G]):
    """Calls a function on orders of one graph, and compares its outcomes with that for the original order."""

    def __init__(self, listing: Listing[G], function: Callable[[G], object]) -> None:
        self.listing, self.function = listing, function
        self._peers: list[object] = []
        self.usual = self.verdict(listing.original)

    def outcome(self, arrangement: Permutations) -> object:
        graph = self.listing.build(arrangement)
        try:
            return meaning.drained(self.function(graph))
        except Exception as error:
            return error

    def verdict(self, arrangement: Permutations) -> object:
        outcome = self.outcome(arrangement)
        if isinstance(outcome, Exception):
            return type(outcome)
        return meaning.canonical(meaning.Encoder(self._peers).encode(outcome))

    def deviates(self, arrangement: Permutations) -> bool:
        return self.verdict(arrangement) != self.usual

    def _contexts(self, found: Permutations, part: int) -> Iterator[Permutations]:
        """Orders in which the same swap might matter, nearest to the original first."""
        original = self.listing.original
        yield from (original, with_part(original, part, found[part]), with_part(found, part, original[part]), found)

    def smallest(self, deviant: Permutations) -> Swap[G]:
        found, part, at = turning_swap(self.listing.original, deviant, self.deviates)
        for context in self._contexts(found, part):
            left, right = sorted(map(context[part].index, found[part][at : at + 2]))
            pair = context, swapped(context, part, left, right)
            verdicts = [self.verdict(each) for each in pair]
            if verdicts[0] != verdicts[1] and all(self.verdict(pair[n]) == verdicts[n] for n in _CONFIRMATIONS):
                entry = functools.partial(self.listing.entry, part)
                return Swap(
                    kind=self.listing.kind(part),
                    first=entry(context[part][left]),
                    second=entry(context[part][right]),
                    graphs=(self.listing.build(pair[0]), self.listing.build(pair[1])),
                    outcomes=(self.outcome(pair[0]), self.outcome(pair[1])),
                    from_original=context == self.listing.original,
                )
        raise _unsteady()


def _unsteady() -> ValueError:
    return ValueError("the function gives two outcomes for one order of the graph, so no swap can be blamed")


def smallest_swap(
    graph: G, function: Callable[[G], object], count: int = DEFAULT_COUNT, *, seed: int = 0
) -> Swap[G] | None:
    """A swap of two nodes or two edges that changes what `function` returns or raises; None if `count` orders agree.

    If every order raises alike, nothing was tested, and that exception is raised.
    """
    listing = Listing(graph)
    candidates, search = arrangements(listing.original, count, seed), _SwapFinder(listing, function)
    deviant = next(filter(search.deviates, candidates), None)
    if deviant is None:
        if isinstance(outcome := search.outcome(listing.original), Exception):
            raise outcome
        return None
    if deviant == listing.original:
        raise _unsteady()
    return search.smallest(deviant)
