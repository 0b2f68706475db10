"""Runs variants of cases on a target, and judges each run."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import NamedTuple

from anyorder.fuzz.backend import Backend
from anyorder.fuzz.listings import Listings
from anyorder.fuzz.model import BASE, AuditSample, Case, CaseVariant, Failure, RunResult
from anyorder.harness.blame.swaps import Arrangement
from anyorder.harness.engine.order import Order, Rule
from anyorder.harness.engine.outcome import Run
from anyorder.harness.engine.search import orders
from anyorder.harness.guest.tracing.reach import Aim

Job = tuple[Case, CaseVariant]

# On top of the session's timeout, so that neither a long batch nor a large program passes for a hang.
_SECONDS_PER_RUN, _SECONDS_PER_CHARACTER = 0.05, 0.0005
_LIMITS_IF_LARGE = 3
"""A correct pass may be quadratic in the size of a large program, and stopping it loses its verdict."""
# What these cost in ordinary runs. Budgets count runs, not seconds, so that timing decides nothing.
_HUNG_RUN_COST, _FRESH_RUN_COST, _AUDIT_COST = 40, 50, 15
_SHUFFLES_PER_EFFORT = 1.5
"""On top of the target's own, when a failure is known and only has to be found again."""
_REMEMBERED_PROGRAMS = 64
"""More than the programs of one batch."""


@dataclass(frozen=True)
class Observation:
    """One run of one variant, with the verdict on it."""

    case: Case
    variant: CaseVariant
    run: Run
    result: RunResult
    failure: Failure | None
    is_traced: bool = False

    @property
    def is_correct(self) -> bool:
        return self.failure is None and not self.result.skipped

    @property
    def is_correct_change(self) -> bool:
        """Whether a pass changed the program, and the oracle had no objection."""
        return self.is_correct and bool(self.result.applications)

    @property
    def reached(self) -> list[tuple[str, int, int]]:
        """Of the `lines` that it was traced for."""
        return list(self.run.facts.reached)

    @property
    def hung(self) -> bool:
        """Also if no pass is blamed for that, as on a large program."""
        return self.run.outcome.status == "hung" or (self.failure is not None and self.failure.kind == "hang")


class Untransformed(NamedTuple):
    """What a run without the tested passes shows of a program."""

    listings: Listings
    why_unusable: str


class Executor:
    """Everything that a campaign learns of a target's behaviour comes through here."""

    def __init__(self, target: Backend, show_life: Callable[..., None] = lambda *_: None) -> None:
        self.target = target
        self.show_life = show_life
        """Takes the number of a program that is begun, and the seconds that the next runs may take."""
        self.cost = 0
        self.audits = False
        """Whether every correct output is also compiled, as it must be to see again a failure that an audit found."""
        self._untransformed: dict[str, Untransformed] = {}

    def observe(self, case: Case, variant: CaseVariant, *, trace: bool = False) -> Observation:
        return self.observe_all([(case, variant)], trace=trace)[0]

    def observe_alone(self, case: Case, variant: CaseVariant) -> Observation:
        """A traced run in a process of its own, even if the session shares one among its batches."""
        self.show_life(None, limit := self._limit(case))
        argument = self.target.adapter_argument(case, variant.presentation, trace=True)
        run = self.target.session.run(variant.order, argument, timeout=limit)
        return replace(self.judge(case, variant, run), is_traced=True)

    def _limit(self, case: Case) -> float:
        limit = self.target.session.timeout + _SECONDS_PER_CHARACTER * len(case.subject.text)
        return limit * _LIMITS_IF_LARGE if case.subject.is_large else limit

    def observe_all(
        self, jobs: Sequence[Job], *, trace: bool = False, covered: Container[int] = (), lines: Aim | None = None
    ) -> list[Observation]:
        """Runs that share one process, unless one needs another start. Those at `covered` report their branches."""
        if len({variant.order for _, variant in jobs}) > 1 and any(each.order.start != "warm" for _, each in jobs):
            return [self.observe(*job, trace=trace) for job in jobs]
        runs = self._run_batch(jobs, trace, covered, lines)
        return [replace(self.judge(*job, run), is_traced=trace) for job, run in zip(jobs, runs, strict=True)]

    def _run_batch(
        self, jobs: Sequence[Job], trace: bool = False, covered: Container[int] = (), lines: Aim | None = None
    ) -> list[Run]:
        if not jobs:
            return []
        if len(jobs) > 1 and any(case.subject.is_large for case, _ in jobs):  # A batch has the time limit of one run.
            alone = (self._run_batch([job], trace, [0] if at in covered else [], lines) for at, job in enumerate(jobs))
            return [run for [run] in alone]
        target = self.target
        requests = [
            (variant.order, target.adapter_argument(case, variant.presentation, trace=trace, cover=at in covered))
            for at, (case, variant) in enumerate(jobs)
        ]
        longest = max((target.brief_limit(case) or self._limit(case) for case, _ in jobs))
        self.show_life(None, 2 * longest)  # A run that is stopped is tried again in a process of its own.
        return target.session.run_batch(requests, longest + _SECONDS_PER_RUN * len(jobs), lines)

    def judge(self, case: Case, variant: CaseVariant, run: Run) -> Observation:
        result = self.target.read(case, run)
        failure = result.failure
        if failure is None and result.program is not None:
            failure = self.target.judge_output(case.subject, result.program)
        seen = Observation(case, variant, run, result, failure)
        self.cost += 1
        if seen.hung:
            self.cost += _HUNG_RUN_COST
        if variant.order.start == "fresh":
            self.cost += _FRESH_RUN_COST
        if self.audits and seen.is_correct:
            self.cost += _AUDIT_COST
            return replace(seen, failure=self.target.audit([self.sample(seen)], Random(0)).failures.get(0))
        return seen

    def sample(self, seen: Observation) -> AuditSample:
        return AuditSample(seen.case, seen.variant, seen.result, self.target.oracle_for(seen.case.subject))

    def untransformed(self, cases: Sequence[Case]) -> list[Untransformed]:
        """One run for each program that was not met lately. It adds nothing to `cost`, which no cache may bear on."""
        keys = [repr(case.untransformed) for case in cases]
        known = self._untransformed
        missing = {key: case.untransformed for key, case in zip(keys, cases, strict=True) if key not in known}
        runs = self._run_batch([(case, BASE) for case in missing.values()])
        for (key, case), run in zip(missing.items(), runs, strict=True):
            result = self.target.read(case, run)
            trouble = result.failure.message if result.failure else result.skipped
            known[key] = Untransformed(Listings(result.listing), trouble)
        answers = [known[key] for key in keys]
        for key in list(known)[:-_REMEMBERED_PROGRAMS]:
            del known[key]
        return answers

    def sampled_listings(self, starts: Sequence[Observation], effort: float = 1) -> list[Job]:
        """For cases that are met only once: all other listings if they are few, or else the most telling."""
        for start in starts:
            if start.variant == BASE and start.result.listing:
                known = Untransformed(Listings(start.result.listing), "")
                self._untransformed.setdefault(repr(start.case.untransformed), known)
        cases = [start.case for start in starts if not start.hung]
        jobs = []
        for case, program in zip(cases, self.untransformed(cases), strict=True):
            rng = rng_for(case, f"listings {effort}")
            shuffles = int(self.target.effort.shuffles * effort + _SHUFFLES_PER_EFFORT * (effort - 1) + rng.random())
            jobs += [(case, CaseVariant(Order(), each)) for each in program.listings.sample(shuffles, rng)]
        return jobs

    def carried(self, variant: CaseVariant, source: Case, edited: Case) -> CaseVariant:
        """The variant of `edited` that lists what is left of `source` in the same order. A seed does so by itself."""
        if not isinstance(variant.presentation, Arrangement) or source.untransformed == edited.untransformed:
            return variant
        before, after = self.untransformed([source, edited])
        return replace(variant, presentation=after.listings.carried(variant.presentation, before.listings))

    def orders(self, starts: Sequence[Observation], effort: float = 1) -> list[Job]:
        """Other orders for the runs that met a real choice: all there are, if they are few."""
        count = round(self.target.effort.orders * effort)
        return [
            (start.case, CaseVariant(order, start.variant.presentation))
            for start in starts
            if start.run.sites or (start.run.died and not start.result.skipped)
            for order in orders(
                start.run, rng_for(start.case, f"orders {effort}").getrandbits(32), 1 if start.hung else count
            )
        ]

    def aimed_orders(self, start: Observation) -> list[Job]:
        """Orders that move only the sets of the `lines` traced for, so that no older fault can hide theirs."""
        sites = start.run.facts.choosing
        rules = (Rule("reverse"), Rule("shuffle", rng_for(start.case, "aimed").randrange(1, 1 << 31))) if sites else ()
        return [(start.case, CaseVariant(Order().with_rules(dict.fromkeys(sites, rule)))) for rule in rules]

    def reimported(self, cases: Sequence[Case], rng: Random) -> list[Observation]:
        """Runs in one new process, if the target took an order as it was loaded, which no fork can change."""
        if not any(run.sites for run in self.target.session.first_runs.values()):
            return []
        order = Order(default=Rule("shuffle", rng.randrange(1, 1 << 31)), start="fresh")
        return self.observe_all([(case, CaseVariant(order)) for case in cases])


def rng_for(case: Case, purpose: str) -> Random:
    """Random numbers that depend on the case alone, and so not on which others it is run with."""
    return Random(f"{purpose} {case.subject.inputs.get('seed')} {case.steps}")
