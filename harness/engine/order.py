"""An order: everything that the engine decides for one run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from anyorder.harness.guest.core.rules import BASE, Rule

__all__ = ["BASE", "HASH_SEED", "STARTS", "VARIABLE", "Order", "Rule", "Start"]

Start = Literal["warm", "cold", "fresh"]
STARTS: tuple[Start, ...] = get_args(Start)  # Each is colder than the one before.
VARIABLE = ("graphs", "history")  # What `--vary` adds to the sources that are always varied.
HASH_SEED = 1
MAX_HASH_SEED = 2**32 - 1
MAX_CALLS_BEFORE = 11  # Enough for a counter to gain a digit, after which its names sort in another order.


def _one_of(name: str, value: object, allowed: Any) -> Any:
    """A stored value, which must be among those of the `Literal` type `allowed`."""
    if value not in get_args(allowed):
        raise ValueError(f"{name} is {value!r}, not one of {', '.join(get_args(allowed))}")
    return value


def _up_to(name: str, value: object, most: int) -> int:
    if type(value) is not int or not 0 <= value <= most:
        raise ValueError(f"{name} is {value!r}, not a number from 0 to {most}")
    return value


@dataclass(frozen=True)
class Order:
    """`Order()` is the base order.

    `start` says from where the run is forked: after a first run of the target (`warm`), after its import (`cold`), or
    not at all (`fresh`). Only a fresh run has its imports reordered, and only it can have another hash seed.
    """

    rules: tuple[tuple[str, Rule], ...] = ()
    default: Rule = BASE  # For the sites that `rules` does not name.
    start: Start = "warm"
    hash_seed: int = HASH_SEED
    seen_by: tuple[str, ...] | None = None  # If given, every other site or visit sees the base order.
    bare_numbers: bool = False  # id() and hash() return plain stand-ins, which also reach hex() and native code.
    view: tuple[tuple[str, int, int, int], tuple[str, ...] | None] | None = None
    """For blame only: two items of a graph site's collection, and the lines that see them as they are listed."""
    calls_before: int = 0  # Calls of the target that its process makes first, in the same order.
    restored: tuple[str, ...] | None = None  # The variables that are put back after those. None: do not look at any.

    def rule(self, site: str) -> Rule:
        return dict(self.rules).get(site, self.default)

    def with_rules(self, rules: Mapping[str, Rule]) -> Order:
        merged = {**dict(self.rules), **rules}
        kept = sorted((site, rule) for site, rule in merged.items() if rule != BASE or self.default != BASE)
        return replace(self, rules=tuple(kept))

    def following(self, other: Order, sites: Iterable[str]) -> Order:
        """This order, but the other one at these sites."""
        return self.with_rules({site: other.rule(site) for site in sites})

    def spelled_out(self, sites: Iterable[str]) -> Order:
        """The same order at these sites, and the base order everywhere else."""
        return replace(self, rules=(), default=BASE).following(self, sites)

    def to_data(self) -> dict[str, Any]:
        data: dict[str, Any] = {"start": self.start, "hash_seed": self.hash_seed}
        if self.bare_numbers:
            data["bare_numbers"] = True
        if self.default != BASE:
            data["default"] = self.default.to_data()
        if self.seen_by is not None:
            data["seen_by"] = list(self.seen_by)
        if self.view is not None:
            data["view"] = {"pair": self.view[0], "readers": self.view[1]}
        if self.calls_before:
            data["calls_before"] = self.calls_before
        if self.restored is not None:
            data["restored"] = list(self.restored)
        if self.rules:
            data["sites"] = [{"site": site, **rule.to_data()} for site, rule in self.rules]
        return data

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Order:
        return cls(
            rules=tuple(sorted((str(entry["site"]), Rule.from_data(entry)) for entry in data.get("sites", ()))),
            default=Rule.from_data(data["default"]) if "default" in data else BASE,
            start=_one_of("start", data.get("start", "warm"), Start),
            hash_seed=_up_to("hash_seed", data.get("hash_seed", HASH_SEED), MAX_HASH_SEED),
            seen_by=tuple(map(str, data["seen_by"])) if "seen_by" in data else None,
            bare_numbers=bool(data.get("bare_numbers")),
            calls_before=_up_to("calls_before", data.get("calls_before", 0), MAX_CALLS_BEFORE),
            restored=tuple(map(str, data["restored"])) if "restored" in data else None,
        )
