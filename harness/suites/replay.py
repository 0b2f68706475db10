"""Replaying what the plugin saved: that one test, in the recorded orders and then, if need be, in others."""

from __future__ import annotations

import itertools
from pathlib import Path

from anyorder.harness.blame.bisection import Unsteady
from anyorder.harness.compare.difference import describe
from anyorder.harness.engine.order import Order
from anyorder.harness.engine.outcome import Outcome
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Report
from anyorder.harness.replaying import Met, Replay
from anyorder.harness.stored.reproducer import Reproducer

from .inquiry import Inquiry, fails
from .stored import failure_of, suite_of
from .suite import CannotCollect, Collected

_ORDERS = 64  # Twice what a marked test gets, since "fixed" is a stronger claim than "nothing found".
_MAX_CAUSES = 5  # Each costs a blame of its own.


class _TestReplay(Replay):
    """One test, by itself in a new fork for each order."""

    def __init__(self, reproducer: Reproducer, inquiry: Inquiry) -> None:
        super().__init__(reproducer)
        self._inquiry, self._collected = inquiry, inquiry.collected

    def run_recorded(self) -> Met:
        example = tuple(self.reproducer.target.get("example", ()))
        if example:
            yield from self._met(Inquiry(self._collected, self._inquiry.tests, example), self.orders)
        yield from self._met(self._inquiry, self.orders)

    def search(self) -> Met:
        carried = self.carried_orders(self._collected.session.known_sites)
        return self._met(self._inquiry, [*carried, *self._inquiry.usual_orders(_ORDERS)])

    def _met(self, inquiry: Inquiry, orders: list[Order]) -> Met:
        recorded, root = self.reproducer.expected.get("failure"), self._collected.suite.root
        for each in itertools.islice(inquiry.search(orders), _MAX_CAUSES):
            yield each.finding, failure_of(each.failing.outcome, root) == recorded

    def effort(self) -> Report:
        return Report(variants=max(len(self._inquiry.tried), 2), sites=len(self._collected.session.known_sites))

    def steady_failure(self) -> Outcome | None:
        return self._inquiry.base.outcome if all(map(fails, self._inquiry.tried.values())) else None

    def why_untested(self) -> str | None:
        inquiry, collected = self._inquiry, self._collected
        if inquiry.base.outcome.value == "skipped":
            return f"{inquiry.tests[-1]} was skipped"
        if failure := self.steady_failure():
            return f"the test fails in every order tried, in another way: {describe(failure)}"
        if missing := sorted(set(collected.suite.packages) - collected.loaded):
            return f"the test never loaded the package {', '.join(missing)}"
        if inquiry.unexplained:
            return "the test passes in some orders and fails in others, but no line accounts for it"
        return None


def replay(reproducer: Reproducer, path: Path, python: str | None) -> Report:
    try:
        suite, tests = suite_of(reproducer.target, path, python)
    except (ValueError, OverflowError) as error:
        raise UsageError(f"{path}: target.{error}") from None
    try:
        with Collected(suite, [tests[-1].file]) as collected:
            inquiry = Inquiry(collected, tests)
            if inquiry.base.outcome.value == "absent":
                return Report(inconclusive=f"there is no test {tests[-1]}")
            return _TestReplay(reproducer, inquiry).verdict(path)
    except CannotCollect as error:
        return Report(inconclusive=str(error))
    except Unsteady:
        return Report(inconclusive="the test passes and fails in one and the same order")
