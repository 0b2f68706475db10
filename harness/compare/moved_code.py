"""Carrying an order over to code that has changed, so that a rare bug looks neither new nor fixed by luck."""

from __future__ import annotations

import difflib
import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from anyorder.harness.engine.order import Order, Rule

# Each mapping costs two runs, and a line's successor is nearly always among the first few by likeness.
_CANDIDATES, _MAX_MAPPINGS = 6, 24
_OCCURRENCES = 256  # As many as a run's evidence records.


def similarity(one: Sequence[str], other: Sequence[str]) -> float:
    return difflib.SequenceMatcher(None, one, other, autojunk=False).ratio()


def _at_every_occurrence(rule: Rule) -> Rule:
    """Changed code may meet the same collection earlier or later."""
    if rule.kind != "exact" or not rule.positions:
        return rule._replace(only=None)
    return Rule("exact", positions=tuple((at, rule.positions[0][1]) for at in range(_OCCURRENCES)))


def _moved(order: Order, mapping: Mapping[str, str]) -> Order:
    rules = {mapping.get(site, site): rule for site, rule in order.rules}
    return replace(order, rules=(), seen_by=None).with_rules(rules)


def _successors(names: Sequence[str], present: Collection[str], former: Collection[str]) -> list[str]:
    """The sites that `names[0]` may have become: those of `names` that remain, then the most similar new ones."""
    kept = [name for name in names if name in present]
    new = [] if kept and not former else [key for key in present if key not in former]
    new.sort(key=lambda key: -max(similarity(key, name) for name in names))
    return list(dict.fromkeys([*kept, *new]))[:_CANDIDATES] or [names[0]]


def carried_pairs(
    deviant: Order,
    reference: Order,
    present: Collection[str],
    former: Collection[str] = (),
    consumers: Sequence[str] = (),
) -> Iterator[tuple[Order, Order]]:
    """Both orders, moved to the `present` sites that most resemble their own: first exactly, then loosely.

    `former` are the old code's sites, where known, and `consumers` those of them that saw the same order.
    """
    sites = dict.fromkeys(site for site, _ in (*deviant.rules, *reference.rules))
    blamed = [site for site in sites if deviant.rule(site) != reference.rule(site)]
    pins = {site: _successors([site], present, former)[0] for site in sites if site not in blamed}
    choices = itertools.product(*(_successors([site, *consumers], present, former) for site in blamed))
    mappings = [pins | dict(zip(blamed, each, strict=True)) for each in itertools.islice(choices, _MAX_MAPPINGS)]
    loose = deviant.with_rules({site: _at_every_occurrence(deviant.rule(site)) for site in blamed})
    for order, mapping in itertools.product((deviant, loose), mappings if blamed else ()):
        yield _moved(order, mapping), _moved(reference, mapping)


def likely_successors(order: Order, present: Collection[str]) -> Iterator[Order]:
    return (moved for moved, _ in carried_pairs(order, Order(default=order.default), present))
