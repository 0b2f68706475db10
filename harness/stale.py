"""Carrying a recorded order over to code that has changed, so that a rare bug does not look fixed by luck."""

from __future__ import annotations

import difflib
import itertools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from .order import Order, Rule

_CANDIDATES = 4
_MAX_MAPPINGS = 16
_OCCURRENCES = 256


def similarity(one: str, other: str) -> float:
    return difflib.SequenceMatcher(None, one, other, autojunk=False).ratio()


def at_every_occurrence(rule: Rule) -> Rule:
    """Changed code may meet the same collection earlier or later."""
    if rule.kind != "exact" or not rule.positions:
        return rule._replace(only=None)
    return Rule("exact", positions=tuple((at, rule.positions[0][1]) for at in range(_OCCURRENCES)))


def moved(order: Order, mapping: Mapping[str, str]) -> Order:
    rules = {mapping.get(site, site): rule for site, rule in order.rules}
    return replace(order, rules=(), seen_by=None).with_rules(rules)


def _successors(site: str, present: Collection[str]) -> list[str]:
    return [site] if site in present else sorted(present, key=lambda key: -similarity(key, site))[:_CANDIDATES]


def likely_successors(order: Order, present: Collection[str]) -> Iterator[Order]:
    """`order`, moved to the sites that most resemble its own."""
    sites = [site for site, _ in order.rules]
    loose = order.with_rules({site: at_every_occurrence(rule) for site, rule in order.rules})
    choices = itertools.product(*(_successors(site, present) for site in sites))
    for choice, each in itertools.product(itertools.islice(choices, _MAX_MAPPINGS), (order, loose)):
        if sites:
            yield moved(each, dict(zip(sites, choice, strict=True)))
