"""Keeps the turns of one corpus program from running the same listing, also side by side or in several shards."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count, islice

from anyorder.fuzz.model import Case

_KEPT_TOGETHER = 48
"""The first listings are the most telling, and only the shard that a program falls to is sure to meet it."""


def case_key(case: Case) -> str:
    """Tells apart the cases of one program."""
    return ", ".join(step.name if step.match is None else f"{step.name} at {step.match}" for step in case.steps)


def is_case_of(key: str, pass_name: str) -> bool:
    """Whether the case with this key runs just that pass, whole or at one match."""
    return key == pass_name or key.startswith(f"{pass_name} at ")


def as_bits(numbers: Iterable[int]) -> int:
    return sum(1 << number for number in numbers)


@dataclass(frozen=True)
class TakenListings:
    """The numbered listings that have run, or that a turn which is still running may run. Each has one bit."""

    by_case: dict[str, int] = field(default_factory=dict)
    in_other_cases: int = 0
    share: tuple[int, int] = (0, 1)
    """This shard's place, counted from the one that the program falls to, and the number of shards."""

    @property
    def is_empty(self) -> bool:
        return not (self.by_case or self.in_other_cases)

    def first_free(self, key: str, how_many: int) -> list[int]:
        taken = self.by_case.get(key, self.in_other_cases)
        place, shards = self.share
        own = (number for number in count() if place == (0 if number < _KEPT_TOGETHER else number % shards))
        return list(islice((number for number in own if not taken >> number & 1), how_many))

    @classmethod
    def after(
        cls, done: Mapping[str, int], running: Iterable[TakenListings], per_turn: int, share: tuple[int, int] = (0, 1)
    ) -> TakenListings:
        """For a new turn. `running` holds what each of the turns that have not come back was given."""
        by_case, in_other_cases = dict(done), 0
        for turn in running:
            for key in by_case:
                by_case[key] |= as_bits(turn.first_free(key, per_turn))
            in_other_cases |= as_bits(cls({}, turn.in_other_cases, share).first_free("", per_turn))
        return cls(by_case, in_other_cases, share)
