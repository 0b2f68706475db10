"""What blame finds: two orders that differ as little as possible, and the lines that let the difference out."""

from __future__ import annotations

from dataclasses import dataclass, replace

from anyorder.harness.engine.order import Order
from anyorder.harness.findings import OrderClass, Place, SwappedPair
from anyorder.harness.guest.core.sites import Source


@dataclass(frozen=True)
class Cause:
    """`failing` differs from `passing` at `sites` alone. A cause with no `key` turned out to be our own doing."""

    failing: Order
    passing: Order
    order: OrderClass
    sites: tuple[str, ...] = ()
    key: tuple[str, ...] = ()  # Names the blamed code, without line numbers. The finding's id is made from it.
    places: tuple[Place, ...] = ()
    failing_order: str = ""
    passing_order: str = ""
    consumers: tuple[str, ...] = ()  # The sites at which the order gets into the outcome; often `sites` themselves.
    ranks_by_age: bool = False  # Some of the elements differ in nothing but when they were made.
    swap: SwappedPair | None = None
    sources: tuple[Source, ...] = ()  # What is arbitrary at each of `sites`.
    inside: tuple[str, ...] = ()  # The packages that take the order when chosen code calls them.
    modules: tuple[str, ...] = ()  # Those of the blamed lines.
    elements: tuple[str, ...] = ()  # Those that `failing_order` shows.
    operand: str = ""  # Which set on the blamed line, by its name or expression.
    other_operands: tuple[tuple[int, ...], ...] = ()  # For each other set on the site's line, its occurrences.

    def swapped(self) -> Cause:
        """With the failing and the passing order exchanged."""
        return replace(
            self,
            failing=self.passing,
            passing=self.failing,
            failing_order=self.passing_order,
            passing_order=self.failing_order,
            swap=self.swap and replace(self.swap, first=self.swap.second, second=self.swap.first),
        )
