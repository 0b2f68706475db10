"""Which orders to try, given the choices that a run in the base order met."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from .facts import SiteUse
from .order import BASE, Order, Rule
from .outcome import Run

_MAX_LEADERS = 8


def _blank(order: Order) -> Order:
    return replace(order, rules=(), default=BASE)


def _topological_orders(needs: Sequence[Sequence[int]], start: tuple[int, ...] = ()) -> Iterator[tuple[int, ...]]:
    """Those that begin with `start`, the written one first."""
    if len(start) == len(needs):
        yield start
    placed = set(start)
    for item, needed in enumerate(needs):
        if item not in placed and placed.issuperset(needed):
            yield from _topological_orders(needs, (*start, item))


def every_order(base: Run, limit: int) -> list[Order] | None:
    """All other orders of the choices that `base` met, if there are at most `limit`."""
    draws_numbers = any(use.largest == 0 for use in base.sites.values())
    if base.died or base.choices is None or draws_numbers:
        return None
    needs_of = {(site, occurrence): needs for site, occurrence, needs in base.facts.graphs.needs}
    options: list[list[tuple[int, ...]]] = []
    for site, occurrence, size in base.choices:
        needs = needs_of.get((site, occurrence))
        if needs is None and size > 8:
            return None
        possible = itertools.permutations(range(size)) if needs is None else _topological_orders(needs)
        options.append(list(itertools.islice(possible, limit + 2)))
        if math.prod(map(len, options)) - 1 > limit:
            return None
    found = []
    for chosen in itertools.product(*options):
        positions: dict[str, list[tuple[int, tuple[int, ...]]]] = {}
        for (site, occurrence, size), permutation in zip(base.choices, chosen, strict=True):
            if permutation != tuple(range(size)):
                positions.setdefault(site, []).append((occurrence, permutation))
        rules = {site: Rule("exact", positions=tuple(listed)) for site, listed in positions.items()}
        found.append(_blank(base.order).with_rules(rules))
    return found[1:]


def _single_changes(sites: Mapping[str, SiteUse], rng: random.Random) -> Iterator[dict[str, Rule]]:
    """Each site reversed alone, since two reversals can cancel; then each element first, for `pop` and `next`."""
    keys = sorted(sites)
    rng.shuffle(keys)
    yield from ({key: Rule("reverse")} for key in keys)
    for leader in range(1, _MAX_LEADERS):
        yield from ({key: Rule("first", leader)} for key in keys if sites[key].largest > max(leader, 2))


def sampled_orders(blank: Order, sites: Mapping[str, SiteUse], seed: int) -> Iterator[Order]:
    """An endless mix, mostly of orders that move every site at once, since those find most per run."""
    rng = random.Random(seed)
    blank = _blank(blank)
    singles = _single_changes(sites, rng)
    largest = max((use.largest for use in sites.values()), default=0)
    leaders = iter(range(1, min(largest, 8 * _MAX_LEADERS)))

    def shuffle(kind: str = "shuffle") -> Rule:
        return Rule(kind, rng.randrange(1, 1 << 31))

    def everywhere(rule: Rule) -> Order:
        return replace(blank, default=rule)

    yield everywhere(Rule("reverse"))
    while True:
        yield everywhere(shuffle())
        yield everywhere(shuffle())
        single = next(singles, None)
        yield blank.with_rules(single) if single else everywhere(shuffle())
        # Equal sets keep agreeing here, so code that breaks as soon as they do not cannot hide what lies behind it.
        yield everywhere(shuffle("same-shuffle"))
        yield everywhere(shuffle())
        leader = next(leaders, None)
        yield everywhere(Rule("first", leader) if leader else shuffle())
        yield everywhere(shuffle())
        yield everywhere(shuffle()).with_rules(dict.fromkeys(_half(sites, rng), BASE))


def _half(keys: Iterable[str], rng: random.Random) -> list[str]:
    return [key for key in sorted(keys) if rng.random() < 0.5]


def orders(base: Run, seed: int, count: int) -> list[Order]:
    """At most `count` orders to try after `base`: all there are, if they are that few."""
    everything = every_order(base, count)
    if everything is not None:
        return everything
    return list(itertools.islice(sampled_orders(base.order, base.sites, seed), count))
