"""What a campaign has learnt of its passes: what it has reached in them, and what made their rules fire."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from random import Random

from anyorder.fuzz.model import LESSON

_LESSONS_PER_PROGRAM = 4
"""A program has room for about that many patterns."""


@dataclass
class Feedback:
    """Its size is bounded by that of the passes."""

    hits: Counter[str] = field(default_factory=Counter)
    """For each branch and each verdict of a check, how many programs reached it. These serve the report alone."""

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
