"""What a campaign has learnt of its passes: what it has reached in them, and what made their rules fire."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from random import Random

from anyorder.fuzz.model import LESSON

_TOPICS_PER_PROGRAM, _LESSONS_PER_TOPIC = 5, 3
"""A program has room for about five patterns, and those of one topic are the likeliest to get in each other's way."""
_PATIENCE = 100
"""A generator uses few of the lessons that it is given. One that recurs less often than once in so many was chance."""


@dataclass
class Feedback:
    """Counts what the runs reached, and draws lessons for the generator from that."""

    hits: Counter[str] = field(default_factory=Counter)
    """For each lesson, branch and verdict of a check, how many programs met it. Only lessons steer."""
    given: Counter[str] = field(default_factory=Counter)
    """How often each lesson went to the generator."""

    def lessons(self, rng: Random) -> Iterator[tuple[str, ...]]:
        """A few for each new program. Topics that hold up get one share each, so that a rule that seldom fires is
        tried as often as any."""
        topics: dict[str, dict[str, float]] = {}
        for item, hits in sorted(self.hits.items()):
            if (lesson := item.removeprefix(LESSON)) != item:
                credit = min(_PATIENCE * hits / (self.given[lesson] + 1), 1.0) ** 2
                topics.setdefault(lesson.partition(":")[0], {})[lesson] = credit
        tables = [(list(table), list(table.values())) for table in topics.values()]
        shares = [max(credits) for _, credits in tables]
        while True:
            chosen = rng.choices(tables, shares, k=_TOPICS_PER_PROGRAM) if tables else ()
            lessons = tuple(lesson for table in chosen for lesson in rng.choices(*table, k=_LESSONS_PER_TOPIC))
            self.given.update(lessons)
            yield lessons
