"""From the tests that flipped in a sweep to their causes. A cause is blamed once, on its cheapest test."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from anyorder.harness.blame.trials import Unsteady
from anyorder.harness.engine.order import HASH_SEED, Order, Rule

from .collected import Collected
from .history import HistorySearch, fewest_tests
from .results import FLAKY, TOO_MANY, UNEXPLAINED, Dependence, SuiteResult, Varied
from .single_test import SingleTestSearch, fails
from .suite import Test
from .sweep_log import Swept
from .sweeps import Listener, Sweeps

_ORDERS_ALONE = 24  # By itself a test meets its sites at other counts, so the sweep's order may no longer fail.
_MAX_AFTER_ALL_OTHERS = 3  # Tests that are tried after all those before them. Each try may cost a whole sweep.
_ORDERS_AFTER_ALL_OTHERS = 2
_MAX_IN_NEW_PROCESSES = 12  # Tests that are blamed one by one, each at the cost of up to twenty starts of pytest.
_FOLLOW_EARLIER_TESTS = ("random", "id()", "id reuse")  # The engine's numbers for these change with what ran before.


class Blamer:
    """Adds to `result` what it finds. A test stays unexplained in its verdict until all its flips have a cause."""

    def __init__(
        self,
        collected: Collected,
        sweeps: Sweeps,
        result: SuiteResult,
        listener: Listener,
        pins: Mapping[Test, Mapping[str, Rule]] = {},
    ) -> None:
        self._collected, self._sweeps, self._result, self._listener = collected, sweeps, result, listener
        self._pins = {test: dict(pins.get(test, {})) for test in sweeps.tests}
        self._contexts: dict[Test, tuple[Test, ...]] = {}  # The tests that show a test's cause; it is the last.
        self._tries_after_all_others = 0

    def _cheapest_first(self, tests: Iterable[Test]) -> Iterator[Test]:
        # To a tenth of a second, so that the same test is chosen from one run to the next.
        ranked = sorted(tests, key=lambda test: (round(self._sweeps.first[test].seconds, 1), test))
        for done, test in enumerate(ranked, 1):
            self._listener.progress(f"blaming test {done:,} of {len(ranked):,}: {test.name}")
            yield test

    def _settle(self, test: Test, varied: Varied, why_unexplained: str) -> None:
        unexplained = self._result.verdicts[test].unexplained
        unexplained.pop(varied, None)
        if why_unexplained:
            unexplained[varied] = why_unexplained

    def _before(self, test: Test, order: Sequence[Test]) -> list[Test]:
        """A test that kills its process was the last in it."""
        first = self._sweeps.first
        return [each for each in order[: order.index(test)] if each in first and not first[each].died]

    def blame_history(self) -> None:
        sweeps = self._sweeps
        # A test that fails after the others in every order tried may yet pass alone.
        for test in self._cheapest_first([*sweeps.flipped_after, *sweeps.always_failed]):
            own = (each.finding for each in self._result.dependences if each.test == test)
            if any(source in _FOLLOW_EARLIER_TESTS for finding in own for source in finding.sources):
                self._settle(test, "history", "")
                continue
            search = HistorySearch(self._collected, test, self._result.dependences)
            has_flipped, failed_first = test in sweeps.flipped_after, sweeps.first[test].outcome == "failed"
            try:
                is_as_first = fails(search.alone) == failed_first
                orders = sweeps.flipped_after.get(test, []) if is_as_first else [sweeps.tests]
                found = next(filter(None, (search.explain(self._before(test, order)) for order in orders[:2])), [])
            except Unsteady:
                self._settle(test, "history", FLAKY)
                continue
            for dependence in found:
                self._result.add(dependence)
            self._settle(test, "history", UNEXPLAINED if not found and (has_flipped or not is_as_first) else "")

    def blame_choices(self) -> None:
        flipped = self._sweeps.flipped_in
        self._collected.expect_only(flipped)
        outcomes: dict[Test, str] = {}
        for test in self._cheapest_first(flipped):
            try:
                outcomes[test] = self._blame_in_forks(test)
            except Unsteady:
                outcomes[test] = FLAKY
            if not self._fresh_orders(test) or outcomes[test] == FLAKY:
                self._settle(test, "choices", outcomes.pop(test))
        self._blame_in_new_processes(outcomes)

    def _telling_orders(self, test: Test) -> list[Order]:
        """Those that show a first cause, and those in which that may have hidden another."""
        return list(dict.fromkeys([*self._sweeps.flipped_in[test], *self._sweeps.failed_in.get(test, ())]))

    def _fresh_orders(self, test: Test) -> list[Order]:
        return [order for order in self._telling_orders(test) if order.start == "fresh"]

    def _search_for(self, tests: Sequence[Test]) -> SingleTestSearch:
        return SingleTestSearch(self._collected, tests, self._result.dependences, self._pins[tests[-1]])

    def _search(self, search: SingleTestSearch, orders: Sequence[Order]) -> str:
        """Returns why not all causes are known, if so."""
        test = search.tests[-1]
        for dependence in search.search(orders):
            self._result.add(dependence)
            self._contexts[test] = search.tests
        self._pins[test] = search.pins
        return search.unexplained or ("" if test in self._contexts else UNEXPLAINED)

    def _blame_in_forks(self, test: Test) -> str:
        """Tries the test alone and then, since it may build on their work, after earlier tests."""
        seeded_alike = (order for order in self._telling_orders(test) if order.hash_seed == HASH_SEED)
        orders = list(dict.fromkeys(map(self._collected.as_fork, seeded_alike)))
        alone = self._search_for([test])
        if any(map(alone.flips_in, orders)):
            return self._search(alone, orders)
        if all(order.start == "fresh" for order in self._sweeps.flipped_in[test]):
            return UNEXPLAINED
        more = [order for order in alone.usual_orders(_ORDERS_ALONE) if order.start == "warm"]
        if any(map(alone.flips_in, more)):
            return self._search(alone, more)
        context = self._context_of(test, orders)
        return self._search(self._search_for(context), orders) if context else UNEXPLAINED

    def _context_of(self, test: Test, orders: Sequence[Order]) -> list[Test] | None:
        """The fewest earlier tests after which it flips in one of `orders`, and then the test itself."""
        earlier = self._before(test, self._sweeps.tests)
        in_its_file = [each for each in earlier if each.file == test.file]
        context = self._fewest_before(test, in_its_file, orders)
        if context or len(earlier) == len(in_its_file) or self._tries_after_all_others >= _MAX_AFTER_ALL_OTHERS:
            return context
        self._tries_after_all_others += 1
        return self._fewest_before(test, earlier, orders[:_ORDERS_AFTER_ALL_OTHERS])

    def _fewest_before(self, test: Test, earlier: Sequence[Test], orders: Sequence[Order]) -> list[Test] | None:
        order = next(filter(self._search_for([*earlier, test]).flips_in, orders), None) if earlier else None
        if order is None:
            return None
        return [*fewest_tests(earlier, lambda part: self._search_for([*part, test]).flips_in(order)), test]

    def _blame_in_new_processes(self, outcomes: dict[Test, str]) -> None:
        """For causes on import. New processes are dear, so each runs all the tests that it concerns."""
        blames_left = _MAX_IN_NEW_PROCESSES
        for order in dict.fromkeys(order for test in outcomes for order in self._fresh_orders(test)):
            waiting = self._still_flipping(order, [test for test in outcomes if order in self._fresh_orders(test)])
            while waiting and blames_left:
                test, *waiting = waiting
                blames_left -= 1
                self._listener.progress(f"blaming in new processes: {test.name}")
                known = len(self._result.dependences)
                try:
                    outcomes[test] = self._search(self._search_for(self._contexts.get(test, [test])), [order])
                except Unsteady:
                    outcomes[test] = FLAKY
                for dependence in self._result.dependences[known:] if waiting else ():
                    shared = self._share(dependence, order, waiting)
                    outcomes |= dict.fromkeys(shared, "")
                    waiting = [each for each in waiting if each not in shared] + self._still_flipping(order, shared)
            outcomes |= dict.fromkeys(waiting, TOO_MANY)
        for test, why_unexplained in outcomes.items():
            self._settle(test, "choices", why_unexplained)

    def _failures_in(self, order: Order, tests: Sequence[Test]) -> dict[Test, Swept]:
        """One sweep of these tests, each with its pins and after the tests that it needs."""
        needed = {each for test in tests for each in self._contexts.get(test, [test])}
        swept = self._collected.sweep(order, [test for test in self._sweeps.tests if test in needed], pins=self._pins)
        return {test: each for test, each in swept.items() if each.outcome == "failed"}

    def _still_flipping(self, order: Order, tests: Sequence[Test]) -> list[Test]:
        """Those that have no cause yet, or that fail in this order though their causes are pinned."""
        failures = self._failures_in(order, [test for test in tests if test in self._contexts])
        return [test for test in tests if test in failures or test not in self._contexts]

    def _share(self, blamed: Dependence, order: Order, tests: Sequence[Test]) -> list[Test]:
        """Gives the cause to those of `tests` that flip, twice over, when its sites alone follow `order`."""
        base, shared = Order(start="fresh"), []
        moved = base.following(order, blamed.pins)
        if moved == base or not set(blamed.pins).issubset(self._collected.import_sites):
            return []
        in_moved, in_base, in_base_again, in_moved_again = (
            self._failures_in(each, tests) for each in (moved, base, base, moved)
        )
        for test in tests:
            is_steady = (test in in_moved) == (test in in_moved_again) and (test in in_base) == (test in in_base_again)
            if not is_steady or (test in in_moved) == (test in in_base):
                continue
            if blamed.finding.kind == "divergent" and not (in_moved | in_base)[test].only_order_differs:
                continue  # It shows a worse kind, for which it needs a finding of its own.
            failing, passing = (moved, base) if test in in_moved else (base, moved)
            failing, passing = failing.with_rules(self._pins[test]), passing.with_rules(self._pins[test])
            pins = {site: passing.rule(site) for site in blamed.pins}
            context = self._contexts.setdefault(test, (test,))
            self._result.add(replace(blamed, tests=context, failure="", failing=failing, passing=passing, pins=pins))
            self._pins[test] |= pins
            shared.append(test)
        return shared
