"""From two presentations that disagree to one swap of neighbours, and to the lines that read their order."""

from __future__ import annotations

import bisect
import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from anyorder.harness.findings import Place, SwappedPair

from .evidence import MAX_PLACES
from .minimise import smallest_subset

Permutations = tuple[tuple[int, ...], ...]
"""For each sequence, which of its items comes first, second and so on."""

DEPENDS = "it depends on the order in which the graph was built"


@dataclass(frozen=True)
class Arrangement:
    """A presentation spelled out: a permutation for each named sequence. The others stay as written."""

    orders: tuple[tuple[str, tuple[int, ...]], ...] = ()
    pair: tuple[str, int, int] | None = None
    """For blame only: two neighbours, which the lines outside `readers` see the other way round."""
    readers: tuple[str, ...] | None = None


Presentation = int | Arrangement


def presentation_data(presentation: Presentation) -> int | dict[str, Any]:
    """As the guest's `Arranger` takes it, and as reproducers hold it."""
    if isinstance(presentation, int):
        return presentation
    data = {"orders": dict(presentation.orders), "pair": presentation.pair, "readers": presentation.readers}
    return {key: value for key, value in data.items() if value is not None}


def presentation_from(data: Any) -> Presentation:
    if type(data) is int:
        return data
    orders = tuple((str(name), tuple(map(int, order))) for name, order in data.get("orders", {}).items())
    pair, readers = data.get("pair"), data.get("readers")
    return Arrangement(orders, pair and tuple(pair), None if readers is None else tuple(readers))


def with_part(orders: Permutations, part: int, order: Sequence[int]) -> Permutations:
    return (*orders[:part], tuple(order), *orders[part + 1 :])


def swapped(orders: Permutations, part: int, left: int, right: int) -> Permutations:
    order = list(orders[part])
    order[left], order[right] = order[right], order[left]
    return with_part(orders, part, order)


def turning_swap(
    start: Permutations, goal: Permutations, deviates: Callable[[Permutations], bool]
) -> tuple[Permutations, int, int]:
    """Orders that do not deviate, and the sequence and position at which one swap of neighbours makes them.

    It bisects a walk from `start`, which does not, to `goal`, which does: by sequence, by item, then by how far that
    has moved. Only pairs that the two list differently are swapped, so a topological order stays one.
    """

    def turning_point(step: Callable[[int], Permutations], last: int) -> int:
        return bisect.bisect_left(range(last), True, lo=1, key=lambda number: deviates(step(number)))

    part = turning_point(lambda count: (*goal[:count], *start[count:]), len(start)) - 1
    around, wanted = (*goal[:part], *start[part:]), goal[part]

    def placed(count: int) -> Permutations:
        done = dict.fromkeys(wanted[:count])
        return with_part(around, part, (*done, *(item for item in start[part] if item not in done)))

    settled = turning_point(placed, len(wanted)) - 1
    order = placed(settled)[part]
    origin = order.index(wanted[settled])

    def moved(distance: int) -> Permutations:
        at = origin - distance
        return with_part(around, part, (*order[:at], order[origin], *order[at:origin], *order[origin + 1 :]))

    distance = turning_point(moved, origin - settled)
    return moved(distance - 1), part, origin - distance


@dataclass(frozen=True)
class GraphCause:
    """Two presentations that differ in `swap` alone. `places` is empty if no line is seen to read that order."""

    failing: Arrangement
    passing: Arrangement
    swap: SwappedPair
    sequence: str
    places: tuple[Place, ...] = ()
    key: tuple[str, ...] = ()
    """Names the blamed code, without line numbers."""
    modules: tuple[str, ...] = ()

    def wording(self) -> dict[str, Any]:
        """The fields of a `Finding` that say which order fails."""
        first, second = self.swap.first, self.swap.second
        failing, passing = f"{self.sequence}: {first} before {second}", f"{self.sequence}: {second} before {first}"
        texts = {"failing_order": failing, "passing_order": passing}
        return {"order": "latent", "swap": self.swap, "elements": (failing,), **texts}


Runs = Callable[[Presentation], tuple[Hashable, Mapping[str, Any]]]
"""Runs a presentation. Gives a verdict that tells one failure from another, and the `Arranger`'s report.

The report's sequences must be given even if the run died, which loses its own: build the graph again for them.
"""


def explain_order(run: Runs, failing: Presentation, passing: Presentation) -> GraphCause | None:
    """None if the two agree, or if no one swap steadily turns the one verdict into the other."""
    remembered = functools.cache(run)
    (bad, report), (good, other) = remembered(failing), remembered(passing)
    sequences, theirs = report.get("sequences") or {}, other.get("sequences") or {}
    if bad == good or sequences == theirs or sequences.keys() != theirs.keys():
        return None
    start, goal = (tuple(tuple(each[name]["order"]) for name in sequences) for each in (theirs, sequences))
    written = tuple(tuple(sorted(order)) for order in start)

    def spelled(orders: Permutations) -> Arrangement:
        return Arrangement(
            tuple((n, order) for n, order, own in zip(sequences, orders, written, strict=True) if order != own)
        )

    # A third verdict may lie between the two, so the walk is searched from both sides.
    for deviates in (lambda at: remembered(spelled(at))[0] == bad, lambda at: remembered(spelled(at))[0] != good):
        found, part, at = turning_swap(start, goal, deviates)
        for context in (with_part(written, part, found[part]), found):
            pair = spelled(swapped(context, part, at, at + 1)), spelled(context)
            if all((ask(pair[0])[0], ask(pair[1])[0]) == (bad, good) for ask in (remembered, run)):
                name, (second, first) = list(sequences)[part], context[part][at : at + 2]
                labels = sequences[name]["labels"]
                shown = [labels[first], labels[second]]
                if labels[first] == labels[second]:
                    shown = [f"{labels[index]} (number {index})" for index in (first, second)]
                cause = GraphCause(*pair, SwappedPair(sequences[name]["kind"], *shown), name)
                return _blamed(remembered, cause, replace(pair[0], pair=(name, first, second)), bad)
    return None


def _blamed(run: Runs, cause: GraphCause, viewed: Arrangement, bad: Hashable) -> GraphCause:
    """The fewest lines that must see the failing order for this very failure. Mixed views also fail in other ways."""
    (verdict, report), (blind, other) = run(viewed), run(replace(viewed, readers=()))
    if verdict != bad or blind == bad:  # Then code reads the order without going through the accessors.
        return cause
    met = dict(report.get("readers") or other.get("readers") or {})  # A run that crashed may have told nothing.

    def fails(readers: Sequence[str]) -> bool:
        return run(replace(viewed, readers=tuple(sorted(readers))))[0] == bad

    if not met or not fails(list(met)):
        return cause
    readers = smallest_subset(list(met), fails)
    chains = [[Place.from_data(place) for place in met[reader]] for reader in readers]
    places = [chain[0] for chain in chains] + [place for chain in chains for place in chain[1:]]
    key = tuple(sorted({met[reader][0]["key"] for reader in readers}))
    modules = tuple(met[reader][0]["module"] for reader in readers)
    return replace(cause, places=tuple(dict.fromkeys(places))[:MAX_PLACES], key=key, modules=modules)
