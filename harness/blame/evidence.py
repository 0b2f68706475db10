"""Turning what a detailed run noted into blamed places and readable orders."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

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
    detail: Run, sites: Sequence[str], leak: Sequence[str], raised: Sequence[Place], visits: Mapping[str, str]
) -> tuple[Place, ...]:
    """The lines that take the order, then who handed them the set, where it was made, and who called them.

    `leak` names the consumers to blame. `visits` says which stack to show for a consumer, if not its first.
    """
    known = consumers(detail, sites)
    takers = [known[key].places[0] for key in leak]
    handers = [place for key in leak for place in known[key].places[1:]]
    origins = [made for site in sites if (made := evidence_of(detail, site).created)]
    callers = [place for key in leak for place in _callers(known[key], visits.get(key))]
    ranked = [*takers, *handers, *origins, *raised, *callers]
    return tuple(first_of_each(ranked, lambda place: (place.file, place.line, place.role == "created")))[:MAX_PLACES]


def _callers(consumer: Consumer, visit: str | None) -> list[Place]:
    own = consumer.places[0]
    stack = consumer.stack if visit is None else consumer.visits[visit]
    return [caller for caller in stack if (caller.file, caller.line) != (own.file, own.line)][:_MAX_CALLERS]


def _listed(example: ShownCollection, positions: Sequence[int], start: int) -> str:
    elements, end = example.elements, start + _MAX_ELEMENTS
    shown = [elements[at] if at < len(elements) else f"element {at}" for at in positions[start:end]]
    if start:
        shown.insert(0, "...")
    if end < len(positions):
        shown.append("...")
    return ", ".join(shown)


def _two_orders(detail: Run, site: str, source: Source, reference: Order) -> tuple[str, str]:
    if source == "id reuse":
        return "a new object has a dead one's id", "no id is used twice"
    examples = evidence_of(detail, site).examples
    if not examples:
        what = _NUMBERS.get(source, "order")
        return f"other {what}", f"the first {what} tried"
    example = examples[0]
    moved, base = example.order, range(example.size)
    other = reference.rule(site).permutation(salt_of(site), example.occurrence, example.size) or base
    first_moved = next((position for position in base if moved[position] != other[position]), 0)
    start = max(0, min(first_moved, example.size - _MAX_ELEMENTS))
    return _listed(example, moved, start), _listed(example, other, start)


def shown_orders(detail: Run, sources: Mapping[str, Source], reference: Order) -> tuple[str, str]:
    """The order of `detail` and that of `reference` as text, at the sites in `sources`."""
    pairs = [_two_orders(detail, site, source, reference) for site, source in sources.items()]
    return "; then ".join(pair[0] for pair in pairs), "; then ".join(pair[1] for pair in pairs)
