"""What a campaign has learnt of its passes: what it has reached in them, and small programs in which they apply."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from anyorder.fuzz.targets import Case, Subject

_SPECIMENS_PER_PASS = 24
_LEAST_NEED = 0.05


@dataclass
class Feedback:
    """Its size is bounded by that of the passes."""

    hits: Counter[str] = field(default_factory=Counter)
    """For each branch and each verdict of a check, how many programs reached it."""
    specimens: dict[str, list[Subject]] = field(default_factory=dict)
    """By pass, the latest last."""

    def keep(self, specimens: Sequence[Case]) -> None:
        for case in specimens:
            kept = self.specimens.setdefault(case.steps[0].name, [])
            kept[:] = [*kept, case.subject][-_SPECIMENS_PER_PASS:]

    def need(self, name: str, checks: Sequence[str]) -> float:
        """A check that has seldom refused anything guards a hazard that the programs have seldom had."""
        return _LEAST_NEED + sum(1 / (1 + self.hits[f"{name} check {check} False"]) ** 3 for check in checks)
