"""How one site departs from the base order. The host and the guest share this file, so they cannot disagree."""

from __future__ import annotations

import itertools
import random
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

KINDS = ("base", "reverse", "shuffle", "same-shuffle", "first", "exact", "native")
MANY = 20_000  # Collections at one site in one run. All later ones of one size are shuffled alike, which is quicker.
BY_CONTENT = 1 << 40  # From here up are the numbers that threads and workers give their collections.

_MASK = (1 << 64) - 1
_TABLES = [list(itertools.permutations(range(size))) for size in range(7)]
# `Random.random` gives one stream for one seed in every release of Python, which `shuffle` does not promise.
_stream = random.Random(0)
_noise: list[float] = []
_NOISE_OFFSETS = 4096


def mix(*parts: int) -> int:
    """A well-spread 64-bit function of some integers, the same in every process."""
    state = 0
    for part in parts:
        state = ((state ^ part) * 0xD1342543DE82EF95 + 0x9E3779B97F4A7C15) & _MASK
        state ^= state >> 29
    state = (state * 0xBF58476D1CE4E5B9) & _MASK
    return state ^ (state >> 32)


def _shuffled(size: int, salt: int) -> Sequence[int]:
    if size < len(_TABLES):
        table = _TABLES[size]
        return table[salt % len(table)]
    _noise.extend(_stream.random() for _ in range(size + _NOISE_OFFSETS - len(_noise)))
    start = salt % _NOISE_OFFSETS
    return sorted(range(size), key=_noise[start : start + size].__getitem__)


class Rule(NamedTuple):
    """A way to reorder the collections met at a site. They are numbered from 0 as they are met.

    `reverse` turns each round; `shuffle` gives each its own random order for the seed `value`; `same-shuffle` gives
    all of one size the same; `first` moves element `value` to the front; `exact` looks each up in `positions`.
    `native` gives a set the order that CPython has it in, and `hash()` its real value, so it follows the hash seed.
    With `only`, just those collections are touched.
    """

    kind: str = "base"
    value: int = 0
    only: tuple[int, ...] | None = None
    positions: tuple[tuple[int, tuple[int, ...]], ...] = ()

    def touches(self, occurrence: int) -> bool:
        return self.only is None or occurrence in self.only

    def permutation(self, site_salt: int, occurrence: int, size: int) -> Sequence[int] | None:
        """Which base position comes first, second and so on; None for the base order."""
        kind = self.kind
        if kind in ("base", "native") or not self.touches(occurrence):
            return None
        if kind == "shuffle":
            return _shuffled(
                size, mix(self.value, site_salt, MANY if MANY < occurrence < BY_CONTENT else occurrence, size)
            )
        if kind == "same-shuffle":
            return _shuffled(size, mix(self.value, size))
        if kind == "reverse":
            return range(size - 1, -1, -1)
        if kind == "first":
            leader = self.value % size
            return [leader, *range(leader), *range(leader + 1, size)]
        listed = dict(self.positions).get(occurrence)
        return listed if listed is not None and len(listed) == size else None

    def salt(self) -> int:
        """What this rule means for a source of arbitrary numbers. 0 is the base."""
        return 0 if self.kind in ("base", "native") else mix(KINDS.index(self.kind), self.value)

    def to_data(self) -> dict[str, Any]:
        data: dict[str, Any] = {"rule": self.kind}
        if self.value:
            data["value"] = self.value
        if self.only is not None:
            data["only"] = list(self.only)
        if self.positions:
            data["positions"] = {str(occurrence): list(order) for occurrence, order in self.positions}
        return data

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Rule:
        if data["rule"] not in KINDS:
            raise ValueError(f"unknown rule {data['rule']!r}; the rules are {', '.join(KINDS)}")
        positions = tuple((int(key), tuple(map(int, order))) for key, order in data.get("positions", {}).items())
        for _, order in positions:
            if sorted(order) != list(range(len(order))):
                raise ValueError(f"positions {list(order)} are not a permutation")
        only = tuple(map(int, data["only"])) if "only" in data else None
        return cls(data["rule"], int(data.get("value", 0)), only, positions)


BASE = Rule()
