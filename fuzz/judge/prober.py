"""Runs variants of cases on a target, and judges each run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from random import Random

from anyorder.fuzz.judge.oracle import STEP_BUDGET, Oracle
from anyorder.fuzz.targets import Case, Failure, FuzzTarget, Result, Sample, Subject, Variant
from anyorder.harness.order import Order, Rule
from anyorder.harness.search import orders
from anyorder.harness.session import Run

Job = tuple[Case, Variant]

BASE = Variant(Order())
_REMEMBERED_ORACLES = 32
# What these cost in ordinary runs. Budgets count runs, not seconds, so that timing decides nothing.
_HUNG_RUN_COST, _FRESH_RUN_COST, _AUDIT_COST = 500, 50, 15


@dataclass(frozen=True)
class Observation:
    case: Case
    variant: Variant
    run: Run
    result: Result
    failure: Failure | None

    @property
    def is_correct(self) -> bool:
        return self.failure is None and not self.result.skipped

    @property
    def hung(self) -> bool:
        return self.run.outcome.status == "hung"

    @property
    def is_active(self) -> bool:
        """Whether a pass did anything, or might in another order."""
        return bool(self.result.applications or self.failure or self.run.sites)


class Prober:
    def __init__(self, target: FuzzTarget, show_life: Callable[..., None] = lambda *_: None) -> None:
        self.target = target
        self.show_life = show_life
        self.cost = 0
        self.audits = False
        """Whether every correct output is also compiled, as it must be to see again a failure that an audit found."""
        self._oracles: list[tuple[Subject, Oracle | None]] = []

    def oracle(self, subject: Subject, budget: int = STEP_BUDGET) -> Oracle | None:
        """None where the target reaches every verdict itself. Raises `Unusable`."""
        for known, oracle in reversed(self._oracles):
            if known == subject:
                return oracle
        reference = self.target.reference(subject)
        oracle = reference and Oracle(reference, summaries=self.target.trusts_summaries, budget=budget)
        self._oracles = [*self._oracles[-_REMEMBERED_ORACLES:], (subject, oracle)]
        return oracle

    def observe(self, case: Case, variant: Variant, *, trace: bool = False) -> Observation:
        """One run, in a process of its own."""
        self.show_life()
        request = self.target.request(case, variant.presentation, trace=trace)
        return self.judge(case, variant, self.target.session.run(variant.order, request))

    def observe_all(self, jobs: Sequence[Job], *, cover: bool = False) -> list[Observation]:
        if any(variant.order.start != "warm" for _, variant in jobs):
            return [self.observe(*job) for job in jobs]
        if not jobs:
            return []
        self.show_life()
        requests = [(v.order, self.target.request(case, v.presentation, cover=cover)) for case, v in jobs]
        runs = self.target.session.run_batch(requests)
        return [self.judge(case, variant, run) for (case, variant), run in zip(jobs, runs, strict=True)]

    def judge(self, case: Case, variant: Variant, run: Run) -> Observation:
        self.cost += 1 + _HUNG_RUN_COST * (run.outcome.status == "hung")
        self.cost += _FRESH_RUN_COST * (variant.order.start == "fresh")
        result = self.target.read(case, run)
        failure = result.failure
        if failure is None and result.program is not None and (oracle := self.oracle(case.subject)):
            failure = oracle.judge(result.program)
        seen = Observation(case, variant, run, result, failure)
        if self.audits and seen.is_correct:
            self.cost += _AUDIT_COST
            return replace(seen, failure=self.target.audit([Sample(case, variant, result)], Random(0)).failures.get(0))
        return seen

    def explore(self, starts: Sequence[Observation], rng: Random, effort: int = 1) -> list[Observation]:
        """Further runs of some cases: in other presentations and, where a run met a real choice, in other orders."""
        presented = [
            (start.case, Variant(Order(), presentation))
            for start in starts
            if not start.hung
            for presentation in _presentations(self.target.presentations * effort - 1, rng)
        ]
        count = self.target.orders * effort
        seen = self.observe_all(presented + _reordered(starts, count, rng))
        return seen + self.observe_all(_reordered(seen[: len(presented)], count // 2, rng))

    def reimported(self, start: Observation, rng: Random) -> list[Observation]:
        """A run in a new process, if the target took an order as it was loaded, which no fork can change."""
        if not any(run.sites for run in self.target.session.first_runs.values()):
            return []
        order = Order(default=Rule("shuffle", rng.randrange(1, 1 << 31)), start="fresh")
        return [self.observe(start.case, Variant(order))]


def _presentations(count: int, rng: Random) -> list[int]:
    # Reversal swaps every pair, which no shuffle is sure to do, but it always swaps them the same way.
    reverse = count > 0 and (count > 1 or rng.random() < 0.5)
    return [1] * reverse + [rng.randrange(2, 10_000) for _ in range(count - reverse)]


def _reordered(starts: Sequence[Observation], count: int, rng: Random) -> list[Job]:
    return [
        (start.case, Variant(order, start.variant.presentation))
        for start in starts
        if start.run.sites or start.run.died
        for order in orders(start.run, rng.getrandbits(32), 1 if start.hung else count)
    ]
