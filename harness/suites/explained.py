"""The tests that have a cause, and sweeps that tie many more to one at once, far quicker than a fork for each."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from anyorder.harness.engine.order import Order, Rule

from .collected import Collected
from .results import SuiteResult, TestDependence
from .suite import Test
from .sweep_log import Swept


class ExplainedTests:
    """Adds dependences to `result`, and keeps each test's pins. `tests` are all there are, in pytest's order."""

    def __init__(
        self, collected: Collected, tests: Sequence[Test], result: SuiteResult, pins: Mapping[Test, Mapping[str, Rule]]
    ) -> None:
        self._collected, self._tests, self._result = collected, tests, result
        self.pins = {test: dict(pins.get(test, {})) for test in tests}
        self._contexts: dict[Test, tuple[Test, ...]] = {}

    def __contains__(self, test: Test) -> bool:
        return test in self._contexts

    def context_of(self, test: Test) -> tuple[Test, ...]:
        """The earlier tests that it needs to show its cause, and then the test itself."""
        return self._contexts.get(test, (test,))

    def add(self, dependence: TestDependence) -> None:
        self._result.add(dependence)
        self._contexts[dependence.test] = dependence.tests
        self.pins[dependence.test] |= dependence.pins

    def _sweep(
        self, order: Order, tests: Iterable[Test], unpinned: Iterable[str] = (), detail: bool = False
    ) -> dict[Test, Swept]:
        needed, free = {each for test in tests for each in self.context_of(test)}, set(unpinned)
        pins = {test: {site: rule for site, rule in self.pins[test].items() if site not in free} for test in needed}
        return self._collected.sweep(order, [test for test in self._tests if test in needed], pins=pins, detail=detail)

    def still_failing(self, order: Order, tests: Sequence[Test]) -> list[Test]:
        """Those that fail in this order though their causes are pinned."""
        swept = self._sweep(order, tests)
        return [test for test in tests if swept[test].outcome == "failed"]

    def share(self, blamed: TestDependence, order: Order, tests: Sequence[Test]) -> list[Test]:
        """Gives the cause to those of `tests` that show it just as its own test does, and returns them.

        Such a test flips when the cause's sites alone follow `order`, and also when only the blamed lines see that. It
        walks their sets at no further line, where a second cause could hide.
        """
        base = Order(start=order.start)
        moved = base.following(order, blamed.pins)
        tests = [test for test in tests if self.pins[test].keys().isdisjoint(blamed.pins)]
        tests = [test for test in tests if self.context_of(test) == (test,)]
        if moved == base or not blamed.leaks_at or not tests:
            return []
        seen = self._sweep(replace(moved, seen_by=blamed.leaks_at), [*tests, blamed.test], blamed.pins, detail=True)
        usual_walkers = set(seen[blamed.test].walkers)
        alike = {test for test in tests if usual_walkers.issuperset(seen[test].walkers) and not seen[test].died}
        tests = [test for test in seen if test in alike]
        # Backwards, so that a test which needs an earlier one is not taken to stand alone.
        in_base, in_moved = (self._collected.sweep(each, tests[::-1], pins=self.pins) for each in (base, moved))
        shared = []
        for test in tests:
            outcomes = in_base[test].outcome, in_moved[test].outcome
            if set(outcomes) != {"passed", "failed"} or seen[test].outcome != in_moved[test].outcome:
                continue
            failing, passing, failure = (moved, base, in_moved) if outcomes[1] == "failed" else (base, moved, in_base)
            if blamed.finding.kind == "divergent" and not failure[test].only_order_differs:
                continue  # It shows a worse kind, for which it needs a finding of its own.
            dependence = replace(
                blamed,
                tests=(test,),
                failure="",
                failing=failing.with_rules(self.pins[test]),
                passing=passing.with_rules(self.pins[test]),
                pins={site: passing.rule(site) for site in blamed.pins},
                met={*in_base[test].sites, *in_moved[test].sites},
                example=(),
            )
            self.add(dependence)
            shared.append(test)
        return shared
