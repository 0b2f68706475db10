"""The order in force, and the record of the choices made under it."""

from __future__ import annotations

import contextlib
import itertools
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from .native import real_hash
from .rules import BASE, BY_CONTENT, MANY, Rule, mix
from .sites import Site, by_key, visit

MAX_LISTED_CHOICES = 64  # The host tries every order only where there are far fewer choices than this.
VISIT = " @ visit "  # In `seen_by`, between a site and the checksum of one chain of callers.

_serials = itertools.count()


class SiteCounts:
    """What happened at one site in one run."""

    __slots__ = ("changed", "count", "largest", "rule", "site")

    def __init__(self, site: Site, rule: Rule) -> None:
        self.site, self.rule = site, rule
        self.count = self.largest = self.changed = 0

    def to_data(self) -> list[Any]:
        """The fields of the host's `SiteUse`."""
        return [self.count, self.largest, self.changed, self.site.source, self.site.inside, self.site.is_users]


class RunningOrder:
    """One run under one order. `order` is the data form of the host's `Order`."""

    def __init__(self, order: Mapping[str, Any], detail: bool = False) -> None:
        self.serial = next(_serials)
        self.rules = {entry["site"]: Rule.from_data(entry) for entry in order.get("sites", ())}
        self.default = Rule.from_data(order["default"]) if "default" in order else BASE
        self.wants_stored_order = any(rule.kind == "native" for rule in (self.default, *self.rules.values()))
        self.seen_by = frozenset(order["seen_by"]) if "seen_by" in order else None
        self.tells_visits_apart = any(VISIT in entry for entry in self.seen_by or ())
        self.order = order
        self.is_rehearsal = bool(order.get("rehearsal"))
        self.native = bool(order.get("native"))
        self.bare_numbers = bool(order.get("bare_numbers"))
        self.detail = detail
        self.follows_consumers = detail or self.seen_by is not None
        self.uses: dict[str, SiteCounts] = {}
        self.choices: list[tuple[str, int, int]] = []
        self.fast_paths: dict[Any, Any] = {}  # For `sets`: shortcuts at the sites that have met very many.
        self.signature = 0
        self.inherited = False  # Met a collection whose order was settled before this run.
        self.evidence: dict[str, Any] = {}
        self.thread = threading.get_ident()  # Only this thread meets its collections in the same sequence every time.
        self.child: int | None = None  # In a program that the target has started: what tells it from the others.
        self.mailbox: str | None = None  # Where the run's worker processes report.
        self.post: Callable[[str], None] | None = None  # In a worker: report what is new at this site.

    def use(self, key: str) -> SiteCounts:
        use = self.uses.get(key)
        if use is None:
            use = self.uses[key] = SiteCounts(by_key[key], self.rules.get(key, self.default))
        return use

    def permutation(
        self, site: Site, size: int, number: int | None = None, stored: Sequence[int] | None = None
    ) -> tuple[int, Sequence[int] | None]:
        """Decide the order of the next collection at `site`: its number there, and its permutation.

        Threads and workers race for the next number, so they give each collection a `number` of its own. `stored` is
        the permutation in which CPython has it, which is needed if `wants_stored_order`.
        """
        use = self.uses.get(site.key) or self.use(site.key)
        if number is None and self.child is not None:  # Every child counts from 0, yet gets orders of its own.
            number = BY_CONTENT + (mix(self.child, min(use.count, MANY), size) >> 32)
        occurrence = use.count if number is None else number
        use.count += 1
        if size > use.largest:
            use.largest = size
        if len(self.choices) <= MAX_LISTED_CHOICES:
            self.choices.append((site.key, occurrence, size))
        wanted = None if use.rule is BASE else use.rule.permutation(site.salt, occurrence, size)
        if stored is not None and use.rule.kind == "native" and use.rule.touches(occurrence):
            wanted = stored
        positions = None if wanted is None else tuple(wanted)
        is_changed = positions and (positions[0] or positions != tuple(range(size)))
        if is_changed:
            use.changed += 1
            self.signature = real_hash((self.signature, site.salt, occurrence, positions))
        if self.post:
            self.post(site.key)
        return occurrence, positions if is_changed else None

    def numbers(self, key: str) -> Rule:
        """The rule for a source of arbitrary numbers, which has no size."""
        use = self.use(key)
        if not use.count and use.rule.kind != "base":
            use.changed = 1
            self.signature = real_hash((self.signature, len(self.uses), use.rule.salt()))
        use.count += 1
        if self.post:
            self.post(key)
        return use.rule

    def shows(self, consumer: Site | None) -> bool:
        if self.seen_by is None or consumer is None:
            return self.seen_by is None
        return consumer.key in self.seen_by or (
            self.tells_visits_apart and f"{consumer.key}{VISIT}{visit(sys._getframe())}" in self.seen_by
        )

    def trace(self) -> dict[str, Any]:
        return {
            "sites": {key: use.to_data() for key, use in self.uses.items()},
            "choices": self.choices if len(self.choices) <= MAX_LISTED_CHOICES else None,
            "signature": self.signature,
            "inherited": self.inherited,
        }


class _InForce:
    """The running order, and the earlier ones whose choices still stand."""

    __slots__ = ("paused", "settled", "variant")

    def __init__(self) -> None:
        self.variant = RunningOrder({"native": True})
        self.paused = 0
        self.settled: dict[int, None] = {}


state = _InForce()


def begin(order: Mapping[str, Any], detail: bool = False) -> RunningOrder:
    state.variant = RunningOrder(order, detail)
    return state.variant


def settle() -> None:
    """Makes the collections ordered so far keep their orders in later runs, since lists made from them live on too."""
    state.settled[state.variant.serial] = None


@contextlib.contextmanager
def paused() -> Iterator[None]:
    """Keep the base order and record nothing, for code that is not under test."""
    state.paused += 1
    try:
        yield
    finally:
        state.paused -= 1
