"""One test, in a new fork for each order: every cause for which it passes in one order and fails in another."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from anyorder.harness.blame.bisection import Cause, causes_on_same_line, fewest_sites, find_causes
from anyorder.harness.blame.evidence import evidence_of
from anyorder.harness.blame.trials import Trials
from anyorder.harness.blame.wording import for_cause, for_hash_seed, worse_first
from anyorder.harness.engine.order import BASE, HASH_SEED, Order, Rule, Start
from anyorder.harness.engine.outcome import Run
from anyorder.harness.engine.search import orders
from anyorder.harness.findings import Finding, finding_id
from anyorder.harness.guest.core.sites import salt_of

from .collected import Collected
from .results import UNEXPLAINED, TestDependence
from .suite import Test
from .wording import as_test_finding, failure_of, first_line_only, with_origin_of

MAX_CAUSES = 8  # In one test.

# Which of two orders to rerun, in turn. It has no period, so a test that fails every second or third time is caught.
_RERUNS = (0, 0, 1, 1, 0, 1, 1, 1)
SLOW_SECONDS = 0.2  # Such a test is rerun half as often, and so is one whose cause another test has shown.
_ORDERS_PER_FRESH_ONE = 16  # A new process imports and collects again, which costs as much as many forks.
_MAX_UNBLAMED = 3  # A failed blame takes some twenty runs, and a fourth seldom goes better.
_UNDO_ATTEMPTS = 12  # Likely to meet any one order of three look-alike objects.
_SHRINKING_SECONDS = 2.0  # A search may fail at once, while shrinking takes hundreds of examples.
_EXAMPLE = re.compile(r"You can reproduce this .*@reproduce_failure\('(.+)', b'(.*)'\)")


def fails(run: Run) -> bool:
    return run.outcome.status != "returned"


def outcome_of(run: Run) -> str:
    return "failed" if fails(run) else str(run.outcome.value)


def can_pin(order: Order, pins: Mapping[str, Rule]) -> bool:
    """A site that is pinned to CPython's own order moves with the hash seed."""
    return order.hash_seed == HASH_SEED or all(rule.kind != "native" for rule in pins.values())


def _name_of(cause: Cause) -> tuple[str, str]:
    return finding_id(*cause.key), cause.operand


def _example_in(run: Run) -> tuple[str, ...]:
    """Hypothesis's version and its code for the example that failed, if one did."""
    match = _EXAMPLE.search(run.outcome.message)
    return match.groups() if match else ()


class SingleTestSearch:
    """`tests` ends in the test in question; any others run before it. With `example`, Hypothesis runs only that.

    Each cause that is found is pinned: its sites keep the rules under which the test passes, so that it hides no other.
    `known` holds the causes that other tests have shown, which are recognised at a fraction of the cost of a blame.
    """

    def __init__(
        self,
        collected: Collected,
        tests: Sequence[Test],
        known: Sequence[TestDependence] = (),
        pins: Mapping[str, Rule] = {},
        example: tuple[str, ...] = (),
    ) -> None:
        self.collected, self.tests, self.example = collected, tuple(tests), example
        self.pins = dict(pins)
        self.trials = Trials(self._run, fails, collected.session.known_sites, SLOW_SECONDS)
        self.tried: dict[Order, Run] = {}
        self.unexplained = ""  # Why it cannot be said that every cause was found.
        self.known = known
        self._causes: list[Cause] = []
        self._given_up: set[Order] = set()  # They still flip, and no site accounts for that.
        self._slowest: float | None = None

    def _run(self, order: Order, timeout: float | None = None, **options: bool) -> Run:
        suite, is_watched = self.collected.suite, any(options.values())
        limit = suite.timeout * len(self.tests)
        if self._slowest is not None and not is_watched:
            limit = suite.limit_after(self._slowest) * len(self.tests)
        run = self.collected.run(order, self.tests, timeout or limit, {"example": self.example}, **options)
        if not fails(run) and not is_watched:
            self._slowest = max(run.seconds, self._slowest or 0)
        return run

    def _reference(self, start: Start = "warm") -> Order:
        return Order(start=start).with_rules(self.pins)

    @property
    def base(self) -> Run:
        return self.trials.run(self._reference())

    def usual_orders(self, count: int) -> list[Order]:
        """Up to `count` orders, the base order among them; fewer if the test meets few choices."""
        fresh = self.collected.fresh_orders(min(count - 1, 1 + count // _ORDERS_PER_FRESH_ONE))
        forked = orders(self.base, self.collected.suite.seed, count - 1 - len(fresh))
        return [Order(), *map(self.collected.as_fork, forked), *fresh]

    def flips_in(self, order: Order) -> bool:
        """Whether the test passes in just one of this order and the base order, both with the pins."""
        if not can_pin(order, self.pins):
            return False
        order = order.with_rules(self.pins)
        run = self.tried[order] = self.trials.run(order)
        forked = self.trials.runs.get(self._reference())
        if forked and not fails(forked) and not fails(run):  # This saves a new process for the reference.
            return False
        reference = self.trials.run(self._reference(order.start))
        return fails(run) != fails(reference) and "absent" not in (run.outcome.value, reference.outcome.value)

    def _meets_pinned_sites_only(self) -> bool:
        return bool(self.pins) and not self.base.died and self.pins.keys() >= self.base.sites.keys()

    def search(self, candidates: Sequence[Order]) -> Iterator[TestDependence]:
        """The causes that these orders show. Raises `Unsteady` for a flaky test."""
        # If the base order fails, the orders that fail as well tell nothing until that cause is pinned.
        first = next(filter(self.flips_in, candidates), None)
        for order in [first, *candidates] if first else ():
            while not (order.start == "warm" and self._meets_pinned_sites_only()) and self.flips_in(order):
                if len(self._causes) >= MAX_CAUSES:
                    self.unexplained = f"the search stopped after {MAX_CAUSES} causes in it; fix those and run again"
                    return
                if order in self._given_up:
                    break
                pins_before = len(self.pins)
                yield from self._explain(order.with_rules(self.pins))
                if len(self.pins) == pins_before:
                    self._given_up.add(order)
            if len(self._given_up) >= _MAX_UNBLAMED:
                return

    def _explain(self, order: Order) -> list[TestDependence]:
        reference = self._reference(order.start)
        if order.hash_seed != HASH_SEED:
            return [self._blame_hash_seed(order, reference)]
        found = self._recognise(reference, order) or self._blame_one_example(reference, order)
        found = found or self.blame(reference, order)
        if not found:
            self.unexplained = UNEXPLAINED
        passing = reference if self.trials.verdict(order) else order
        independent = [(cause, each) for cause, each in found if not self._only_feeds_a_pinned_site(cause)]
        self._causes += [cause for cause, _ in found]
        self.pins |= {site: passing.rule(site) for cause, _ in found for site in cause.sites}
        return [replace(each, pins={site: self.pins[site] for site in cause.sites}) for cause, each in independent]

    def _only_feeds_a_pinned_site(self, cause: Cause) -> bool:
        """Look-alike objects are ranked by when they were made, so the site that makes them seems to matter as well.

        It does not if the site that walks those objects can undo its effect.
        """
        walkers = [site for earlier in self._causes if earlier.ranks_by_age for site in earlier.sites]
        rules = [BASE, Rule("reverse"), *(Rule("shuffle", seed) for seed in range(1, _UNDO_ATTEMPTS))]
        undone = (cause.failing.with_rules(dict.fromkeys(walkers, rule)) for rule in rules)
        return bool(walkers) and not all(map(self.trials.verdict, undone))

    def _recognise(self, reference: Order, order: Order) -> list[tuple[Cause, TestDependence]]:
        """The causes behind this order, if other tests have shown them all."""
        run, verdict = self.trials.run(order), self.trials.verdict(order)
        for sites in dict.fromkeys(tuple(each.pins) for each in self.known):
            is_met = sites and all(site in run.sites or run.died for site in sites)
            if is_met and self.trials.verdict(suspect := reference.following(order, sites)) == verdict:
                return self.blame(reference, suspect, self.known)
        return []

    def _blame_one_example(self, reference: Order, order: Order) -> list[tuple[Cause, TestDependence]]:
        """Blame takes dozens of runs, so a property is shrunk once and then tried on that example alone."""
        failing, passing = (order, reference) if self.trials.verdict(order) else (reference, order)
        first = self.trials.run(failing)
        if self.example or not _example_in(first):
            return []
        limit = self.collected.suite.limit_after(max(first.seconds, self._slowest or 0, _SHRINKING_SECONDS))
        for run in (self.collected.run(failing, self.tests, limit, {"shrinks": True}), first):
            one = SingleTestSearch(self.collected, self.tests, example=_example_in(run))
            if one.example and one.trials.verdict(failing) and not one.trials.verdict(passing):
                # Only Hypothesis's own search puts the example's values into the message.
                failure = failure_of(run.outcome, self.collected.suite.root)
                return [(cause, replace(each, failure=failure)) for cause, each in one.blame(reference, order)]
        return []

    def blame(
        self, reference: Order, order: Order, known: Sequence[TestDependence] = ()
    ) -> list[tuple[Cause, TestDependence]]:
        """Why the test fails in one of these orders. With `known`, only briefly, and nothing unless all causes are."""
        causes = [cause for cause in self._find_causes(reference, order, brief=bool(known)) if cause.key]
        blamed = {(each.finding.id, each.finding.operand): each.finding for each in reversed(known)}
        if not causes or (known and any(_name_of(cause) not in blamed for cause in causes)):
            return []
        causes += self._in_other_sets_on_the_line(causes[0])
        is_slow = self.trials.run(causes[0].passing).cpu > SLOW_SECONDS
        reruns = _RERUNS[: len(_RERUNS) // (2 if is_slow else 1) // (2 if known else 1)]
        for pair in dict.fromkeys((cause.failing, cause.passing) for cause in causes):
            self.trials.confirm(*(pair[which] for which in reruns), times=1)
        return [(cause, self._dependence(cause, order, blamed.get(_name_of(cause)))) for cause in causes]

    def _find_causes(self, reference: Order, order: Order, brief: bool) -> list[Cause]:
        """In each cause, `failing` is the order in which the test fails."""
        if self.trials.verdict(order):
            return find_causes(self.trials, reference, order, fails, brief=brief)

        def passes(run: Run) -> bool:
            return not fails(run)

        # Each site that must move for the test to pass makes it fail by itself, and so is a cause of its own.
        sites = fewest_sites(self.trials, reference, order, passes)
        passing, causes = reference.following(order, sites), []
        for site in sites:
            if self.trials.verdict(failing := passing.following(reference, [site])):
                causes += [cause.swapped() for cause in find_causes(self.trials, failing, passing, passes, brief=brief)]
        return causes

    def _in_other_sets_on_the_line(self, cause: Cause) -> list[Cause]:
        """A line may walk several sets, and pinning its site for one would hide the others."""
        site = cause.sites[0]
        passing_rule = cause.passing.rule(site)
        if passing_rule == BASE:
            return [other for other in causes_on_same_line(self.trials, cause) if other.key]
        if not cause.other_operands or passing_rule.kind == "native":
            return []
        # The first set has to stay out of its base order, so the orders are spelled out.
        detail = self.trials.run_again(cause.passing.with_rules({site: Rule("reverse")}), detail=True)
        evidence, found = evidence_of(detail, site), []
        kept = {at: passing_rule.permutation(salt_of(site), at, size) for at, size in evidence.sizes.items()}
        for occurrences in cause.other_operands:
            turned = {at: range(evidence.sizes[at])[::-1] for at in occurrences if at in evidence.sizes}
            positions = tuple((at, tuple(listed)) for at, listed in sorted((kept | turned).items()) if listed)
            failing = cause.passing.with_rules({site: Rule("exact", positions=positions)})
            if turned and self.trials.verdict(failing):
                operand = evidence.operands.get(min(turned), "")
                orders = {"failing_order": f"{operand} reversed", "passing_order": f"{operand} in its base order"}
                found.append(replace(cause, failing=failing, operand=operand, elements=(), **orders))  # type: ignore[arg-type]
        return found

    def _dependence(self, cause: Cause, seen_in: Order, blamed: Finding | None) -> TestDependence:
        failing, passing = self.trials.run(cause.failing), self.trials.run(cause.passing)
        finding = for_cause(cause, first_line_only(failing), first_line_only(passing)).finding
        if blamed:
            finding = with_origin_of(blamed, finding)
        return replace(self._described(finding, failing, passing, self.trials.run(seen_in)), leaks_at=cause.consumers)

    def _described(self, finding: Finding, failing: Run, passing: Run, *others: Run) -> TestDependence:
        suite = self.collected.suite
        failures = [run for run in (failing, *others) if fails(run)]
        return TestDependence(
            suite,
            self.tests,
            as_test_finding(finding, all(run.facts.adapter.get("only_order_differs") for run in failures)),
            failure_of(failing.outcome, suite.root),
            failing.order,
            passing.order,
            met={*failing.sites, *passing.sites},
            example=self.example,
        )

    def _blame_hash_seed(self, order: Order, reference: Order) -> TestDependence:
        """The two orders differ in nothing else, so the order is taken where the engine has no site."""
        self.trials.confirm(*((order, reference)[which] for which in _RERUNS[:4]), times=1)
        suite, seeded, usual = self.collected.suite, self.trials.run(order), self.trials.run(reference)
        with_real_seed = replace(usual, order=replace(reference, hash_seed=suite.hash_seed))
        name = self.tests[-1].shown(suite.root)
        finding = for_hash_seed(name, first_line_only(seeded), first_line_only(with_real_seed)).finding
        return self._described(finding, *worse_first(seeded, usual))
