"""From a list of tests to a verdict on each: sweep them all in each order, then blame those that flipped."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from anyorder.harness.blame.trials import Unsteady

from .arguments import TestPlan
from .blaming import Blamer
from .caches import find_caches
from .collected import CannotCollect, Collected
from .history import other_test_orders
from .results import FLAKY, UNEXPLAINED, SuiteResult, TestVerdict
from .single_test import SingleTestSearch, fails, outcome_of
from .suite import Suite, Test
from .sweeps import Listener, Sweeps, native_orders, orders_to_sweep, other_hash_seeds

_BEHIND_CACHE = (
    "{} seems to be a cache that could hide an order-dependent bug, "
    "and the tests could not be run without it; delete it and run again"
)


class SuiteSearch:
    """Judges the tests of one suite. `result` holds what is known so far, so the search may be interrupted."""

    def __init__(self, suite: Suite, plans: Mapping[Test, TestPlan], listener: Listener) -> None:
        self._suite, self._plans, self._listener = suite, plans, listener
        self.result = SuiteResult()
        for test, plan in plans.items():
            verdict = TestVerdict(list(plan.packages), plan.is_marked, plan.node_id, "graphs" in suite.vary)
            self.result.verdicts[test] = verdict

    def run(self, started: Collected | None = None) -> SuiteResult:
        """`started` is a pytest that has already collected the tests."""
        groups: dict[tuple[str, ...], list[Test]] = {}
        for test, plan in self._plans.items():
            groups.setdefault(plan.packages, []).append(test)
        for packages in sorted(groups, key=lambda packages: packages != self._suite.packages):
            tests = groups[packages]
            try:
                if started and started.suite.packages == packages:
                    self._search_with_and_without_caches(started, tests)
                    continue
                if started:
                    started.finish_session()
                with Collected(replace(self._suite, packages=packages), (test.file for test in tests)) as collected:
                    self._search_with_and_without_caches(collected, tests)
            except CannotCollect as error:
                for test in tests:
                    self.result.verdicts[test].obstacle = str(error)
        return self.result

    def _search_with_and_without_caches(self, collected: Collected, tests: Sequence[Test]) -> None:
        """A result that is read back from disk is the same in every order, so the tests run again without it."""
        self._search(collected, tests)
        verdicts = self.result.verdicts
        passed = [test for test in tests if verdicts[test].passed]
        if not passed:
            return
        caches, readers = find_caches(collected), collected.files_read()
        collected.finish_session()
        for file in caches.suspected:
            for test in passed:
                if readers[file] in (test, None):
                    verdicts[test].obstacle = _BEHIND_CACHE.format(file)
        if caches.confirmed:
            self._search_again(replace(collected.suite, caches=caches.confirmed), passed)

    def _search_again(self, suite: Suite, tests: Sequence[Test]) -> None:
        self._listener.progress(f"running again without the cache {suite.caches[0]}")
        again = SuiteSearch(suite, {test: self._plans[test] for test in tests}, self._listener)
        try:
            with Collected(suite, (test.file for test in tests)) as collected:
                again._search(collected, tests)
        finally:
            self.result.versions = self.result.versions or again.result.versions
            for dependence in again.result.dependences:
                self.result.add(dependence)
            for test, later in again.result.verdicts.items():
                verdict = self.result.verdicts[test]
                verdict.add_counts(later)
                if later.failed and not later.passed:
                    verdict.obstacle = _BEHIND_CACHE.format(suite.caches[0])

    def _search(self, collected: Collected, tests: Sequence[Test]) -> None:
        """Runs the unmarked tests as a suite, and each marked one by itself."""
        varies_history = "history" in collected.suite.vary and len(tests) > 1
        marked = [test for test in tests if self._plans[test].is_marked]
        swept = [test for test in tests if varies_history or not self._plans[test].is_marked]
        if swept:
            self._sweep_and_blame(collected, swept, varies_history)
        for test in marked:
            self._search_alone(collected, test)
        if self.result.dependences:
            self.result.versions = {**collected.session.versions(["pytest"]), **self.result.versions}

    def _sweep_and_blame(self, collected: Collected, tests: Sequence[Test], varies_history: bool) -> None:
        count = min(self._plans[test].orders for test in tests)
        sweeps = Sweeps(collected, tests, self.result.verdicts, self._listener)
        sweeps.run_base(f"order 1 of {count}")
        blamer = Blamer(collected, sweeps, self.result, self._listener)
        if count > 1:
            if varies_history:
                self._reorder_tests(sweeps, count)
            orders = orders_to_sweep(collected, count - 1) if sweeps.met_a_choice else []
            for number, order in enumerate(orders, 2):
                if order.start == "fresh":
                    # A known cause would fail its tests again, and it would take another new process to see past it.
                    blamer.blame_choices()
                    sweeps.hold(blamer.pins)
                sweeps.run_order(order, f"order {number} of {count}")
            for order in native_orders(collected) if sweeps.met_a_choice else ():
                if failing := sweeps.always_failed:
                    sweeps.run_order(order, "CPython's own order", only=sweeps.in_files_of(failing))
            for order in other_hash_seeds(collected):
                sweeps.run_order(order, "another hash seed")
        blamer.blame_choices()
        if varies_history and count > 1:
            blamer.blame_history()
        sweeps.finish_verdicts()

    def _reorder_tests(self, sweeps: Sweeps, count: int) -> None:
        kept_files = {test.file for test in sweeps.tests if self._plans[test].declares_its_place}
        orders = other_test_orders(sweeps.tests, kept_files, count // 2, self._suite.seed)
        for number, tests in enumerate(orders, 1):
            sweeps.run_reordered(tests, f"reordering the tests ({number} of {len(orders)})")

    def _search_alone(self, collected: Collected, test: Test) -> None:
        self._listener.progress(f"trying {test.name}")
        verdict, count = self.result.verdicts[test], self._plans[test].orders
        search = SingleTestSearch(collected, [test], self.result.dependences)
        base, candidates = search.base, search.usual_orders(count)
        if count > 1:
            candidates += [*(native_orders(collected) if fails(base) else ()), *other_hash_seeds(collected)]
        try:
            for dependence in search.search(sorted(candidates, key=lambda order: order.start == "fresh")):
                self.result.add(dependence)
            why_unexplained = search.unexplained
        except Unsteady:
            why_unexplained = FLAKY
        for run in search.tried.values():
            verdict.count(outcome_of(run), run.sites)
        if not why_unexplained and verdict.passed and verdict.failed and not verdict.has_cause:
            why_unexplained = UNEXPLAINED
        if why_unexplained:
            verdict.unexplained["choices"] = why_unexplained
        verdict.has_other_orders = bool(base.sites or base.died or collected.import_sites)
        verdict.finish(collected.loaded, base.facts.children, base.facts.graphs.failure)
