"""Keeps the programs that reach what few others do, as parents for mutation."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from random import Random

from anyorder.fuzz.campaign.tasks import Reached

_RARE = 0.05
"""What at most this share of the programs reaches is worth more visits."""


@dataclass
class Feedback:
    """One program is kept for each thing reached, so memory is bounded by the size of the passes."""

    hits: Counter[str] = field(default_factory=Counter)
    keepers: dict[str, int] = field(default_factory=dict)
    programs: dict[int, tuple[int, ...]] = field(default_factory=dict)
    seen: int = 0

    def learn(self, batch: list[Reached]) -> None:
        for reached in batch:
            self.seen += 1
            self.hits.update(reached.coverage)
            better = [feature for feature in reached.coverage if self._deserves(reached, feature)]
            if better:
                self.programs[self.seen] = reached.choices
                self.keepers.update(dict.fromkeys(better, self.seen))
        self.programs = {number: self.programs[number] for number in sorted(set(self.keepers.values()))}

    def _deserves(self, reached: Reached, feature: str) -> bool:
        # The newest wins, so that mutation walks on and does not circle one program.
        return bool(reached.choices) and self._is_rare(feature)

    def _is_rare(self, feature: str) -> bool:
        return self.hits[feature] <= max(_RARE * self.seen, 2)

    def parents(self, count: int, weights: dict[str, float], rng: Random) -> list[tuple[tuple[int, ...], str]]:
        """Choices to mutate, each with the pass that it was kept for. The rarer its feature, the likelier."""
        rare = sorted(filter(self._is_rare, self.keepers))
        if not rare:
            return []
        odds = [weights.get(_owner(feature), 1.0) / self.hits[feature] for feature in rare]
        return [(self.programs[self.keepers[feature]], _owner(feature)) for feature in rng.choices(rare, odds, k=count)]


def _owner(feature: str) -> str:
    return feature.partition(" ")[0]
