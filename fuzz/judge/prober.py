"""Runs variants of cases on a target, and judges each run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from random import Random

from anyorder.fuzz.judge.listing import unlisted
from anyorder.fuzz.judge.oracle import STEP_BUDGET, Oracle
from anyorder.fuzz.targets import IR, Case, Failure, FuzzTarget, Result, Sample, Subject, Variant
from anyorder.harness.order import Order, Rule
from anyorder.harness.outcome import Run
from anyorder.harness.search import orders

Job = tuple[Case, Variant]

BASE = Variant(Order())
_REMEMBERED_ORACLES = 80
# On top of the session's timeout, so that neither a long batch nor a large program passes for a hang.
_SECONDS_PER_RUN, _SECONDS_PER_CHARACTER = 0.05, 0.0005
# What these cost in ordinary runs. Budgets count runs, not seconds, so that timing decides nothing.
_HUNG_RUN_COST, _FRESH_RUN_COST, _AUDIT_COST = 40, 50, 15


@dataclass(frozen=True)
class Observation:
    case: Case
    variant: Variant
    run: Run
    result: Result
    failure: Failure | None
    is_traced: bool = False

    @property
    def is_correct(self) -> bool:
        return self.failure is None and not self.result.skipped

    @property
    def hung(self) -> bool:
        return self.failure is not None and self.failure.kind == "hang"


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
        oracle = Oracle(reference, summaries=self.target.trusts_summaries, budget=budget) if reference else None
        self._oracles = [*self._oracles[-_REMEMBERED_ORACLES:], (subject, oracle)]
        return oracle

    def observe(self, case: Case, variant: Variant, *, trace: bool = False) -> Observation:
        """One run, in a process of its own."""
        return self.observe_all([(case, variant)], trace=trace)[0]

    def observe_all(
        self, jobs: Sequence[Job], *, trace: bool = False, covered: Sequence[Case] = ()
    ) -> list[Observation]:
        """Runs that share one process, unless one needs another start. Those `covered` report their branches."""
        if len({variant.order for _, variant in jobs}) > 1 and any(each.order.start != "warm" for _, each in jobs):
            return [self.observe(*job, trace=trace) for job in jobs]
        self.show_life()
        target = self.target
        requests = [
            (v.order, target.request(case, v.presentation, trace=trace, cover=case in covered)) for case, v in jobs
        ]
        longest = max((len(case.subject.text) for case, _ in jobs), default=0)
        allowance = _SECONDS_PER_RUN * len(jobs) + _SECONDS_PER_CHARACTER * longest
        runs = target.session.run_batch(requests, target.session.timeout + allowance)
        return [replace(self.judge(*job, run), is_traced=trace) for job, run in zip(jobs, runs, strict=True)]

    def judge(self, case: Case, variant: Variant, run: Run) -> Observation:
        result = self.target.read(case, run)
        failure = result.failure
        if failure is None and result.program is not None and not _is_untouched(case.subject, result):
            oracle = self.oracle(case.subject)
            failure = oracle.judge(result.program) if oracle else None
        seen = Observation(case, variant, run, result, failure)
        self.cost += 1 + _HUNG_RUN_COST * seen.hung + _FRESH_RUN_COST * (variant.order.start == "fresh")
        if self.audits and seen.is_correct:
            self.cost += _AUDIT_COST
            return replace(seen, failure=self.target.audit([self.sample(seen)], Random(0)).failures.get(0))
        return seen

    def sample(self, seen: Observation) -> Sample:
        return Sample(seen.case, seen.variant, seen.result, self.oracle(seen.case.subject))

    def presentations(self, starts: Sequence[Observation], effort: float = 1) -> list[Job]:
        count = round(self.target.presentations * effort) - 1
        return [
            (start.case, Variant(Order(), presentation))
            for start in starts
            if not start.hung
            for presentation in _presentations(count, dice(start.case, f"presentations {effort}"))
        ]

    def orders(self, starts: Sequence[Observation], effort: float = 1) -> list[Job]:
        """Other orders for the runs that met a real choice: all there are, if they are few."""
        count = round(self.target.orders * effort)
        return [
            (start.case, Variant(order, start.variant.presentation))
            for start in starts
            if start.run.sites or start.run.died
            for order in orders(
                start.run, dice(start.case, f"orders {effort}").getrandbits(32), 1 if start.hung else count
            )
        ]

    def reimported(self, cases: Sequence[Case], rng: Random) -> list[Observation]:
        """Runs in one new process, if the target took an order as it was loaded, which no fork can change."""
        if not any(run.sites for run in self.target.session.first_runs.values()):
            return []
        order = Order(default=Rule("shuffle", rng.randrange(1, 1 << 31)), start="fresh")
        return self.observe_all([(case, Variant(order)) for case in cases])


def _is_untouched(subject: Subject, result: Result) -> bool:
    """Most runs change nothing, and a program on which all are such need never be interpreted."""
    if result.applications or subject.format != IR:
        return False
    return result.program == subject.text or unlisted(result.program or "") == unlisted(subject.text)


def dice(case: Case, purpose: str) -> Random:
    """Chance that follows from the case alone, and so not from which others it is run with."""
    return Random(f"{purpose} {case.subject.inputs.get('seed')} {case.steps}")


def _presentations(count: int, rng: Random) -> list[int]:
    # Reversal swaps every pair, which no shuffle is sure to do, but it always swaps them the same way.
    reverse = count > 0 and (count > 1 or rng.random() < 0.5)
    return [1] * reverse + [rng.randrange(2, 10_000) for _ in range(count - reverse)]
