"""One test, run by itself in a new fork for each order: does it depend on the order, and at which line?"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from anyorder.harness.blame.bisection import Cause, Trials, find_causes
from anyorder.harness.blame.wording import Explained, for_cause
from anyorder.harness.engine.order import Order
from anyorder.harness.engine.outcome import Run
from anyorder.harness.engine.search import orders, sampled_orders

from .suite import Collected, Test

# Which of two orders to rerun, in turn. It has no period, so a test that fails every second or third time is caught.
_RERUNS = (0, 0, 1, 0, 1, 1, 1, 0)
_ORDERS_PER_FRESH_ONE = 16  # A new process imports and collects again, which costs as much as many forks.
_MAX_UNBLAMED = 3  # A failed blame takes some twenty runs, and a fourth seldom goes better.
_SHRINKING_SECONDS = 2.0  # A search may fail at once, while shrinking takes hundreds of examples.
_EXAMPLE = re.compile(r"\s*You can reproduce this .*@reproduce_failure\('(.+)', b'(.*)'\).*")


def fails(run: Run) -> bool:
    return run.outcome.status != "returned"


def fresh_orders(collected: Collected, count: int) -> Iterator[Order]:
    """Orders that reach what importing and collecting decide, if they decide anything."""
    sample = sampled_orders(Order(start="fresh"), {}, collected.suite.seed)
    return itertools.islice(sample, count if collected.import_sites else 0)


def _example_in(run: Run) -> tuple[str, ...]:
    """Hypothesis's version and its code for the example that failed, if one did."""
    match = _EXAMPLE.search(run.outcome.message)
    return match.groups() if match else ()


class Inquiry:
    """`tests` ends in the test in question; any others run before it. With `example`, Hypothesis runs only that."""

    def __init__(self, collected: Collected, tests: Sequence[Test], example: tuple[str, ...] = ()) -> None:
        self.collected, self.tests, self.example = collected, tuple(tests), example
        self.blamed_example = example  # The one on which the latest cause was found.
        self.trials = Trials(self._run, fails, collected.session.known_sites)
        self.tried: dict[Order, Run] = {}
        self.unexplained = False  # Passed and failed, and no line accounts for it.
        self._slowest: float | None = None

    def _run(self, order: Order, timeout: float | None = None, **options: bool) -> Run:
        suite = self.collected.suite
        is_unknown = self._slowest is None or any(options.values())
        limit = suite.timeout if is_unknown else suite.limit_after(self._slowest or 0)
        run = self.collected.run(order, self.tests, timeout or limit, {"example": self.example}, **options)
        if not fails(run) and not any(options.values()):
            self._slowest = max(run.seconds, self._slowest or 0)
        return run

    @property
    def base(self) -> Run:
        return self.trials.run(Order())

    def usual_orders(self, count: int) -> list[Order]:
        """Up to `count` orders, the base order among them; fewer if the test meets few choices."""
        fresh = list(fresh_orders(self.collected, min(count - 1, 1 + count // _ORDERS_PER_FRESH_ONE)))
        forked = orders(self.base, self.collected.suite.seed, count - 1 - len(fresh))
        return [Order(), *map(self.collected.safe, forked), *fresh]

    def search(self, candidates: Iterable[Order]) -> Iterator[Explained]:
        """The causes behind the candidates that disagree with the base order. Raises `Unsteady` for a flaky test."""
        unblamed = 0
        for order in candidates:
            if order in self.tried:
                continue
            run = self.tried[order] = self.trials.run(order)
            if fails(run) == fails(self.base) or "absent" in (run.outcome.value, self.base.outcome.value):
                continue
            found = self._explain(order)
            yield from found
            unblamed += not found
            self.unexplained |= not found
            if unblamed >= _MAX_UNBLAMED:
                return

    def _explain(self, order: Order) -> list[Explained]:
        reference = Order(start=order.start)
        verdict = self.trials.verdict(order)
        self.trials.confirm(order, reference, times=1)
        if verdict == self.trials.verdict(reference):
            return []
        failing, passing = (order, reference) if verdict else (reference, order)
        return self._blame_one_example(order, failing, passing) or self._blame(order)

    def _blame_one_example(self, order: Order, failing: Order, passing: Order) -> list[Explained]:
        """Blame takes dozens of runs, so a property is shrunk once and then tried on that example alone."""
        first = self.trials.run(failing)
        if self.example or not _example_in(first):
            return []
        limit = self.collected.suite.limit_after(max(first.seconds, self._slowest or 0, _SHRINKING_SECONDS))
        for run in (self.collected.run(failing, self.tests, limit, {"shrinks": True}), first):
            one = Inquiry(self.collected, self.tests, _example_in(run))
            if one.example and one.trials.verdict(failing) and not one.trials.verdict(passing):
                self.blamed_example = one.example
                # Only Hypothesis's own search puts the example's values into the message.
                return [replace(each, failing=_without_code(run)) for each in one._blame(order)]
        return []

    def _blame(self, order: Order) -> list[Explained]:
        reference, verdict = Order(start=order.start), self.trials.verdict(order)
        self.blamed_example = self.example
        causes = find_causes(self.trials, reference, order, lambda run: fails(run) == verdict)
        causes = [cause for cause in causes if cause.key]
        if not causes:
            return []
        pair = causes[0].failing, causes[0].passing
        self.trials.confirm(*(pair[which] for which in _RERUNS), times=1)
        deviant, usual = map(self.trials.run, pair)
        return [_explained(cause, deviant, usual) for cause in causes]


def _without_code(run: Run) -> Run:
    return replace(run, outcome=replace(run.outcome, message=_EXAMPLE.sub("", run.outcome.message)))


def _briefly(run: Run) -> Run:
    return replace(run, outcome=replace(run.outcome, message=run.outcome.message.strip().partition("\n")[0]))


def _explained(cause: Cause, deviant: Run, usual: Run) -> Explained:
    """As `check` words it, but a test has no result to compare."""
    explained = for_cause(cause, _briefly(deviant), _briefly(usual))
    finding = replace(explained.finding, difference="")
    return replace(explained, finding=finding, failing=_without_code(deviant if fails(deviant) else usual))
