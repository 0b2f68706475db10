"""Which passes to run on a program, and at which of their matches."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from random import Random

from anyorder.fuzz.model import SETUP, PassStep, Subject, Unusable
from anyorder.fuzz.targets.dace.host.corpus import PYTHON
from anyorder.fuzz.targets.dace.host.session import Data

RAISING = "ControlFlowRaising"

Steps = tuple[PassStep, ...]
Survey = Callable[[Steps, Sequence[str]], Mapping[str, Sequence[str | None]]]

_CASES_GENERATED = 8
"""Generated programs are plentiful, so a few cases of many are worth more than many cases of a few."""
_CASES_CORPUS, _FEWEST_CASES = 48, 2
"""A visit's cases are shared among all passes, with at least the latter for each. The next visit draws others."""
_WHOLE_PASSES_SURVEYED = 6
"""Asking whether such a pass applies costs as much as running it."""
_CHAINED = 0.3
"""The share of generated programs on which a second pass follows a first."""
_SIMPLIFIED, _RAISED = 0.2, 0.35
"""The shares of programs that are first simplified or raised to regions, which is what some passes expect."""
_ALWAYS_APPLY = ("simplify", "greedy_fuse", "auto_optimize", "codegen")


def split(steps: Steps) -> Data:
    """The steps as a request has them."""
    return {
        "setup": [step.name for step in steps if step.match == SETUP],
        "steps": [[step.name, step.match] for step in steps if step.match != SETUP],
    }


@dataclass(frozen=True)
class CasePlanner:
    """Asks the guest which of some passes match, and shares a few cases out among those."""

    survey: Survey
    weights: Mapping[str, float]
    """Of the passes to choose from."""
    rng: Random
    pattern_sizes: Mapping[str, int]
    """For each pass that applies at a match, how many nodes it matches."""
    campaign_passes: int

    def for_corpus(self, subject: Subject) -> list[Steps]:
        names = self._drawn()
        found = self._cases((), names, len(names))
        # Simplifying costs more than all the matching. It goes by the visit, so that its rounds share the result.
        is_simplified = Random(subject.inputs.get("seed", 0)).random() < _SIMPLIFIED
        is_worth_it = is_simplified or self._has_few_passes or subject.format == PYTHON
        if is_worth_it and (matched := [name for name in names if name in self.pattern_sizes]):
            found += self._further((PassStep("simplify", SETUP),), matched)
        each = max(_CASES_CORPUS // self.campaign_passes, _FEWEST_CASES)
        return self._shared_out(found, _FEWEST_CASES if subject.is_near_miss else each)

    def for_generated(self, has_regions: bool) -> list[Steps]:
        """`has_regions`: this DaCe's loops and branches are regions, into which generated ones must first be raised."""
        names = self._drawn()
        found = self._cases(self._setup(has_regions), names, _WHOLE_PASSES_SURVEYED)
        firsts = [steps for steps in found if steps[-1].match is not None]
        if firsts and len(self.weights) > 1 and self.rng.random() < _CHAINED:
            # Many transformations match only what another leaves, as MapCollapse does after MapExpansion.
            seen = {steps[-1] for steps in found}
            found += [each for each in self._further(self.rng.choice(firsts), names) if each[-1] not in seen]
        return self._shared_out(found, _CASES_GENERATED)[:_CASES_GENERATED]

    @property
    def _has_few_passes(self) -> bool:
        return self.campaign_passes <= _CASES_GENERATED

    def _drawn(self) -> list[str]:
        drawn = [name for name, weight in self.weights.items() if self.rng.random() < weight]
        return drawn or [self.rng.choice(list(self.weights))]

    def _setup(self, has_regions: bool) -> Steps:
        draw = self.rng.random()
        if draw < _SIMPLIFIED and self.pattern_sizes:
            return (PassStep("simplify", SETUP),)
        return (PassStep(RAISING, SETUP),) if draw > 1 - _RAISED and has_regions else ()

    def _further(self, first: Steps, names: Sequence[str]) -> list[Steps]:
        try:
            return self._cases(first, names, 1)
        except Unusable:  # The first steps fail, and their own case shows that.
            return []

    def _cases(self, first: Steps, names: Sequence[str], wholes: int) -> list[Steps]:
        whole = [name for name in names if name not in self.pattern_sizes]
        whole = self.rng.sample(whole, min(wholes, len(whole)))
        # Asking whether a whole pass applies costs as much as running it, which pays only if there is a choice.
        unasked = [name for name in whole if name in _ALWAYS_APPLY or len(names) == 1 or self._has_few_passes]
        asked = [name for name in names if name in self.pattern_sizes or (name in whole and name not in unasked)]
        matches = {**{name: [None] for name in unasked}, **(self.survey(first, asked) if asked else {})}
        return [(*first, PassStep(name, match)) for name, keys in matches.items() for match in keys]

    def _shared_out(self, cases: list[Steps], each: int) -> list[Steps]:
        """One case of each pass in turn. A larger pattern matches more rarely, so it tends to come first."""
        by_pass: dict[str, list[Steps]] = {}
        for steps in self.rng.sample(cases, len(cases)):
            by_pass.setdefault(steps[-1].name, []).append(steps)

        def delay(name: str) -> float:
            return self.rng.expovariate(max(self.weights[name], 1) * max(self.pattern_sizes.get(name, 2), 1) ** 2)

        turns = itertools.zip_longest(*(by_pass[name][:each] for name in sorted(by_pass, key=delay)))
        return [steps for turn in turns for steps in turn if steps is not None]
