"""Turning what a detailed run noted into blamed places and readable orders."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from anyorder.harness.engine.facts import Consumer, ShownCollection, SiteEvidence
from anyorder.harness.engine.order import Order
from anyorder.harness.engine.outcome import Run
from anyorder.harness.findings import Place, first_of_each
from anyorder.harness.guest.core.sites import Source, salt_of

MAX_PLACES = 6
_MAX_CALLERS = 2
_MAX_ELEMENTS = 8
_NUMBERS: Mapping[Source, str] = {"id()": "addresses", "hash()": "hashes", "random": "random numbers"}


def evidence_of(detail: Run, site: str) -> SiteEvidence:
    return detail.facts.evidence.get(site) or SiteEvidence()


def consumers(detail: Run, sites: Sequence[str]) -> dict[str, Consumer]:
    """Every site that saw an order which was decided at one of `sites`."""
    return {key: seen for site in sites for key, seen in evidence_of(detail, site).consumers.items()}


def blamed_places(
    walkers: Mapping[str, Consumer], visits: Mapping[str, str], origins: Sequence[Place], raised: Sequence[Place]
) -> tuple[Place, ...]:
    """The lines that take the order, then who handed them the set, where it was made, and who called them.

    `visits` says which stack to show for a walker, if not its first. Origins are kept however long the list is.
    """
    takers = [walker.places[0] for walker in walkers.values()]
    handers = [place for walker in walkers.values() for place in walker.places[1:]]
    callers = [place for key, walker in walkers.items() for place in _callers(walker, visits.get(key))]
    made = _each_line_once(origins)[: MAX_PLACES // 2]
    nearest = _each_line_once([*takers, *handers])[: MAX_PLACES - len(made)]
    return tuple(_each_line_once([*nearest, *made, *raised, *callers])[:MAX_PLACES])


def _each_line_once(places: Sequence[Place]) -> list[Place]:
    """A line that makes a set and also walks it is kept in both roles."""
    return first_of_each(places, lambda place: (place.file, place.line, place.role == "created"))


def _callers(consumer: Consumer, visit: str | None) -> list[Place]:
    own = consumer.places[0]
    stack = consumer.stack if visit is None else consumer.visits[visit]
    return [caller for caller in stack if (caller.file, caller.line) != (own.file, own.line)][:_MAX_CALLERS]


class ShownOrders(NamedTuple):
    """Two orders as a person would read them, and the elements that they list."""

    failing: str
    passing: str
    elements: tuple[str, ...] = ()


def _two_orders(detail: Run, site: str, source: Source, reference: Order) -> ShownOrders:
    if source == "id reuse":
        return ShownOrders("a new object gets the id() of a freed one", "no id is used twice")
    examples = evidence_of(detail, site).examples
    if not examples:
        what = _NUMBERS.get(source, "order")
        return ShownOrders(f"other {what}", f"the first {what} tried")
    example = examples[0]
    moved, base = example.order, range(example.size)
    other = reference.rule(site).permutation(salt_of(site), example.occurrence, example.size) or base
    first_moved = next((position for position in base if moved[position] != other[position]), 0)
    start = max(0, min(first_moved, example.size - _MAX_ELEMENTS))
    end = start + _MAX_ELEMENTS
    failing, passing = ([_element(example, at) for at in order[start:end]] for order in (moved, other))
    before, after = "..., " if start else "", ", ..." if end < example.size else ""
    return ShownOrders(before + ", ".join(failing) + after, before + ", ".join(passing) + after, tuple(failing))


def _element(example: ShownCollection, position: int) -> str:
    return example.elements[position] if position < len(example.elements) else f"element {position}"


def shown_orders(detail: Run, sources: Mapping[str, Source], reference: Order) -> ShownOrders:
    """The order of `detail` and that of `reference`, at the sites in `sources`."""
    each = [_two_orders(detail, site, source, reference) for site, source in sources.items()]
    return ShownOrders(
        "; then ".join(shown.failing for shown in each),
        "; then ".join(shown.passing for shown in each),
        tuple(element for shown in each for element in shown.elements),
    )
