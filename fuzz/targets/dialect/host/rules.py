"""The smallest set of a pass's rules that still gives a failure."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from anyorder.fuzz.model import Case, Evidence, PassStep, RunResult
from anyorder.harness.blame.minimise import smallest_subset

_GUESSES = 4
"""A search among fifty rules takes about eight runs."""


class RuleSets:
    """Most failures have a cause that was met before, so the sets found earlier are tried first."""

    def __init__(self) -> None:
        self._found: defaultdict[tuple[str, ...], Counter[tuple[str, ...]]] = defaultdict(Counter)

    def smallest(
        self, found: Evidence, rules: Sequence[str], observe: Callable[[Case], RunResult]
    ) -> tuple[list[str], RunResult | None]:
        """With what they give. There are none if it fails with all of them off."""
        *earlier, last = found.case.steps

        @cache
        def failing(chosen: tuple[str, ...]) -> RunResult | None:
            result = observe(replace(found.case, steps=(*earlier, PassStep(f"{last.name}:{'+'.join(chosen)}"))))
            return result if result.failure and result.failure.symptom[1:] == found.failure.symptom[1:] else None

        def suffices(chosen: Sequence[str]) -> bool:
            return failing(tuple(rule for rule in rules if rule in chosen)) is not None

        if suffices(()):
            return [], failing(())
        known = self._found[found.failure.symptom]
        guesses = [found.rules, *(each for each, _ in known.most_common(_GUESSES))]
        guess = next(filter(suffices, guesses), rules)
        needed = smallest_subset(guess, suffices)
        known[ordered := tuple(rule for rule in rules if rule in needed)] += 1
        return list(ordered), failing(ordered)
