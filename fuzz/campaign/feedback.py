"""Keeps the programs that reach what few others do, as parents of further programs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from random import Random

from anyorder.fuzz.campaign.tasks import Reached
from anyorder.fuzz.generate.choices import split_pieces
from anyorder.fuzz.targets import Case, Subject

Parent = tuple[tuple[int, ...], str]
"""Choices to mutate, and the pass that they were kept for."""

_SPECIMENS_PER_PASS = 24
_LEAST_NEED = 0.05
_WHOLE_SHARE = 0.1
"""Most children take only their parent's mix of features. Those fail far more often than edited copies do."""
_WIDENINGS = (0.0, 0.3)
"""The chance that a child turns on each feature that its parent left out: a hazard often needs one more."""


def _steers(reached: str) -> bool:
    """Branches are only counted: parents that were kept for them measured no better than the others."""
    return " branch " not in reached


@dataclass
class Feedback:
    """One program is kept for each thing reached, so memory is bounded by the size of the passes."""

    hits: Counter[str] = field(default_factory=Counter)
    keepers: dict[str, int] = field(default_factory=dict)
    programs: dict[int, tuple[int, ...]] = field(default_factory=dict)
    seen: int = 0
    specimens: dict[str, list[Subject]] = field(default_factory=dict)
    """By pass, the latest last."""

    def learn(self, batch: Sequence[Reached]) -> None:
        for reached in batch:
            self.seen += 1
            # A child is kept only for what is new. Otherwise one family would soon hold every place.
            prizes = filter(_steers, reached.coverage)
            won = [each for each in prizes if not reached.is_child or each not in self.keepers]
            self.hits.update(reached.coverage)
            if reached.choices:
                self.programs[self.seen] = reached.choices
                self.keepers |= dict.fromkeys(won, self.seen)
        self.programs = {number: self.programs[number] for number in sorted(set(self.keepers.values()))}

    def keep(self, specimens: Sequence[Case]) -> None:
        for case in specimens:
            kept = self.specimens.setdefault(case.steps[0].name, [])
            kept[:] = [*kept, case.subject][-_SPECIMENS_PER_PASS:]

    def need(self, name: str, checks: Sequence[str]) -> float:
        """A check that has seldom refused anything guards a hazard that the programs have seldom had."""
        return _LEAST_NEED + sum(1 / (1 + self.hits[f"{name} check {check} False"]) ** 2 for check in checks)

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
        choices = self.programs[self.keepers[feature]]
        if rng.random() < _WHOLE_SHARE:
            return choices
        theme, *mix = split_pieces(choices)[0]
        widening = rng.choice(_WIDENINGS)
        return (theme, *(choice or int(rng.random() < widening) for choice in mix))
