"""`--vary history`: tests in other orders, and for one that then fails, the earlier tests and the state to blame."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Collection, Iterator, Sequence

from anyorder.harness.blame.evidence import MAX_PLACES
from anyorder.harness.blame.minimise import fewest_variables, smallest_subset
from anyorder.harness.blame.trials import Unsteady
from anyorder.harness.compare.difference import describe
from anyorder.harness.engine.facts import HistoryFacts
from anyorder.harness.engine.order import Order
from anyorder.harness.engine.outcome import Run
from anyorder.harness.findings import Finding, Place, finding_id
from anyorder.harness.reports.diagnostic import first_few

from .collected import Collected
from .results import History, TestDependence
from .single_test import fails
from .suite import Test
from .wording import failure_of, first_line_only

_RERUNS = (True, False, False, True, True, False)  # Whether the earlier tests run too. It has no period of two.


def other_test_orders(tests: Sequence[Test], kept_files: Collection[str], count: int, seed: int) -> list[list[Test]]:
    """Up to `count` new orders. The tests of `kept_files` stay in theirs.

    Each order is followed by its reverse, so every pair of tests is met both ways round. A file's or a class's tests
    stay together, as pytest keeps them, or their shared fixtures would be set up again and again.
    """
    rng = random.Random(seed)

    def arranged(group: Sequence[Test], arrange: Callable[[list[list[Test]]], object], depth: int = 0) -> list[Test]:
        if len(group) < 2 or (depth and group[0].file in kept_files):
            return list(group)
        parts: dict[object, list[Test]] = {}
        for test in group:
            parts.setdefault(_holders(test)[depth], []).append(test)
        arrange(listed := list(parts.values()))
        return [test for part in listed for test in arranged(part, arrange, depth + 1)]

    found = {tuple(tests): None}
    order = list(tests)
    for _ in range(8 * count):  # A few tests have fewer orders than are asked for.
        found.update(dict.fromkeys([tuple(order), tuple(arranged(order, list.reverse))]))
        if len(found) > count:
            break
        order = arranged(tests, rng.shuffle)
    return list(map(list, itertools.islice(found, 1, count + 1)))


def _holders(test: Test) -> list[object]:
    """Its file and its classes, and last the test itself."""
    return [test.file, *test.name.partition("[")[0].split("::")[:-1], test]


def fewest_tests(tests: Sequence[Test], suffice: Callable[[Sequence[Test]], bool]) -> list[Test]:
    """`tests` as a whole must suffice. Halving first costs about two runs of them all, where bisection costs many."""
    while len(tests) > 1:
        halves = tests[len(tests) // 2 :], tests[: len(tests) // 2]
        half = next(filter(suffice, halves), None)
        if half is None:
            break
        tests = half
    position = {test: number for number, test in enumerate(tests)}
    needed = smallest_subset(tests, lambda part: suffice(sorted(part, key=position.__getitem__)))
    return sorted(needed, key=position.__getitem__)


class HistorySearch:
    """Why one test ends otherwise after some other tests than alone. `known` holds what other tests have shown."""

    def __init__(self, collected: Collected, test: Test, known: Sequence[TestDependence] = ()) -> None:
        self._collected, self._test = collected, test
        self._known = [each for each in known if each.history]
        self._runs: dict[tuple[Test, ...], Run] = {}

    def _timeout(self, earlier: Sequence[Test]) -> float:
        return self._collected.suite.timeout * (len(earlier) + 1)

    def _run_again(self, earlier: Sequence[Test]) -> Run:
        return self._collected.run(Order(), [*earlier, self._test], self._timeout(earlier), {})

    def run_after(self, earlier: Sequence[Test]) -> Run:
        if tuple(earlier) not in self._runs:
            self._runs[tuple(earlier)] = self._run_again(earlier)
        return self._runs[tuple(earlier)]

    @property
    def alone(self) -> Run:
        return self.run_after(())

    def flips_after(self, earlier: Sequence[Test]) -> bool:
        return fails(self.run_after(earlier)) != fails(self.alone)

    def explain(self, earlier: Sequence[Test]) -> list[TestDependence]:
        """Nothing if the test ends after `earlier` as it does alone. Raises `Unsteady` for a flaky test."""
        among = set(earlier)
        suspects = [each.tests[:-1] for each in self._known if among.issuperset(each.tests[:-1])]
        in_its_file = [test for test in earlier if test.file == self._test.file]
        enough = next(filter(self.flips_after, [*dict.fromkeys(suspects), in_its_file, earlier]), None)
        if enough is None:
            return []
        needed = fewest_tests(enough, self.flips_after)
        for with_earlier in _RERUNS:
            before = needed if with_earlier else []
            if fails(again := self._run_again(before)) != fails(self.run_after(before)):
                raise Unsteady(self.run_after(before), again)
        variables = self._variables(needed)
        if not variables:
            return [self._dependence(needed, None, (), [])]
        places = self._history_after(needed, variables, watches=True)[1].places
        return [self._dependence(needed, name, places.get(name, ()), variables) for name in variables]

    def _history_after(
        self, earlier: Sequence[Test], restored: Sequence[str], watches: bool = False
    ) -> tuple[Run, HistoryFacts]:
        run = self._collected.run_restoring([*earlier, self._test], restored, 2 * self._timeout(earlier), watches)
        return run, HistoryFacts.from_data(run.facts.adapter.get("history", {}))

    def _variables(self, earlier: Sequence[Test]) -> list[str]:
        """The fewest that must be put back after `earlier` for the test to end as it does alone."""

        def ending(run: Run) -> object:
            return run.outcome.status, run.outcome.error, run.raised

        def mends(variables: Sequence[str]) -> bool:
            return ending(self._history_after(earlier, variables)[0]) == ending(self.alone)

        run, seen = self._history_after(earlier, ())
        if fails(run) == fails(self.alone):
            return []
        known_ids = {each.finding.id for each in self._known}
        already_blamed = [name for name in seen.changed if finding_id("history", name) in known_ids]
        return fewest_variables(seen.changed, already_blamed or seen.counters, mends)

    def _dependence(
        self, earlier: Sequence[Test], variable: str | None, places: Sequence[Place], variables: Sequence[str]
    ) -> TestDependence:
        suite, after = self._collected.suite, self.run_after(earlier)
        failing = after if fails(after) else self.alone
        name, others = self._test.shown(suite.root), [test.shown(suite.root) for test in earlier]
        relation = "after" if fails(after) else "without"
        through = f", which changes {variable}" if len(others) == 1 else f", which change {variable}"
        summary = f"{name} fails {relation} {first_few(others)}{through if variable else ''}"
        together, alone = ", ".join([*others, name]), f"{name} alone"
        finding = Finding(
            id=finding_id("history", variable or "\0".join(others)),
            kind=failing.outcome.kind,
            order="varies",
            summary=f"{summary}: {describe(first_line_only(failing).outcome)}",
            blame=(*places[: MAX_PLACES - 1], *failing.raised),
            failing_order=together if fails(after) else alone,
            passing_order=alone if fails(after) else together,
            error=failing.outcome.error,
            sources=("history",),
            hints=tuple(_hints(variable, variables, is_polluted=fails(after))),
        )
        tests, failure = (*earlier, self._test), failure_of(failing.outcome, suite.root)
        history: History = "fails after" if fails(after) else "fails without"
        return TestDependence(suite, tests, finding, failure, Order(), Order(), history=history)


def _hints(variable: str | None, variables: Sequence[str], is_polluted: bool) -> Iterator[str]:
    if variable is None:
        yield (
            "no Python variable was found to link the tests; "
            "look for shared state in files, the working folder, the standard library or native code"
        )
    elif len(variables) > 1:
        yield (
            "these variables are also part of the cause: "
            f"{first_few(other for other in variables if other != variable)}"
        )
    if is_polluted:
        yield "undo the change when the earlier test ends, as monkeypatch does, or keep it out of the result"
    else:
        yield "give the test what it needs through a fixture of its own"
