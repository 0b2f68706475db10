"""What a campaign has learnt of its passes: what it has reached in them, and small programs in which they apply."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from anyorder.fuzz.model import Case, Subject

_PARENTS_PER_PASS = 24
"""Old ones give way, so that near misses drift."""
_LEAST_NEED = 0.05
"""A pass may lack a check altogether, which nothing here can see."""


@dataclass
class Feedback:
    """Its size is bounded by that of the passes."""

    hits: Counter[str] = field(default_factory=Counter)
    """For each branch and each verdict of a check, how many programs reached it."""
    parents: dict[str, list[Subject]] = field(default_factory=dict)
    """By pass, the latest last."""

    def keep(self, parents: Sequence[Case]) -> None:
        for case in parents:
            kept = self.parents.setdefault(case.steps[0].name, [])
            kept[:] = [*kept, case.subject][-_PARENTS_PER_PASS:]

    def need(self, name: str, checks: Sequence[str]) -> float:
        """A check that has seldom refused anything guards a hazard that the programs have seldom had."""
        return _LEAST_NEED + sum(1 / (1 + self.hits[f"{name} check {check} False"]) ** 3 for check in checks)
