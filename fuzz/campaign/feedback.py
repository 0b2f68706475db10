"""Keeps the programs that reach what few others do, as parents for mutation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from random import Random

from anyorder.fuzz.campaign.tasks import Reached

Parent = tuple[tuple[int, ...], str]
"""A program's choices, and the pass that it was kept for."""

_GROWTH = 1.1


@dataclass
class Feedback:
    """One program is kept for each thing reached, so memory is bounded by the size of the passes."""

    hits: Counter[str] = field(default_factory=Counter)
    keepers: dict[str, int] = field(default_factory=dict)
    programs: dict[int, tuple[int, ...]] = field(default_factory=dict)
    seen: int = 0

    def learn(self, batch: Sequence[Reached]) -> None:
        for reached in batch:
            self.seen += 1
            self.hits.update(reached.coverage)
            if reached.choices:
                self.programs[self.seen] = reached.choices
                self.keepers |= {feature: self.seen for feature in reached.coverage if self._succeeds(reached, feature)}
        self.programs = {number: self.programs[number] for number in sorted(set(self.keepers.values()))}

    def _succeeds(self, reached: Reached, feature: str) -> bool:
        # In a short program a mutation is likelier to hit what matters. Some growth is let through, or else all
        # mutations would circle the shortest for ever.
        keeper = self.keepers.get(feature)
        return keeper is None or len(reached.choices) <= _GROWTH * len(self.programs[keeper])

    def parents(self, count: int, weights: Mapping[str, float], rng: Random) -> list[Parent]:
        """Draws a pass by its weight, then one of the things reached in it: the rarer, the likelier."""
        features: dict[str, list[str]] = {}
        for feature in sorted(self.keepers):
            if (owner := feature.partition(" ")[0]) in weights:
                features.setdefault(owner, []).append(feature)
        owners = rng.choices(list(features), [weights[name] for name in features], k=count) if features else []
        return [(self._draw(features[owner], rng), owner) for owner in owners]

    def _draw(self, features: list[str], rng: Random) -> tuple[int, ...]:
        [feature] = rng.choices(features, [1 / self.hits[each] for each in features])
        return self.programs[self.keepers[feature]]
