"""What a campaign has learnt of its passes: what it has reached in them, and small programs in which they apply."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from random import Random

from anyorder.fuzz.model import LESSON, Case, Subject

_PARENTS_PER_PASS = 24
"""Old ones give way, so that near misses drift."""
_LESSONS_PER_PROGRAM = 4
"""A program has room for about that many patterns."""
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

    def lessons(self, rng: Random) -> Iterator[tuple[str, ...]]:
        """A few for each new program. All topics get one share, so that a rule that seldom fires is tried as often as
        any. Within a topic, what has recurred is less likely to be chance, but must not crowd out what is new."""
        topics: dict[str, dict[str, float]] = {}
        for item, hits in sorted(self.hits.items()):
            if item.startswith(LESSON):
                topics.setdefault(item.partition(":")[0], {})[item.removeprefix(LESSON)] = hits**0.5
        tables = [(list(table), list(table.values())) for table in topics.values()]
        while True:
            chosen = rng.choices(tables, k=_LESSONS_PER_PROGRAM) if tables else ()
            yield tuple(rng.choices(*table)[0] for table in chosen)

    def need(self, name: str, checks: Sequence[str]) -> float:
        """A check that has seldom refused anything guards a hazard that the programs have seldom had."""
        return _LEAST_NEED + sum(1 / (1 + self.hits[f"{name} check {check} False"]) ** 3 for check in checks)
