"""From the tests that flipped in a sweep to their causes. A cause is blamed once, on its cheapest test."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from anyorder.harness.blame.trials import Unsteady
from anyorder.harness.engine.order import HASH_SEED, Order, Rule

from .collected import Collected
from .explained import ExplainedTests
from .history import HistorySearch, fewest_tests
from .results import FLAKY, TOO_MANY, UNEXPLAINED, SuiteResult, TestDependence, Varied
from .single_test import SingleTestSearch, fails
from .suite import Test
from .sweeps import Listener, Sweeps

_ORDERS_ALONE = 24  # By itself a test meets its sites at other counts, so the sweep's order may no longer fail.
_MAX_AFTER_ALL_OTHERS = 3  # Tests that are tried after all those before them. Each try may cost a whole sweep.
_ORDERS_AFTER_ALL_OTHERS = 2
_WORTH_SWEEPING = 16  # With this many tests left to blame, a new cause is tried on them all together.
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
        self._explained = ExplainedTests(collected, sweeps.tests, result, pins)
        self._shared_causes: set[tuple[str, str]] = set()  # By id and kind.
        self._tries_after_all_others = 0
        self._flaky: set[Test] = set()

    @property
    def pins(self) -> Mapping[Test, Mapping[str, Rule]]:
        """For each test, the rules under which it passes at the sites that have been blamed."""
        return self._explained.pins

    def _cheapest_first(self, tests: Iterable[Test]) -> list[Test]:
        # To a tenth of a second, so that the same test is chosen from one run to the next.
        return sorted(tests, key=lambda test: (round(self._sweeps.first[test].seconds, 1), test))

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
            self._listener.progress(f"looking for earlier tests that affect {test.name}")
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
        """May be called again after more sweeps, and then blames what those have shown."""
        waiting = self._cheapest_first(self._sweeps.take_tests_to_blame())
        self._collected.expect_only(waiting)
        total, unsettled = len(waiting), dict[Test, str]()
        while waiting:
            test, *waiting = waiting
            self._listener.progress(f"blaming test {total - len(waiting):,} of {total:,}: {test.name}")
            try:
                outcomes = {test: FLAKY if test in self._flaky else self._blame_in_forks(test)}
            except Unsteady:
                self._flaky.add(test)
                outcomes = {test: FLAKY}
            for blamed in self._unshared_causes(test) if len(waiting) >= _WORTH_SWEEPING else ():
                outcomes |= dict.fromkeys(self._share_in_forks(blamed, waiting), "")
                waiting = [each for each in waiting if each not in outcomes]
            for each, why_unexplained in outcomes.items():
                if self._fresh_orders(each) and why_unexplained != FLAKY:
                    unsettled[each] = why_unexplained
                else:
                    self._settle(each, "choices", why_unexplained)
        self._blame_in_new_processes(unsettled)

    def _telling_orders(self, test: Test) -> list[Order]:
        """Those that show a first cause, and those in which that may have hidden another."""
        return list(dict.fromkeys([*self._sweeps.flipped_in[test], *self._sweeps.failed_in.get(test, ())]))

    def _fresh_orders(self, test: Test) -> list[Order]:
        return [order for order in self._telling_orders(test) if order.start == "fresh"]

    def _as_forks(self, orders: Iterable[Order]) -> list[Order]:
        return list(dict.fromkeys(self._collected.as_fork(order) for order in orders if order.hash_seed == HASH_SEED))

    def _tests_by_order(self, orders: Mapping[Test, Sequence[Order]], tests: Iterable[Test]) -> dict[Order, list[Test]]:
        by_order: dict[Order, list[Test]] = {}
        for test in tests:
            for order in self._as_forks(orders.get(test, ())):
                by_order.setdefault(order, []).append(test)
        return by_order

    def _unshared_causes(self, test: Test) -> list[TestDependence]:
        own = {(each.finding.id, each.finding.kind): each for each in self._result.dependences if each.test == test}
        new = [dependence for name, dependence in own.items() if name not in self._shared_causes]
        self._shared_causes.update(own)
        return new

    def _share_in_forks(self, blamed: TestDependence, tests: Sequence[Test]) -> list[Test]:
        """Those of `tests` that have this cause and no other."""
        sweeps, shared = self._sweeps, set[Test]()
        # One in the same file may get the order through a fixture, without meeting the sites itself.
        near = [
            test
            for test in tests
            if test.file == blamed.test.file or not sweeps.first[test].sites.keys().isdisjoint(blamed.pins)
        ]
        for order, flipped in self._tests_by_order(sweeps.flipped_in, near).items():
            left = [test for test in flipped if test not in shared]
            if 4 * len(left) >= _WORTH_SWEEPING:
                newly_shared = self._explained.share(blamed, order, left)
                if not newly_shared and not shared:  # They have other causes.
                    break
                shared.update(newly_shared)
        for order, failed in self._tests_by_order(sweeps.failed_in, sorted(shared)).items():
            shared.difference_update(self._explained.still_failing(order, [test for test in failed if test in shared]))
        return sorted(shared)

    def _search_for(self, tests: Sequence[Test]) -> SingleTestSearch:
        return SingleTestSearch(self._collected, tests, self._result.dependences, self._explained.pins[tests[-1]])

    def _search(self, search: SingleTestSearch, orders: Sequence[Order]) -> str:
        """Returns why not all causes are known, if so."""
        test = search.tests[-1]
        for dependence in search.search(orders):
            self._explained.add(dependence)
        self._explained.pins[test] = search.pins
        return search.unexplained or ("" if test in self._explained else UNEXPLAINED)

    def _blame_in_forks(self, test: Test) -> str:
        """Tries the test alone and then, since it may build on their work, after earlier tests."""
        orders, alone = self._as_forks(self._telling_orders(test)), self._search_for([test])
        if any(map(alone.flips_in, orders)):
            return self._search(alone, orders)
        if test in self._explained and not fails(alone.base):  # Only the other tests of a sweep made it fail again.
            return ""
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
        explained, blames_left = self._explained, _MAX_IN_NEW_PROCESSES
        for order in dict.fromkeys(order for test in outcomes for order in self._fresh_orders(test)):
            tests = [test for test in outcomes if order in self._fresh_orders(test)]
            waiting = [test for test in tests if test not in explained]
            waiting += explained.still_failing(order, [test for test in tests if test in explained])
            while waiting and blames_left:
                test, *waiting = waiting
                blames_left -= 1
                self._listener.progress(f"blaming in new processes: {test.name}")
                known = len(self._result.dependences)
                try:
                    outcomes[test] = self._search(self._search_for(explained.context_of(test)), [order])
                except Unsteady:
                    outcomes[test] = FLAKY
                for blamed in self._result.dependences[known:]:
                    shared = explained.share(blamed, order, waiting)
                    outcomes |= dict.fromkeys(shared, "")
                    waiting = [each for each in waiting if each not in shared] + explained.still_failing(order, shared)
            outcomes |= dict.fromkeys(waiting, TOO_MANY)
        for test, why_unexplained in outcomes.items():
            self._settle(test, "choices", why_unexplained)
