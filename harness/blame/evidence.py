"""Turning what a detailed run noted into blamed places and readable orders."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from anyorder.harness.engine.order import Order
from anyorder.harness.engine.outcome import Run
from anyorder.harness.findings import Place, first_of_each
from anyorder.harness.guest.core.sites import salt_of
from anyorder.harness.guest.sources.addresses import HASH, ID

MAX_PLACES = 6
_MAX_ELEMENTS = 8


def evidence_of(detail: Run, site: str) -> Mapping[str, Any]:
    found: Mapping[str, Any] = detail.facts.get("evidence", {}).get(site, {})
    return found


def consumers(detail: Run, sites: Sequence[str]) -> dict[str, Any]:
    """Every site that saw an order which was decided at one of `sites`."""
    return {key: seen for site in sites for key, seen in evidence_of(detail, site).get("consumers", {}).items()}


def blamed_places(
    detail: Run, sites: Sequence[str], leak: Sequence[str], raised: Sequence[Place], visits: Mapping[str, str] = {}
) -> tuple[Place, ...]:
    """The lines that take the order, then who handed them the set, where it was made, and who called them.

    `visits` says for a walker which chain of callers to show, if not its first.
    """
    known = consumers(detail, sites)
    seen = [known[at] | ({"stack": known[at]["visits"][visits[at]]} if at in visits else {}) for at in leak]
    own = [[Place.from_data(place) for place in entry["places"]] for entry in seen]
    stacks = [[Place.from_data(place) for place in entry["stack"]] for entry in seen]
    origins = [Place.from_data(made) for site in sites if (made := evidence_of(detail, site).get("created"))]
    ranked = [
        *(places[0] for places in own),
        *itertools.chain(*(places[1:] for places in own)),
        *origins,
        *raised,
        *itertools.chain(*(_callers(places[0], stack) for places, stack in zip(own, stacks, strict=True))),
    ]
    return tuple(first_of_each(ranked, lambda place: (place.file, place.line, place.role == "created")))[:MAX_PLACES]


def _callers(place: Place, stack: Sequence[Place]) -> list[Place]:
    return [caller for caller in stack if (caller.file, caller.line) != (place.file, place.line)][:2]


def _listed(example: Mapping[str, Any], positions: Sequence[int], start: int) -> str:
    elements = example["elements"]
    window = positions[start : start + _MAX_ELEMENTS]
    shown = [elements[position] if position < len(elements) else f"element {position}" for position in window]
    return ", ".join(["..."] * bool(start) + shown + ["..."] * (start + len(window) < len(positions)))


def _pair(detail: Run, site: str, reference: Order) -> tuple[str, str]:
    examples = evidence_of(detail, site).get("examples")
    if site.endswith("[id reuse]"):
        return "a new object has a dead one's id", "no id is used twice"
    if not examples:
        what = {ID: "addresses", HASH: "hashes"}.get(site, "random numbers" if site.endswith("[random]") else "order")
        return f"other {what}", f"the first {what} tried"
    example = examples[0]
    moved, base = example["order"], range(example["size"])
    other = reference.rule(site).permutation(salt_of(site), example["occurrence"], len(base)) or base
    first_moved = next((position for position in base if moved[position] != other[position]), 0)
    start = max(0, min(first_moved, len(base) - _MAX_ELEMENTS))
    return _listed(example, moved, start), _listed(example, other, start)


def shown_orders(detail: Run, sites: Sequence[str], reference: Order) -> tuple[str, str]:
    pairs = [_pair(detail, site, reference) for site in sites]
    return "; then ".join(pair[0] for pair in pairs), "; then ".join(pair[1] for pair in pairs)
