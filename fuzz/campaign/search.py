"""A worker's share of the search: make some programs, try their variants, compile the distinct outputs."""

from __future__ import annotations

import math
import time
import traceback
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from anyorder import ir
from anyorder.fuzz.campaign.tasks import Reached, Recipe, Search, Searched, Suspect
from anyorder.fuzz.generate import ALL_FEATURES, generate, mutate
from anyorder.fuzz.judge.prober import BASE, Observation, Prober
from anyorder.fuzz.judge.witness import Witness, witnesses
from anyorder.fuzz.targets import Case, Sample, Subject, Unusable
from anyorder.harness.errors import UsageError

AUDITING = -1
"""Stands for a program's number while the outputs of all are compiled."""
_CASES_AT_A_TIME = 8
_FOCUS_WEIGHT = 6.0
_IDLE_CASES_EXPLORED = 0.1
_RUNS_REPEATED = 0.1
_CASES_REIMPORTED = 0.03


class Searcher:
    def __init__(self, prober: Prober, task: Search) -> None:
        self._prober, self._target, self._task = prober, prober.target, task
        self._deadline = time.monotonic() + (math.inf if task.seconds is None else task.seconds)
        self._searched = Searched()
        self._tally = self._searched.tally
        self._samples: list[Sample] = []

    def run(self) -> Searched:
        for recipe in self._task.recipes:
            if time.monotonic() < self._deadline:
                self._prober.show_life(recipe.number)
                self._try_guarded(recipe)
        if self._samples:
            self._prober.show_life(AUDITING)
            self._audit()
        return self._searched

    def _try_guarded(self, recipe: Recipe) -> None:
        try:
            self._try(recipe)
        except Unusable as reason:
            self._tally.skip(f"a program could not be used: {reason}")
        except UsageError:
            raise
        except Exception:  # A night's campaign must outlive one program that trips us up.
            self._tally.skip("anyorder itself failed: " + " ".join(traceback.format_exc(limit=-1).split()))

    def _try(self, recipe: Recipe) -> None:
        rng = Random(recipe.seed)
        subject, choices = self._subject(recipe)
        self._prober.oracle(subject)
        weights = {name: w * (_FOCUS_WEIGHT if name == recipe.focus else 1) for name, w in self._task.weights.items()}
        cases = [Case(subject, steps) for steps in self._target.plan(subject, weights, rng)]
        seen: list[Observation] = []
        for first in range(0, len(cases), _CASES_AT_A_TIME):
            if time.monotonic() < self._deadline:
                seen += self._observe(cases[first : first + _CASES_AT_A_TIME], rng)
        self._tally.programs += not recipe.is_revisit
        self._count(seen)
        self._sample(seen)
        self._searched.reached.append(Reached(choices, frozenset().union(*(each.result.coverage for each in seen))))
        for case in cases:
            found = witnesses(self._prober, [each for each in seen if each.case is case])
            self._searched.suspects += [Suspect(witness, choices) for witness in found]

    def _subject(self, recipe: Recipe) -> tuple[Subject, tuple[int, ...]]:
        if recipe.subject is not None:
            inputs = {**recipe.subject.inputs, "seed": recipe.seed} if recipe.is_revisit else recipe.subject.inputs
            return replace(recipe.subject, inputs=inputs), ()
        allowed = self._target.features()
        features = frozenset(feature for feature in ALL_FEATURES if allowed is None or feature in allowed)
        made = mutate(recipe.parent, recipe.seed, features) if recipe.parent else generate(recipe.seed, features)
        return Subject(ir.to_text(made.program), inputs={"seed": recipe.seed}), tuple(made.choices)

    def _observe(self, cases: Sequence[Case], rng: Random) -> list[Observation]:
        starts = self._prober.observe_all([(case, BASE) for case in cases], cover=self._task.cover)
        # A pass that refuses one presentation may accept another, so a few idle cases are explored too.
        promising = [start for start in starts if start.is_active or rng.random() < _IDLE_CASES_EXPLORED]
        # One order with two outcomes shows a source that the engine does not control, such as the clock.
        repeats = [(s.case, BASE) for s in promising if s.is_correct and rng.random() < _RUNS_REPEATED]
        seen = starts + self._prober.observe_all(repeats) + self._prober.explore(promising, rng)
        if promising and rng.random() < _CASES_REIMPORTED:
            seen += self._prober.reimported(rng.choice(promising), rng)
        return seen

    def _count(self, seen: Sequence[Observation]) -> None:
        tally = self._tally
        applied = set()
        for each in seen:
            tally.variants += 1
            tally.sites.update(each.run.sites)
            tally.counters.update(each.result.counters)
            if len(each.case.steps) == 1:
                tally.of(each.case.steps[0].name).sites.update(each.run.sites)
            if each.result.skipped:
                tally.skip(each.result.skipped)
                continue
            tally.tested += bool(each.result.applications or each.failure)
            names = [application.pass_name for application in each.result.applications]
            if len(each.case.steps) == 1 and each.case.steps[0].name not in names:
                names += [each.case.steps[0].name] * len(names)  # A pipeline applies whenever one of its passes does.
            for name in names:
                tally.of(name).applications += 1
            applied.update(names)
        for name in applied:
            tally.of(name).programs += 1

    def _sample(self, seen: Sequence[Observation]) -> None:
        if self._target.spec.compile:
            outputs = (each for each in reversed(seen) if each.is_correct and each.result.applications)
            distinct = {each.result.fingerprint or each.result.program: each for each in outputs}
            self._samples += [Sample(each.case, each.variant, each.result) for each in distinct.values()]

    def _audit(self) -> None:
        audit = self._target.audit(self._samples, Random(self._task.recipes[0].seed))
        self._tally.counters.update(audit.counters)
        self._searched.notes += audit.notes
        for position, failure in audit.failures.items():
            sample = self._samples[position]
            failure = replace(failure, pass_name=failure.pass_name or sample.case.steps[-1].name)
            self._searched.suspects.append(Suspect(Witness(sample.case, failure, sample.variant, None, audited=True)))
