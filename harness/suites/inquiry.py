"""One test, run by itself in a new fork for each order: does it depend on the order, and at which line?"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ..blame import Cause, Trials, Unsteady, find_causes
from ..order import Order
from ..outcome import Run
from ..search import orders, sampled_orders
from ..wording import Explained, for_cause
from .suite import Collected, Test

# Which of two orders to rerun, in turn. It has no period, so a test that fails every second or third time is caught.
_RERUNS = (0, 0, 1, 0, 1, 1, 1, 0)
_ORDERS_PER_FRESH_ONE = 16
_MAX_UNBLAMED = 3


def fails(run: Run) -> bool:
    return run.outcome.status != "returned"


def fresh_orders(collected: Collected, count: int) -> Iterator[Order]:
    """Orders that reach what importing and collecting decide, if they decide anything."""
    sample = sampled_orders(Order(start="fresh"), {}, collected.suite.seed)
    return itertools.islice(sample, count if collected.import_sites else 0)


class Inquiry:
    """`tests` ends in the test in question; any others run before it."""

    def __init__(self, collected: Collected, tests: Sequence[Test]) -> None:
        self.collected, self.tests = collected, tuple(tests)
        self.trials = Trials(self._run, fails, collected.session.known_sites)
        self.tried: dict[Order, Run] = {}
        self.unexplained = False  # Passed and failed, and no line accounts for it.
        self._slowest: float | None = None

    def _run(self, order: Order, **options: bool) -> Run:
        suite = self.collected.suite
        is_unknown = self._slowest is None or any(options.values())
        limit = suite.timeout if is_unknown else suite.limit_after(self._slowest or 0)
        run = self.collected.run(order, self.tests, limit, **options)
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
        causes = find_causes(self.trials, reference, order, lambda run: fails(run) == verdict)
        causes = [cause for cause in causes if cause.key]
        if not causes:
            return []
        pair = causes[0].failing, causes[0].passing
        self.trials.confirm(*(pair[which] for which in _RERUNS), times=1)
        # With `detail`, Hypothesis shrinks its example, as it did when the elements of the two orders were noted.
        deviant, usual = (
            self._run(each, detail=True) if self.trials.verdict(each) else self.trials.run(each) for each in pair
        )
        if fails(deviant) == fails(usual):
            raise Unsteady(deviant, usual)
        return [_explained(cause, deviant, usual) for cause in causes]


def _briefly(run: Run) -> Run:
    return replace(run, outcome=replace(run.outcome, message=run.outcome.message.strip().partition("\n")[0]))


def _explained(cause: Cause, deviant: Run, usual: Run) -> Explained:
    """As `check` words it. But a test has no result to compare, and the package's flag has another name here."""
    explained = for_cause(cause, _briefly(deviant), _briefly(usual))
    hints = tuple(hint.replace("--package ", "--anyorder=") for hint in explained.finding.hints)
    finding = replace(explained.finding, difference="", hints=hints)
    return replace(explained, finding=finding, failing=deviant if fails(deviant) else usual)
