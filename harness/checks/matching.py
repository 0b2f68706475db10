"""One check in two versions of the code: finding the counterpart, in one, of a bug of the other."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from anyorder.harness.blame.bisection import Unsteady, find_causes
from anyorder.harness.blame.evidence import evidence_of
from anyorder.harness.blame.wording import Explained, for_cause
from anyorder.harness.compare.moved_code import carried_pairs
from anyorder.harness.compare.sameness import (
    Blamed,
    are_two_sets_on_a_line,
    is_counterpart,
    is_worse,
    shared_elements,
)
from anyorder.harness.engine.order import BASE, Order, Rule
from anyorder.harness.engine.search import orders
from anyorder.harness.guest.core.sites import salt_of

from .checking import CheckSpec, is_note
from .explore import Exploration

_BLAMES_OF_AN_ENDING = 2  # Blame is the dear part, and orders that end alike seldom have a third cause.
_MAX_SHUFFLES = 128  # About as many as it takes to meet one order of five elements.
# An outcome that differs in one run of a hundred needs the most; a slow target gets the fewest.
_REPEAT_SECONDS, _FEWEST_REPEATS, _MOST_REPEATS = 20.0, 8, 400


@dataclass
class Side:
    """One check, searched in one checkout, with its guests still running."""

    spec: CheckSpec
    exploration: Exploration
    top: Path
    is_own: Callable[[Explained], bool] = lambda _: True
    claimed: set[str] = field(default_factory=set)  # Ids that a finding of the other side has been matched with.

    def counts(self, found: Explained) -> bool:
        return not is_note(found.finding, self.spec.strict) and self.is_own(found)

    @property
    def found(self) -> list[Explained]:
        return list(filter(self.counts, self.exploration.explained))

    @property
    def noise(self) -> set[str]:
        """The parts of the outcome that differ between runs in one order."""
        return set(self.exploration.runner.noise.names)

    @cached_property
    def always_fails(self) -> bool:
        """Failures that differ from order to order are findings too, so a finding does not show that any passes."""
        base, trials = self.exploration.base, self.exploration.trials
        known = (base, *(found.passing for found in self.exploration.explained))
        runs = itertools.chain(known, map(trials.run, orders(base, self.exploration.seed, _MAX_SHUFFLES)))
        return all(run.outcome.status != "returned" for run in runs)

    def behaviour(self, found: Explained) -> tuple[object, ...]:
        verdicts = sorted(self.exploration.runner.verdict(run) for run in (found.failing, found.passing))
        return verdicts, sorted((found.finding.failing_order, found.finding.passing_order))


def _with_exact_shuffles(order: Order, source: Exploration) -> Order:
    """A shuffle depends on its site's key, so it is written out as permutations before it moves to another site."""
    shuffles = {site: rule for site, rule in order.rules if rule.kind == "shuffle"}
    if not shuffles:
        return order
    detail = source.runner.run(replace(order, seen_by=()) if source.trials.run(order).died else order, detail=True)
    for site, rule in shuffles.items():
        evidence, salt = evidence_of(detail, site), salt_of(site)
        sizes = evidence.sizes.items()
        if positions := tuple((at, tuple(rule.permutation(salt, at, size) or ())) for at, size in sizes):
            order = order.with_rules({site: Rule("exact", positions=positions)})
    return order


def _pairs(found: Explained, source: Exploration, other: Exploration) -> Iterator[tuple[Order, Order]]:
    """The finding's two orders for the other side: first as they are, then in ever looser copies."""
    cause = found.cause
    deviant, reference = cause.failing, cause.passing
    if all(deviant.rule(site) == BASE for site in cause.sites):
        deviant, reference = reference, deviant
    start = other.base.order.start if deviant.start == source.base.order.start else deviant.start
    yield replace(deviant, start=start, seen_by=None), replace(reference, start=start)
    deviant, reference = (replace(_with_exact_shuffles(order, source), start=start) for order in (deviant, reference))
    sites = other.runner.known_sites, source.runner.known_sites, cause.consumers
    pairs = carried_pairs(deviant, reference, *sites)
    pairs = (pair for pair in pairs if any(pair[0].rule(site) != pair[1].rule(site) for site in sites[0]))
    if likeliest := next(pairs, None):
        yield from (likeliest, *pairs)
        deviant, reference = likeliest
        blamed = [site for site, rule in deviant.rules if rule != reference.rule(site)]
        for value in range(1, min(source.variants, _MAX_SHUFFLES)):
            yield deviant.with_rules(dict.fromkeys(blamed, Rule("shuffle", value))), reference


def _blamed(other: Exploration, deviant: Order, reference: Order) -> list[Explained]:
    trials, runner = other.trials, other.runner
    try:
        causes = find_causes(trials, reference, deviant, lambda run: runner.verdict(run) == trials.verdict(deviant))
    except Unsteady:
        return []
    return [for_cause(cause, trials.run(cause.failing), trials.run(cause.passing)) for cause in causes if cause.key]


def _carried(found: Explained, source: Exploration, other: Exploration) -> Iterator[Explained]:
    """What the other side does wrong under the orders that gave `found`."""
    endings = Counter[tuple[str, ...]]()
    for deviant, reference in _pairs(found, source, other) if found.cause.sites else ():
        other.runner.failures_only = found.ignores_result
        if other.trials.verdict(deviant) == other.trials.verdict(reference):
            continue
        outcome = other.trials.run(deviant).outcome
        ending = (*(site for site, _ in deviant.rules), outcome.status, outcome.error)
        endings[ending] += 1
        if endings[ending] <= _BLAMES_OF_AN_ENDING:
            yield from _blamed(other, deviant, reference)


def shows_again(found: Explained, other: Exploration, effort: float = 1.0, past_noise: bool = False) -> bool:
    """For a finding that no site accounts for: whether its two orders, run often, disagree here in the same way.

    With `past_noise`, what this search has already seen to differ between runs does not count.
    """
    runner, both = other.runner, (found.cause.passing, found.cause.failing)
    is_unsteady, kind = found.finding.order == "uncontrolled", found.finding.kind
    runner.failures_only = kind != "divergent"
    first = runner.run(both[1])
    if not is_unsteady and runner.verdict(runner.run(both[1])) != runner.verdict(first):
        return False  # Where any two runs differ, these two orders show nothing by differing.
    repeats = max(_FEWEST_REPEATS, min(_MOST_REPEATS, _REPEAT_SECONDS / max(first.seconds, 1e-3)))
    again = map(runner.run, itertools.islice(itertools.cycle(both), int(effort * repeats) if is_unsteady else 1))
    is_exact = is_unsteady and not past_noise
    verdict = runner.verdict(first, exact=is_exact)
    differing = (run for run in again if runner.verdict(run, exact=is_exact) != verdict)
    return any(kind in ("divergent", first.outcome.kind, run.outcome.kind) for run in differing)


def _blamed_on(found: Explained) -> Blamed:
    if found.cause.failing.calls_before or found.cause.passing.calls_before:
        return "variable"
    return "site" if found.cause.sites else "nothing"


def _is_renumbered(found: Explained, other: Side) -> bool:
    """Lines that read alike have their position in their ids, so they trade ids when they trade places."""
    source = [place.source for place in found.finding.blame[:1]]
    alike = (each.finding for each in other.found if [place.source for place in each.finding.blame[:1]] == source)
    ids = [each.id for each in alike if shared_elements(each, found.finding)]
    return bool(ids) and found.finding.id not in ids


def _is_same(found: Explained, own: Side, twin: Explained, other: Side) -> bool:
    """Each bug is matched once, so a copy of an old one is still new."""
    name = twin.finding.id
    # The leftmost set on a line has the line's id, so a new set can take the id of an old one to its right.
    namesakes = (each for each in own.found if each.finding.id == name and not _is_renumbered(each, other))
    is_reserved = any(not are_two_sets_on_a_line(each.finding, twin.finding) for each in namesakes)
    is_free = not (name in other.claimed or is_reserved)
    if not other.counts(twin) or (_is_renumbered(found, other) if name == found.finding.id else not is_free):
        return False
    is_noise = found.finding.order == "uncontrolled" and not found.finding.blame
    if is_noise and name != found.finding.id and own.noise != other.noise:
        return False  # With no line to go by, it must at least show in the same part of the outcome.
    is_traded = _is_renumbered(found, other) and found.finding.id in [each.finding.id for each in other.found]
    alike = own.behaviour(found) == other.behaviour(twin)
    alike = alike or (is_traded and shared_elements(found.finding, twin.finding) == 1)
    blamed = _blamed_on(found), _blamed_on(twin)
    return is_counterpart(found.finding, twin.finding, blamed, alike, (own.top, other.top))


def counterpart(found: Explained, own: Side, other: Side) -> Explained | None:
    """The same bug on the other side: in a form that is as bad, if there is one."""
    same_id = [each for each in other.found if each.finding.id == found.finding.id]
    # The very order comes before the search's own findings: it tells two similar lines apart.
    candidates = itertools.chain(same_id, _carried(found, own.exploration, other.exploration), other.found)
    best = None
    for twin in (each for each in candidates if _is_same(found, own, each, other)):
        best = best or twin
        if not is_worse(found.finding, twin.finding):
            best = twin
            break
    else:
        is_unblamed = _blamed_on(found) == "nothing"
        has_other_noise = any(each.finding.order == "uncontrolled" for each in other.found)
        if is_unblamed and other.is_own(found) and shows_again(found, other.exploration, past_noise=has_other_noise):
            best = found
    if best is not None:
        own.claimed.add(found.finding.id)
        other.claimed.add(best.finding.id)
    return best
