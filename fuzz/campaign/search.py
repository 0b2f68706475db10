"""A worker's share of the search: make some programs, try their variants, compile the distinct outputs."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from random import Random

from anyorder.fuzz.campaign.tasks import Lead, Recipe, Search, Searched, Visit, own_fault
from anyorder.fuzz.judge.executor import Executor, Observation, dice
from anyorder.fuzz.judge.failures import BY_PRESENTATION, failures_in
from anyorder.fuzz.model import BASE, Case, Evidence, Result, Step, Subject, Unusable
from anyorder.harness.errors import UsageError
from anyorder.harness.guest.tracing.reach import MET_ONE, TOOK_ORDER

AUDITING = -1
"""Stands for a program's number while the outputs of all are compiled."""
TWO_OUTPUTS = "cases with two correct outputs for two presentations"
_FOCUS_WEIGHT = 20.0
"""Enough that the other passes hardly run."""
_GROWTH = 6
"""From one case to a full fork in three steps."""
_COVERED_PROGRAMS = 5
"""Tracing branches is slow, so only one in so many is traced."""
# Shares of the cases. A pass that refuses one presentation may accept another, so some idle cases are presented too.
_IDLE_PRESENTED, _REPEATED = 0.1, 0.05
_MISSES_VARIED = 0.15
"""Of the cases that miss the aim. Another variant may reach it, but seldom does."""


class Searcher:
    """Does one `Search`. Work is counted case by case, so whatever was done when time is up comes back."""

    def __init__(self, executor: Executor, task: Search) -> None:
        self._executor, self._target, self._task = executor, executor.target, task
        self._began = time.monotonic()
        self._cases_run = 0
        self._searched = Searched()
        self._tally = self._searched.tally
        self._seen: dict[int, list[Observation]] = {}
        """By position among the recipes."""

    def run(self) -> Searched:
        task, queue = self._task, []
        for position, recipe in enumerate(task.recipes):
            with self._guarded(recipe):
                for case in self._cases(position, recipe):
                    queue.append((position, case))
                    if task.one_by_one or len(queue) >= self._cases_at_a_time():
                        self._try(queue)
        self._try(queue)
        for position, seen in self._seen.items():
            self._count(task.recipes[position], seen)
        if self._lasts(task.seconds):
            with self._guarded(task.recipes[0]):
                self._finish(Random(task.recipes[0].seed))
        self._tally.seconds = time.monotonic() - self._began
        return self._searched

    def _cases_at_a_time(self) -> float:
        """By the clock, no more than have run so far can vouch for: a slow pass must not outlast the turn."""
        if self._task.turn is None:
            return self._target.cases_per_fork
        spent = time.monotonic() - self._began
        return min(self._target.cases_per_fork, self._cases_run * min(_GROWTH, self._task.turn / spent - 1))

    def _lasts(self, *limits: float | None) -> bool:
        return all(time.monotonic() - self._began < (math.inf if limit is None else limit) for limit in limits)

    def _goes_on(self) -> bool:
        """A turn is never over before a pass has run, or a program that is slow to load would never be tested."""
        return self._lasts(self._task.seconds, self._task.turn if any(self._seen.values()) else None)

    def _visit(self, recipe: Recipe) -> Visit:
        return Visit() if recipe.entry is None else self._searched.visits.setdefault(recipe.entry, Visit(visits=1))

    @contextmanager
    def _guarded(self, recipe: Recipe) -> Iterator[None]:
        self._executor.show_life(recipe.number)
        try:
            yield
        except Unusable as reason:
            if recipe.entry is None or recipe.is_near_miss or recipe.subject is None:
                self._tally.dropped += recipe.subject is None
                self._tally.skip(f"a program could not be used: {reason}")
            else:
                self._visit(recipe).is_unusable = True
                self._searched.notes.append(f"skipped {recipe.subject.origin}: it fails before any pass runs: {reason}")
        except UsageError:
            raise
        except Exception:  # A night's campaign must outlive one program that trips us up.
            self._tally.skip(own_fault())

    def _subject(self, recipe: Recipe, rng: Random) -> Subject:
        if recipe.subject is None:
            return self._target.steered_program(recipe.seed, recipe.hints)
        subject = recipe.subject
        if recipe.entry is not None:
            subject = replace(subject, inputs={**subject.inputs, "seed": recipe.seed})
            if not (recipe.is_near_miss or recipe.is_scouting):
                self._target.oracle_for(subject)
        if not recipe.is_near_miss or (changed := self._target.near_miss(subject, recipe.hints, rng)) is None:
            return subject
        options = {**changed.options, "near_miss": True} if changed.origin else changed.options
        return replace(changed, inputs={**changed.inputs, "seed": recipe.seed}, options=options)

    def _cases(self, position: int, recipe: Recipe) -> Iterator[Case]:
        if not self._goes_on():
            return
        rng, visit = Random(recipe.seed), self._visit(recipe)
        subject = self._subject(recipe, rng)
        weights = {name: w * (_FOCUS_WEIGHT if name == recipe.focus else 1) for name, w in self._task.weights.items()}
        for names in recipe.rounds or [()]:
            is_scouted = recipe.is_scouting and names
            plans = [] if is_scouted else self._target.plan(subject, dict.fromkeys(names, 1.0) or weights, rng)
            if self._task.aim and not plans:  # A changed line may be why a pass finds no match.
                plans = [(Step(name),) for name in names]
            self._seen.setdefault(position, [])
            tried = set() if recipe.is_near_miss else visit.tried
            tried.update(set(names) - {steps[-1].name for steps in plans})
            for steps in plans:
                tried.add(steps[-1].name)
                yield Case(subject, steps)
                if not self._goes_on():
                    return

    def _try(self, queue: list[tuple[int, Case]]) -> None:
        """Runs the queued cases together and empties the queue. Trouble is charged by running them one by one."""
        taken, queue[:] = list(queue), []
        self._cases_run += len(taken)
        covered = {
            at for at, (position, _) in enumerate(taken) if self._task.cover and position % _COVERED_PROGRAMS == 0
        }
        try:
            together = self._variants([case for _, case in taken], covered) if len(taken) > 1 else None
        except Exception:
            together = None
        for at, (position, case) in enumerate(taken):
            with self._guarded(self._task.recipes[position]):
                seen = together[at] if together else self._variants([case], {0} if at in covered else set())[0]
                self._seen[position] += seen
                self._look(seen)
                if jobs := self._executor.aimed_orders(seen[0]):
                    self._seen[position] += (aimed := self._executor.observe_all(jobs))
                    self._look([seen[0], *aimed])

    def _variants(self, cases: Sequence[Case], covered: set[int]) -> list[list[Observation]]:
        executor = self._executor
        firsts = executor.observe_all([(case, BASE) for case in cases], covered=covered, lines=self._task.aim)
        seen = list(filter(self._is_worth_variants, firsts))
        share = 1 if any(recipe.presents_idle for recipe in self._task.recipes) else _IDLE_PRESENTED
        presented = [each for each in seen if _is_active(each) or dice(each.case, "present").random() < share]
        # One order with two outcomes shows a source that the engine does not control, such as the clock.
        repeated = [(s.case, BASE) for s in seen if s.is_correct and dice(s.case, "repeat").random() < _REPEATED]
        others = executor.observe_all(executor.presentations(presented))
        if self._lasts(self._task.seconds):
            others += executor.observe_all(executor.orders(seen) + executor.orders(others, effort=0.5) + repeated)
        by_case = defaultdict(list)
        for each in firsts + others:
            by_case[id(each.case)].append(each)
        return [by_case[id(case)] for case in cases]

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
        return dice(first.case, "miss").random() < share

    def _look(self, seen: Sequence[Observation]) -> None:
        if self._task.drops_misses and self._misses(seen[0]):
            return
        judged = {each.variant.presentation for each in seen if not each.result.skipped}
        for name in {name for each in seen for name in _applied(each)} if len(judged) > 1 else ():
            self._tally.of(name).presented += 1
        try:
            for found in failures_in(self._executor, seen):
                if found.failure.signature == BY_PRESENTATION and not self._task.strict:
                    self._tally.counters[TWO_OUTPUTS] += 1
                else:
                    self._keep(found)
        except Exception:  # Trouble in explaining a failure must not leave the campaign clean.
            for each in seen:
                if each.failure is not None:
                    failure = replace(each.failure, pass_name=each.failure.pass_name or each.case.steps[-1].name)
                    self._searched.failures.append(Evidence(each.case, failure, each.variant, None))
            raise

    def _keep(self, found: Evidence) -> None:
        self._searched.failures.append(
            replace(found, traits=self._target.traits_of(found), result=Result(), position=None)
        )

    def _count(self, recipe: Recipe, seen: Sequence[Observation]) -> None:
        tally, visit = self._tally, self._visit(recipe)
        tally.programs += recipe.entry is None
        tally.dropped += recipe.subject is None and bool(seen) and all(each.result.skipped for each in seen)
        for each in seen:
            if each.reached:
                self._searched.leads.setdefault(Lead(recipe.entry, each.case.steps[-1].name), []).extend(each.reached)
            tally.variants += 1
            tally.tested += bool(each.result.applications) and each.is_correct
            visit.tested += bool(each.failure or _applied(each))
            tally.sites.update(each.run.sites)
            tally.counters.update(each.result.counters)
            if compiled := each.result.counters.get("compiled"):
                tally.of(each.case.steps[-1].name).compiled += compiled
            if each.result.skipped:
                tally.skip(each.result.skipped)
            for name in _applied(each):
                tally.of(name).applications += 1
        for name in {name for each in seen for name in _applied(each)}:
            tally.of(name).programs += 1
        alone = [(each.case.steps[0].name, each) for each in seen if len(each.case.steps) == 1]
        for name, each in alone:
            tally.of(name).sites.update(each.run.sites)
        if not recipe.is_near_miss:
            visit.applied.update(each.case.steps[-1].name for each in seen if each.result.applications)
            visit.hints.update(*(each.result.hints for each in seen))
            for name in dict(alone):
                tally.of(name).tried += 1
                tally.of(name).hits += name in visit.applied
        self._searched.reached.update(frozenset().union(*(each.result.coverage for each in seen)))

    def _finish(self, rng: Random) -> None:
        """What is done once for all the programs: a new process, and compiling."""
        executor, recipes = self._executor, self._task.recipes
        made = [each for seen in self._seen.values() for each in seen]
        if rng.random() < self._target.reimported_share() * sum(not recipes[at].is_near_miss for at in self._seen):
            starts = [each for each in made if each.variant == BASE and each.is_correct]
            for pair in zip(starts, executor.reimported([each.case for each in starts], rng), strict=False):
                self._tally.variants += 1
                self._look(pair)
        outputs = (each for each in reversed(made) if each.is_correct and each.result.applications)
        distinct = {each.result.fingerprint or each.result.program: each for each in outputs}
        if not self._target.spec.compile or not distinct:
            return
        executor.show_life(AUDITING)
        samples = [replace(executor.sample(each), is_optional=True) for each in distinct.values()]
        audit = self._target.audit(samples, rng)
        self._tally.counters.update(audit.counters)
        self._searched.notes += audit.notes
        for position, failure in audit.failures.items():
            sample = samples[position]
            failure = replace(failure, pass_name=failure.pass_name or sample.case.steps[-1].name)
            self._keep(Evidence(sample.case, failure, sample.variant, None, sample.result, audited=True))


def _is_active(start: Observation) -> bool:
    return bool(start.result.applications or start.run.sites or start.failure)


def _applied(seen: Observation) -> list[str]:
    """A pipeline applies whenever one of its passes does."""
    whole = {step.name.rpartition(":")[2]: step.name for step in seen.case.steps}  # A user's class omits its module.
    names = [whole.get(each.pass_name, each.pass_name) for each in seen.result.applications if not seen.result.skipped]
    step = seen.case.steps[0].name
    return names + [step] * len(names) if len(seen.case.steps) == 1 and step not in names else names
