"""Trying one side's failing order on the other side, so that a rare bug never looks new, or fixed, by luck."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from anyorder.harness.blame import Unsteady, find_causes
from anyorder.harness.evidence import evidence_of
from anyorder.harness.explore import Exploration
from anyorder.harness.guest.sites import salt_of
from anyorder.harness.order import BASE, Order, Rule
from anyorder.harness.stale import at_every_occurrence, moved, similarity
from anyorder.harness.wording import Explained, for_cause

_CANDIDATES = 6
_MAX_MAPPINGS = 24
_BLAMES_OF_AN_ENDING = 2
_MAX_SHUFFLES = 128
_REPEAT_SECONDS = 20.0
_REPEATS = (8, 400)


def _candidates(site: str, found: Explained, source: Exploration, other: Exploration) -> list[str]:
    """The other side's sites that may stand for this one: itself, then the likeliest of those only it has."""
    theirs, own = other.runner.known_sites, (site, *found.cause.consumers)
    shared = [key for key in own if key in theirs]
    only_there = [key for key in theirs if key not in source.runner.known_sites]
    only_there.sort(key=lambda key: -max(similarity(key, each) for each in own))
    return list(dict.fromkeys([*shared, *only_there]))[:_CANDIDATES]


def _mappings(found: Explained, source: Exploration, other: Exploration) -> Iterator[dict[str, str]]:
    blamed = found.cause.sites
    pinned = [site for site, _ in (*found.cause.failing.rules, *found.cause.passing.rules) if site not in blamed]
    missing = (site for site in pinned if site not in other.runner.known_sites)
    pins = {site: twin for site in missing for twin in _candidates(site, found, source, other)[:1]}
    choices = itertools.product(*(_candidates(site, found, source, other) or [site] for site in blamed))
    for choice in itertools.islice(choices, _MAX_MAPPINGS):
        if any(site in other.runner.known_sites for site in choice):
            yield {**pins, **dict(zip(blamed, choice, strict=True))}


def _unsalted(order: Order, source: Exploration) -> Order:
    """A shuffle depends on its site's key, so it is spelled out before it moves to a site with another."""
    shuffles = {site: rule for site, rule in order.rules if rule.kind == "shuffle"}
    if not shuffles:
        return order
    detail = source.runner.run(replace(order, seen_by=()) if source.trials.run(order).died else order, detail=True)
    for site, rule in shuffles.items():
        evidence, salt = evidence_of(detail, site), salt_of(site)
        sizes = zip(evidence.get("changed", ()), evidence.get("sizes", ()), strict=True)
        if positions := tuple((at, tuple(rule.permutation(salt, at, size) or ())) for at, size in sizes):
            order = order.with_rules({site: Rule("exact", positions=positions)})
    return order


def _pairs(found: Explained, source: Exploration, other: Exploration) -> Iterator[tuple[Order, Order]]:
    """Deviant orders with their references: first the very order, then ever looser copies of it."""
    cause = found.cause
    deviant, reference = cause.failing, cause.passing
    if all(deviant.rule(site) == BASE for site in cause.sites):
        deviant, reference = reference, deviant
    start = other.base.order.start if deviant.start == source.base.order.start else deviant.start
    yield replace(deviant, start=start, seen_by=None), replace(reference, start=start)
    deviant, reference = (replace(_unsalted(order, source), start=start) for order in (deviant, reference))
    mappings = list(_mappings(found, source, other))
    loose = deviant.with_rules({site: at_every_occurrence(deviant.rule(site)) for site in cause.sites})
    for order, mapping in itertools.product((deviant, loose), mappings):
        yield moved(order, mapping), moved(reference, mapping)
    for mapping, value in itertools.product(mappings[:1], range(1, min(source.variants, _MAX_SHUFFLES))):
        shuffled = deviant.with_rules(dict.fromkeys(cause.sites, Rule("shuffle", value)))
        yield moved(shuffled, mapping), moved(reference, mapping)


def _blamed(other: Exploration, deviant: Order, reference: Order) -> list[Explained]:
    trials, runner = other.trials, other.runner
    try:
        causes = find_causes(trials, reference, deviant, lambda run: runner.verdict(run) == trials.verdict(deviant))
    except Unsteady:
        return []
    return [for_cause(cause, trials.run(cause.failing), trials.run(cause.passing)) for cause in causes if cause.key]


def carried(found: Explained, source: Exploration, other: Exploration) -> Iterator[Explained]:
    """What the other side does wrong under the orders that gave `found`. The caller decides what is the same bug."""
    endings = Counter[tuple[str, ...]]()
    for deviant, reference in _pairs(found, source, other):
        other.runner.failures_only = found.ignores_result
        if other.trials.verdict(deviant) == other.trials.verdict(reference):
            continue
        outcome = other.trials.run(deviant).outcome
        ending = (*(site for site, _ in deviant.rules), outcome.status, outcome.error)
        endings[ending] += 1
        if endings[ending] <= _BLAMES_OF_AN_ENDING:
            yield from _blamed(other, deviant, reference)


def shows_again(found: Explained, other: Exploration, effort: float = 1.0) -> bool:
    """For a finding that no site accounts for: whether its two orders, run often, disagree here."""
    runner, orders = other.runner, (found.cause.failing, found.cause.passing)
    runner.failures_only = False
    first = runner.run(orders[0])
    fewest, most = _REPEATS
    repeats = max(fewest, min(most, _REPEAT_SECONDS / max(first.seconds, 1e-3)))
    tries = int(effort * repeats) if found.finding.order == "uncontrolled" else 1
    again = (runner.run(order) for order in itertools.islice(itertools.cycle(orders[::-1]), tries))
    return any(runner.verdict(run) != runner.verdict(first) for run in again)
