"""Making a failing order simpler at one site: fewer collections, each moved as little as possible."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator

from anyorder.harness.engine.facts import SiteEvidence
from anyorder.harness.engine.order import Order, Rule
from anyorder.harness.guest.core.sites import salt_of

from .minimise import smallest_subset

_MAX_SPELLED_OUT = 200  # Elements. A longer list of positions is no easier to read than a seed.

ShowsEffect = Callable[[Order], bool]


def only_at(order: Order, site: str, occurrences: Iterable[int]) -> Order:
    """`order`, with the site's other collections in the base order."""
    return order.with_rules({site: order.rule(site)._replace(only=tuple(sorted(occurrences)))})


def occurrences_by_operand(evidence: SiteEvidence) -> dict[str, list[int]]:
    """The collections that a site met, by the set on its line that each was."""
    groups: dict[str, list[int]] = {}
    for occurrence, operand in evidence.operands.items():
        groups.setdefault(operand, []).append(occurrence)
    return groups


def with_fewest_operands(order: Order, site: str, evidence: SiteEvidence, shows_effect: ShowsEffect) -> Order:
    """For a line that walks several sets. It costs a run or two, so even a slow target gets it."""
    groups = occurrences_by_operand(evidence).values()
    changed = [reordered for group in groups if (reordered := [at for at in group if at in evidence.sizes])]

    def only(part: Iterable[list[int]]) -> Order:
        return only_at(order, site, itertools.chain(*part))

    if len(changed) < 2 or not shows_effect(only(changed)):
        return order
    return only(smallest_subset(changed, lambda part: shows_effect(only(part))))


def narrowed(order: Order, site: str, evidence: SiteEvidence, shows_effect: ShowsEffect, max_swaps: int) -> Order:
    """The same effect from the fewest collections. If one is enough, up to `max_swaps` single swaps in it are tried."""
    rule, sizes = order.rule(site), evidence.sizes
    if not sizes or _swaps_two_neighbours(rule) or not shows_effect(only_at(order, site, sizes)):
        return order
    needed = sorted(smallest_subset(list(sizes), lambda part: shows_effect(only_at(order, site, part))))
    if rule.kind == "native" or sum(sizes[at] for at in needed) > _MAX_SPELLED_OUT:
        return only_at(order, site, needed)
    # Spelled out, an order can be read, and still means the same if its site is renamed.
    positions = tuple((at, tuple(rule.permutation(salt_of(site), at, sizes[at]) or ())) for at in needed)
    spelled_out = order.with_rules({site: Rule("exact", positions=positions)})
    if len(needed) > 1:
        return spelled_out
    swaps = itertools.islice(_single_swaps(sizes[needed[0]]), max_swaps)
    simpler = (order.with_rules({site: Rule("exact", positions=((needed[0], swap),))}) for swap in swaps)
    return next(filter(shows_effect, simpler), spelled_out)


def _swaps_two_neighbours(rule: Rule) -> bool:
    """Such an order cannot be made simpler, and a saved one usually is such."""
    return sum(abs(at - position) for _, listed in rule.positions for at, position in enumerate(listed)) == 2


def _single_swaps(size: int) -> Iterator[tuple[int, ...]]:
    """Those of neighbours come first."""
    for gap in range(1, size):
        for left in range(size - gap):
            positions = list(range(size))
            positions[left], positions[left + gap] = positions[left + gap], positions[left]
            yield tuple(positions)
