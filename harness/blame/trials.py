"""Running orders again. Nothing is blamed on an order until reruns show that it gives one outcome."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable, Mapping

from anyorder.harness.engine.facts import SiteUse
from anyorder.harness.engine.order import Order
from anyorder.harness.engine.outcome import Run

Judge = Callable[[Run], Hashable]
"""Gives equal verdicts for runs whose outcomes count as the same."""

CONFIRMATIONS = 3  # Reruns of each order. An outcome that is a coin's toss passes for a cause once in 64 times.


class Unsteady(Exception):
    """One order gave two outcomes, so no line can be blamed."""

    def __init__(self, first: Run, second: Run) -> None:
        super().__init__("two runs in the same order gave different outcomes")
        self.runs = first, second


class Trials:
    """Runs of one target, remembered by order, with a verdict on each. `run_again` always makes a new run."""

    def __init__(
        self, run: Callable[..., Run], judge: Judge, known_sites: Mapping[str, SiteUse], quick_seconds: float = 1.0
    ) -> None:
        self.quick_seconds = quick_seconds  # Blame confirms a longer run once, and gives it fewer tries at each step.
        self.run_again, self.judge, self.known_sites = run, judge, known_sites
        self.runs: dict[Order, Run] = {}

    def remember(self, run: Run) -> None:
        self.runs.setdefault(run.order, run)

    def run(self, order: Order) -> Run:
        if order not in self.runs:
            self.runs[order] = self.run_again(order)
        return self.runs[order]

    def verdict(self, order: Order) -> Hashable:
        return self.judge(self.run(order))

    def first_unlike(self, run: Run, orders: Iterable[Order]) -> Run | None:
        """Runs these orders anew, until one gets another verdict than `run`."""
        return next((again for again in map(self.run_again, orders) if self.judge(again) != self.judge(run)), None)

    def confirm(self, *orders: Order, times: int = CONFIRMATIONS) -> None:
        """Raises `Unsteady` unless each order keeps its verdict in this many reruns."""
        for _, order in itertools.product(range(times), orders):
            if again := self.first_unlike(self.run(order), [order]):
                raise Unsteady(self.run(order), again)
