"""A worker's share of the search: make some programs, try their variants, compile the distinct outputs."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from random import Random

from anyorder.fuzz.campaign.counting import ProgramRuns, count_program
from anyorder.fuzz.campaign.model_rows import FEW_PASSES
from anyorder.fuzz.campaign.tallies import NEAR_MISSES, NO_NEAR_MISS, TWO_OUTPUTS
from anyorder.fuzz.campaign.tasks import Recipe, Search, SearchResult, own_fault
from anyorder.fuzz.judge.differences import OutputDifference, differences_in, with_swap
from anyorder.fuzz.judge.executor import Executor, Job, Observation, rng_for
from anyorder.fuzz.judge.failures import BY_PRESENTATION, failures_in
from anyorder.fuzz.judge.verdicts import applied_passes, judge_program
from anyorder.fuzz.listings import as_bits, case_key
from anyorder.fuzz.model import BASE, Case, CaseVariant, Evidence, PassStep, RunResult, Subject, Unusable
from anyorder.harness.engine.order import Order
from anyorder.harness.errors import UsageError
from anyorder.harness.guest.tracing.reach import MET_ONE, TOOK_ORDER

AUDITING = -1
"""Stands for a program's number while the outputs of all are compiled."""
_FOCUS_WEIGHT = 20.0
"""Enough that the other passes hardly run."""
_GROWTH = 6
"""From one case to a full fork in three steps."""
_COVERED_PROGRAMS = 5
"""Tracing branches is slow, so only one in so many is traced."""
_THOROUGH_PROGRAMS = 100
"""One generated program in so many gets as many listings as a corpus program does."""
_FIRST_LISTINGS, _MOST_LISTINGS_AT_ONCE = 3, 16
"""For each case, between two looks at the clock."""
_FIRST_LISTINGS_IF_COMPILED = 2
"""Where only a compiler can judge the output, one listing may outlast a whole turn."""
# Shares of the cases. A pass that refuses one listing may accept another, so some idle cases get listings too.
_IDLE_PRESENTED, _REPEATED = 0.1, 0.05
_MISSES_VARIED = 0.15
"""Of the cases that miss the aim. Another variant may reach it, but seldom does."""


@dataclass
class _CaseRuns:
    """The runs of one case. The first is in the written listing and the base order."""

    program: ProgramRuns
    seen: list[Observation]
    listing_numbers: list[int] = field(default_factory=list)
    """Of the numbered listings that gave a verdict. The others are tried again in the program's next turn."""

    @property
    def first(self) -> Observation:
        return self.seen[0]


class Searcher:
    """Does one `Search`. Work is counted case by case, so whatever was done when time is up comes back."""

    def __init__(self, executor: Executor, task: Search) -> None:
        self._executor, self._target, self._task = executor, executor.target, task
        self._began = time.monotonic()
        self._cases_run = 0
        self._result = SearchResult()
        self._tally = self._result.tally
        self._programs: list[ProgramRuns] = []

    def run(self) -> SearchResult:
        task = self._task
        queue: list[tuple[ProgramRuns, Case]] = []
        judged = 0
        for recipe in task.recipes:
            if not self._goes_on():
                break
            self._programs.append(program := ProgramRuns(recipe))
            with self._guarded(program):
                for case in self._cases(program):
                    queue.append((program, case))
                    if task.one_by_one or len(queue) >= self._cases_at_a_time():
                        self._try(queue)
            # A program is judged once its cases have run, while the target still remembers what it computes.
            while judged < len(self._programs) and not (queue and queue[0][0] is self._programs[judged]):
                self._judge(self._programs[judged])
                judged += 1
        self._try(queue)
        for program in self._programs[judged:]:
            self._judge(program)
        if self._programs and self._lasts(task.seconds):
            self._finish(Random(task.recipes[0].seed))
        for program in self._programs:
            count_program(self._result, program)
        self._tally.seconds = time.monotonic() - self._began
        return self._result

    def _cases_at_a_time(self) -> float:
        """By the clock, no more than have run so far can vouch for: a slow pass must not outlast the turn."""
        most = self._target.effort.cases_per_fork
        if self._task.turn is None:
            return most
        spent = time.monotonic() - self._began
        return min(most, self._cases_run * min(_GROWTH, self._task.turn / spent - 1))

    def _lasts(self, *limits: float | None) -> bool:
        return all(time.monotonic() - self._began < (math.inf if limit is None else limit) for limit in limits)

    def _goes_on(self) -> bool:
        """A turn is never over before a pass has run, or a program that is slow to load would never be tested."""
        return self._lasts(self._task.seconds, self._task.turn if self._cases_run else None)

    @contextmanager
    def _guarded(self, program: ProgramRuns, case: Case | None = None) -> Iterator[None]:
        """A night's campaign must outlive one program that cannot be used, or that trips us up."""
        self._executor.show_life(program.recipe.number)
        try:
            yield
        except UsageError:
            raise
        except Unusable as reason:
            program.verdict.why_unusable = f"it fails before any pass runs: {reason}"
            if not program.recipe.is_corpus_program:
                self._tally.skip(f"a program could not be used: {reason}")
        except Exception:
            self._tally.skip(reason_text := own_fault())
            names = {each.case.steps[-1].name for each in program.seen} if case is None else {case.steps[-1].name}
            program.verdict.unjudged.update(dict.fromkeys(names, reason_text))
            if not names:
                program.verdict.why_unusable = reason_text

    def _subject(self, recipe: Recipe, rng: Random) -> Subject:
        if recipe.subject is None:
            return self._target.make_program(recipe.seed, recipe.lessons)
        subject = recipe.subject
        if recipe.entry is not None:
            subject = subject.with_seed(recipe.seed)
            if not (recipe.is_near_miss or recipe.is_scouting):
                self._target.oracle_for(subject)
        if not recipe.is_near_miss or (changed := self._target.near_miss(subject, recipe.edit_sites, rng)) is None:
            return subject
        options = {**changed.options, "near_miss": True} if changed.origin else changed.options
        return replace(changed.with_seed(recipe.seed), options=options)

    def _cases(self, program: ProgramRuns) -> Iterator[Case]:
        recipe = program.recipe
        rng = Random(recipe.seed)
        subject = self._subject(recipe, rng)
        if recipe.explains is not None:
            self._explain(program, Case(subject, (PassStep(recipe.rounds[0][0]),)), recipe.explains)
            return
        if recipe.is_near_miss and recipe.subject is not None and subject.text == recipe.subject.text:
            self._tally.counters[NO_NEAR_MISS] += 1
            return
        if recipe.is_near_miss:
            self._tally.counters[NEAR_MISSES] += 1
        weights = {name: w * (_FOCUS_WEIGHT if name == recipe.focus else 1) for name, w in self._task.weights.items()}
        for names in recipe.rounds or [()]:
            is_scouted = recipe.is_scouting and names
            plans = [] if is_scouted else self._target.plan(subject, dict.fromkeys(names, 1.0) or weights, rng)
            if self._task.aim and not plans:  # A changed line may be why a pass finds no match.
                plans = [(PassStep(name),) for name in names]
            program.is_made = True
            program.own.tried.update(set(names) - {steps[-1].name for steps in plans})
            for steps in plans:
                yield Case(subject, steps)
                if not self._goes_on():
                    return

    def _try(self, queue: list[tuple[ProgramRuns, Case]]) -> None:
        """Runs the queued cases together and empties the queue. Trouble is charged by running them one by one."""
        taken, queue[:] = list(queue), []
        self._cases_run += len(taken)
        try:
            together = self._variants(taken) if len(taken) > 1 else None
        except Exception:
            together = None
        for at, (program, case) in enumerate(taken):
            with self._guarded(program, case):
                runs = together[at] if together else self._variants([(program, case)])[0]
                program.seen += runs.seen
                program.own.listings[case_key(case)] = as_bits(runs.listing_numbers)
                self._look(program, runs.seen)
                if jobs := self._executor.aimed_orders(runs.first):
                    program.seen += (aimed := self._executor.observe_all(jobs))
                    self._look(program, [runs.first, *aimed])

    def _variants(self, taken: Sequence[tuple[ProgramRuns, Case]]) -> list[_CaseRuns]:
        """Each case as written, then in other listings, then in other orders of the sets that it walked."""
        executor = self._executor
        traced = self._programs[::_COVERED_PROGRAMS] if self._task.cover else []
        covered = {at for at, (program, _) in enumerate(taken) if any(program is each for each in traced)}
        firsts = executor.observe_all([(case, BASE) for _, case in taken], covered=covered, lines=self._task.aim)
        cases = [_CaseRuns(program, [first]) for (program, _), first in zip(taken, firsts, strict=True)]
        varied = [each for each in cases if self._is_worth_variants(each.first)]
        relisted = [each for each in varied if self._is_worth_listings(each)]
        self._run_numbered_listings([each for each in relisted if _is_thorough(each.program.recipe)])
        sampled = [each.first for each in relisted if not _is_thorough(each.program.recipe)]
        self._run_jobs(cases, executor.sampled_listings(sampled))
        if not self._goes_on():  # A failing run can be slow, and triage tries a failure in many orders anyway.
            varied, relisted = ([each for each in some if not each.first.failure] for some in (varied, relisted))
        if self._lasts(self._task.seconds):
            starts = [each.first for each in varied]
            other_listings = [seen for each in relisted for seen in each.seen[1:]]
            # One order with two outcomes shows a source that the engine does not control, such as the clock.
            repeated = [
                (s.case, BASE) for s in starts if s.is_correct and rng_for(s.case, "repeat").random() < _REPEATED
            ]
            self._run_jobs(cases, executor.orders(starts) + executor.orders(other_listings, effort=0.5) + repeated)
        return cases

    def _run_jobs(self, cases: Sequence[_CaseRuns], jobs: Sequence[Job]) -> list[Observation]:
        by_identity = {id(each.first.case): each for each in cases}
        seen = self._executor.observe_all(jobs)
        for each in seen:
            by_identity[id(each.case)].seen.append(each)
        return seen

    def _run_numbered_listings(self, cases: Sequence[_CaseRuns]) -> None:
        """Each case gets the first listings that no other turn has taken, for as long as this turn lasts."""
        per_turn = self._target.effort.listings_per_turn
        programs = self._executor.untransformed([each.first.case for each in cases])
        free = [each.program.recipe.taken.first_free(case_key(each.first.case), per_turn) for each in cases]
        is_compiled = any(each.first.result.counters.get("compiled") for each in cases)
        start, end = 0, _FIRST_LISTINGS_IF_COMPILED if is_compiled else _FIRST_LISTINGS
        stopped = [each.first.hung for each in cases]
        while start < per_turn and (start == 0 or self._goes_on()):
            chosen = [
                (runs, number, listing)
                for runs, program, numbers, is_stopped in zip(cases, programs, free, stopped, strict=True)
                for number in numbers[start:end]
                if not is_stopped and (listing := program.listings.numbered(number)) is not None
            ]
            seen = self._run_jobs(
                cases, [(runs.first.case, CaseVariant(Order(), listing)) for runs, _, listing in chosen]
            )
            for (runs, number, _), each in zip(chosen, seen, strict=True):
                if not each.result.skipped:
                    runs.listing_numbers.append(number)
            stopped = [any(each.failure for each in runs.seen) for runs in cases]  # A failing run can be slow.
            start, end = end, end + min(end, _MOST_LISTINGS_AT_ONCE)

    def _is_worth_listings(self, runs: _CaseRuns) -> bool:
        first, recipe = runs.first, runs.program.recipe
        if first.result.applications or first.run.sites or first.failure or recipe.presents_idle:
            return True
        if recipe.entry is None and _is_thorough(recipe) and len(self._task.weights) <= FEW_PASSES:
            return True
        return rng_for(first.case, "present").random() < _IDLE_PRESENTED

    def _misses(self, first: Observation) -> bool:
        return not (first.reached or first.run.died)

    def _is_worth_variants(self, first: Observation) -> bool:
        share = 0 if self._task.drops_misses else _MISSES_VARIED if self._task.thins_misses else 1
        levels = {level for _, _, level in first.reached}
        has_no_choice = levels and levels <= {TOOK_ORDER, MET_ONE}
        is_put_off = levels and self._task.recipes[0].is_scouting
        if self._task.thins_misses and (has_no_choice or is_put_off):
            share = _MISSES_VARIED  # Its sets had no order to vary, or the aimed orders will do until it is followed.
        elif not self._misses(first):
            return True
        return rng_for(first.case, "miss").random() < share

    def _look(self, program: ProgramRuns, seen: Sequence[Observation]) -> None:
        """Keeps the failures that some runs of one case show."""
        if self._task.drops_misses and self._misses(seen[0]):
            return
        if len({each.variant.presentation for each in seen if not each.result.skipped}) > 1:
            for name in {name for each in seen for name in applied_passes(each)}:
                self._tally.of(name).presented += 1
        self._keep_failures(program, seen)

    def _keep_failures(self, program: ProgramRuns, seen: Sequence[Observation]) -> None:
        try:
            for found in failures_in(self._executor, seen):
                if found.failure.signature == BY_PRESENTATION and program.recipe.is_corpus_program:
                    self._keep_differences(program, found.case, differences_in(seen, found.failing))
                if found.failure.signature == BY_PRESENTATION and not self._task.strict:
                    self._tally.counters[TWO_OUTPUTS] += 1
                else:
                    self._keep(program, replace(found, traits=self._target.traits_of(found)))
        except Exception:  # Trouble in explaining a failure must not leave the campaign clean.
            for each in seen:
                if each.failure is not None:
                    failure = replace(each.failure, pass_name=each.failure.pass_name or each.case.steps[-1].name)
                    self._keep(program, Evidence(each.case, failure, each.variant, None))
            raise

    def _keep_differences(self, program: ProgramRuns, case: Case, differences: Sequence[OutputDifference]) -> None:
        """By the clock, their swaps wait for a turn of their own, after every program has met every pass."""
        name = case.steps[-1].name
        if case.steps != (PassStep(name),):  # Another listing may number the matches differently.
            return
        for each in differences:
            program.own.add_difference(name, each)
        if self._task.turn is None and program.recipe.taken.is_empty and not self._task.aim:
            for each in program.own.differences.get(name, ()):
                if each.other is not None:
                    self._explain(program, case, each)

    def _explain(self, program: ProgramRuns, case: Case, difference: OutputDifference) -> None:
        name = case.steps[-1].name
        program.own.add_difference(name, replace(difference, other=None))  # It is tried once, whatever goes wrong.
        program.own.add_difference(name, with_swap(self._executor, case, difference))

    def _keep(self, program: ProgramRuns, found: Evidence) -> None:
        self._result.failures.append(replace(found, result=RunResult(), position=None))
        if found.failure.kind != "divergent":
            steps, guilty = [step.name for step in found.case.steps], found.failure.pass_name
            name = guilty if guilty in steps else steps[-1]
            program.own.symptoms.setdefault(name, set()).add(found.failure.key)

    def _judge(self, program: ProgramRuns) -> None:
        """Trouble that was met on the way stays in the verdict."""
        with self._guarded(program):
            verdict = judge_program(self._executor, tuple(program.seen), partial(self._take_rerun, program))
            program.verdict = verdict.with_trouble(program.verdict)

    def _take_rerun(self, program: ProgramRuns, seen: Observation) -> None:
        program.seen.append(seen)
        self._keep_failures(program, [seen])

    def _finish(self, rng: Random) -> None:
        """What is done once for all the programs: a new process, and compiling."""
        runs = [(program, seen) for program in self._programs for seen in program.seen]
        originals = sum(program.is_made and not program.recipe.is_near_miss for program in self._programs)
        with self._guarded(ProgramRuns(self._task.recipes[0])):
            if rng.random() < self._target.reimported_share() * originals:
                self._run_reimported([run for run in runs if run[1].variant == BASE and run[1].is_correct], rng)
            if self._target.spec.compile:
                self._audit([run for run in runs if run[1].is_correct_change], rng)

    def _run_reimported(self, starts: Sequence[tuple[ProgramRuns, Observation]], rng: Random) -> None:
        reruns = self._executor.reimported([seen.case for _, seen in starts], rng)
        for (program, start), rerun in zip(starts, reruns, strict=False):
            self._tally.variants += 1
            self._look(program, [start, rerun])

    def _audit(self, changes: Sequence[tuple[ProgramRuns, Observation]], rng: Random) -> None:
        by_output = {seen.result.fingerprint or seen.result.program: (each, seen) for each, seen in reversed(changes)}
        if not (distinct := list(by_output.values())):
            return
        self._executor.show_life(AUDITING)
        samples = [replace(self._executor.sample(seen), is_optional=True) for _, seen in distinct]
        audit = self._target.audit(samples, rng)
        self._tally.counters.update(audit.counters)
        for position, failure in audit.failures.items():
            program, seen = distinct[position]
            failure = replace(failure, pass_name=failure.pass_name or seen.case.steps[-1].name)
            found = Evidence(seen.case, failure, seen.variant, None, seen.result, audited=True)
            self._keep(program, replace(found, traits=self._target.traits_of(found)))


def _is_thorough(recipe: Recipe) -> bool:
    return recipe.is_corpus_program or (recipe.entry is None and recipe.number % _THOROUGH_PROGRAMS == 0)
