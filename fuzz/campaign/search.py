"""A worker's share of the search: make some programs, try their variants, compile the distinct outputs."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from random import Random

from anyorder import ir
from anyorder.fuzz.campaign.specimens import near_miss, new_specimens
from anyorder.fuzz.campaign.tasks import Recipe, Search, Searched, Suspect, own_fault
from anyorder.fuzz.generate import ALL_FEATURES, generate
from anyorder.fuzz.judge.prober import BASE, Observation, Prober, dice
from anyorder.fuzz.judge.witness import Witness, witnesses
from anyorder.fuzz.targets import Case, Sample, Step, Subject, Unusable
from anyorder.harness.errors import UsageError

AUDITING = -1
"""Stands for a program's number while the outputs of all are compiled."""
_CASES_PER_PROGRAM, _CASES_PER_FORK = 12, 100
_FOCUS_WEIGHT = 20.0
_COVERED_PROGRAMS = 5
"""Tracing branches is slow, so only one in so many is traced."""
_MAKING_SHARE, _RUNNING_PER_MAKING = 0.25, 10
"""Making programs may take this share of the time left. Running them together may take this many times as long."""
# Shares of the cases. A pass that refuses one presentation may accept another, so idle cases are presented too.
_ACTIVE_PRESENTED, _IDLE_PRESENTED, _REPEATED = 0.5, 0.1, 0.05


@dataclass
class _Program:
    recipe: Recipe
    cases: list[Case]
    seen: list[Observation] = field(default_factory=list)


class Searcher:
    def __init__(self, prober: Prober, task: Search) -> None:
        self._prober, self._target, self._task = prober, prober.target, task
        self._began = time.monotonic()
        self._deadline = self._began + (math.inf if task.seconds is None else task.seconds)
        self._searched = Searched()
        self._tally = self._searched.tally
        self._samples: list[Sample] = []

    def run(self) -> Searched:
        programs = []
        for recipe in self._task.recipes:
            with self._guarded(recipe):
                programs += [self._make(recipe)] if self._has_time(_MAKING_SHARE) else []
        is_hurried = not self._has_time(1 / _RUNNING_PER_MAKING)
        # A fork costs as much as several runs, so programs share forks until one of them makes trouble.
        is_observed = not self._task.one_by_one and not is_hurried and self._observe_together(programs)
        for program in programs:
            with self._guarded(program.recipe):
                if not is_observed:
                    self._observe([program])
                self._take(program)
        if self._task.wanted_specimens and self._target.takes_any_ir and self._has_time():
            with self._guarded(self._task.recipes[0]):
                self._keep_specimens(programs)
        if self._samples:
            self._prober.show_life(AUDITING)
            self._audit()
        return self._searched

    def _has_time(self, share: float = 1) -> bool:
        return time.monotonic() - self._began < share * (self._deadline - self._began)

    @contextmanager
    def _guarded(self, recipe: Recipe) -> Iterator[None]:
        self._prober.show_life(recipe.number)
        try:
            yield
        except Unusable as reason:
            self._tally.skip(f"a program could not be used: {reason}")
        except UsageError:
            raise
        except Exception:  # A night's campaign must outlive one program that trips us up.
            self._tally.skip(own_fault())

    def _make(self, recipe: Recipe) -> _Program:
        if recipe.specimen is not None:
            nudged = near_miss(self._prober, recipe.specimen, recipe.seed)
            return _Program(recipe, [Case(nudged, (Step(recipe.focus),))])
        subject = self._subject(recipe)
        weights = {name: w * (_FOCUS_WEIGHT if name == recipe.focus else 1) for name, w in self._task.weights.items()}
        weights |= dict.fromkeys(self._task.sought, max(weights.values()))
        plans = self._target.plan(subject, weights, Random(recipe.seed))
        return _Program(recipe, [Case(subject, steps) for steps in plans])

    def _subject(self, recipe: Recipe) -> Subject:
        if recipe.subject is not None:
            return replace(recipe.subject, inputs={**recipe.subject.inputs, "seed": recipe.seed})
        allowed = self._target.features()
        features = frozenset(feature for feature in ALL_FEATURES if allowed is None or feature in allowed)
        features -= self._target.costly_features if recipe.seed % 4 else frozenset()
        return Subject(ir.to_text(generate(recipe.seed, features).program), inputs={"seed": recipe.seed})

    def _observe_together(self, programs: Sequence[_Program]) -> bool:
        try:
            self._observe(programs)
        except Exception:  # It comes again, and is then charged to its own program.
            return False
        return True

    def _observe(self, programs: Sequence[_Program]) -> None:
        cases = [case for program in programs for case in program.cases]
        at_a_time = min(_CASES_PER_PROGRAM * len(programs), _CASES_PER_FORK) or 1
        covered = [case for each in programs if self._is_covered(each.recipe) for case in each.cases]
        seen: list[Observation] = []
        for first in range(0, len(cases), at_a_time):
            seen += self._variants(cases[first : first + at_a_time], covered) if self._has_time() else []
        rng = Random(self._task.recipes[0].seed)
        whole_programs = sum(recipe.specimen is None for recipe in self._task.recipes)
        if self._has_time() and rng.random() < self._target.reimported_share() * whole_programs:
            active = [each.case for each in seen if each.variant == BASE and each.is_correct]
            seen += self._prober.reimported(active, rng)
        for program in programs:
            own = set(map(id, program.cases))
            program.seen = [each for each in seen if id(each.case) in own]

    def _is_covered(self, recipe: Recipe) -> bool:
        return self._task.cover and self._task.recipes.index(recipe) % _COVERED_PROGRAMS == 0

    def _variants(self, cases: Sequence[Case], covered: Sequence[Case] = ()) -> list[Observation]:
        prober = self._prober
        starts = prober.observe_all([(case, BASE) for case in cases], covered=covered)
        presented = [each for each in starts if dice(each.case, "present").random() < _presented_share(each)]
        # One order with two outcomes shows a source that the engine does not control, such as the clock.
        repeated = [(s.case, BASE) for s in starts if s.is_correct and dice(s.case, "repeat").random() < _REPEATED]
        jobs = prober.presentations(presented) + prober.orders(starts)
        seen = prober.observe_all(jobs + repeated)
        others = [each for each in seen if each.variant.presentation]
        return starts + seen + prober.observe_all(prober.orders(others, effort=0.5))

    def _take(self, program: _Program) -> None:
        seen = program.seen
        if program.cases and not seen:
            return
        self._tally.programs += not program.recipe.is_revisit
        self._count(seen)
        self._sample(seen)
        alone = [each for each in seen if len(each.case.steps) == 1]
        applied = {each.case.steps[0].name for each in alone if each.result.applications}
        for name in {each.case.steps[0].name for each in alone if program.recipe.specimen is None}:
            self._tally.of(name).tried += 1
            self._tally.of(name).hits += name in applied
        self._searched.reached.update(frozenset().union(*(each.result.coverage for each in seen)))
        for case in program.cases:
            found = witnesses(self._prober, [each for each in seen if each.case is case])
            self._searched.suspects += map(Suspect, found)

    def _keep_specimens(self, programs: Sequence[_Program]) -> None:
        made = [each for program in programs if not program.recipe.specimen for each in program.seen]
        nudged = [each for program in programs if program.recipe.specimen for each in program.seen]
        wanted, rng = self._task.wanted_specimens, Random(self._task.recipes[0].seed)
        self._searched.specimens, failing = new_specimens(self._prober, wanted, made, nudged, rng)
        for case in failing:
            self._searched.suspects += map(Suspect, witnesses(self._prober, self._variants([case])))

    def _count(self, seen: Sequence[Observation]) -> None:
        tally = self._tally
        applied = set()
        for each in seen:
            steps = each.case.steps
            tally.variants += 1
            tally.sites.update(each.run.sites)
            tally.counters.update(each.result.counters)
            if len(steps) == 1:
                tally.of(steps[0].name).sites.update(each.run.sites)
            if each.result.skipped:
                tally.skip(each.result.skipped)
                continue
            tally.tested += bool(each.result.applications) and each.is_correct
            names = [application.pass_name for application in each.result.applications]
            if len(steps) == 1 and steps[0].name not in names:
                names += [steps[0].name] * len(names)  # A pipeline applies whenever one of its passes does.
            for name in names:
                tally.of(name).applications += 1
            applied.update(names)
        for name in applied:
            tally.of(name).programs += 1

    def _sample(self, seen: Sequence[Observation]) -> None:
        if self._target.spec.compile:
            outputs = (each for each in reversed(seen) if each.is_correct and each.result.applications)
            distinct = {each.result.fingerprint or each.result.program: each for each in outputs}
            self._samples += map(self._prober.sample, distinct.values())

    def _audit(self) -> None:
        audit = self._target.audit(self._samples, Random(self._task.recipes[0].seed))
        self._tally.counters.update(audit.counters)
        self._searched.notes += audit.notes
        for position, failure in audit.failures.items():
            sample = self._samples[position]
            failure = replace(failure, pass_name=failure.pass_name or sample.case.steps[-1].name)
            self._searched.suspects.append(Suspect(Witness(sample.case, failure, sample.variant, None, audited=True)))


def _presented_share(start: Observation) -> float:
    if start.failure is not None:
        return 0.0
    return _ACTIVE_PRESENTED if start.result.applications or start.run.sites else _IDLE_PRESENTED
