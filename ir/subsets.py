"""Ranges, and the boxes of elements that they span."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from math import gcd

from anyorder.ir.algebra import Facts, difference, maximum, minimum, product, proves_le, proves_lt, simplify
from anyorder.ir.errors import ParseError
from anyorder.ir.expr import ONE, Expr, Printed, call
from anyorder.ir.formats.syntax import ExprLike, as_expr, convert, parse_tree, refusal
from anyorder.ir.limits import MAX_RANK


class Range(Printed):
    """Python's `range(start, stop, step)`: the end is exclusive, and the step may be negative. Immutable.

    The three parts are kept in normal form. `Range(i)` is the single index `i`.
    """

    __slots__ = ("is_index", "names", "size", "start", "step", "stop")

    def __init__(self, start: ExprLike, stop: ExprLike | None = None, step: ExprLike = ONE) -> None:
        self.start = simplify(as_expr(start))
        self.stop = simplify(self.start + 1 if stop is None else as_expr(stop))
        self.step = simplify(as_expr(step))
        self.names = tuple(dict.fromkeys(self.start.names + self.stop.names + self.step.names))
        self.text = f"{self.start}:{self.stop}" if self.step == ONE else f"{self.start}:{self.stop}:{self.step}"
        span = self.stop - self.start
        #: The number of elements. For an empty range this may be negative.
        self.size = simplify(span if self.step == ONE else call("ceil_div", span, self.step))
        #: Whether it has one element whatever the symbols are.
        self.is_index = self.size == ONE
        if self.is_index and self.step == ONE:
            self.text = self.start.text

    @property
    def last(self) -> Expr:
        return _last(self)

    def at(self, position: Expr) -> Expr:
        return simplify(self.start + position * self.step)

    def bounds(self, facts: Facts | None = None) -> tuple[Expr, Expr]:
        """Inclusive limits that no element lies outside."""
        if (self.step.integer or 0) > 0:
            return self.start, self.last if self.size.integer is not None else simplify(self.stop - 1)
        if (self.step.integer or 0) < 0:
            return self.last if self.size.integer is not None else simplify(self.stop + 1), self.start
        return minimum(self.start, self.stop + 1, facts), maximum(self.start, self.stop - 1, facts)

    def substitute(self, values: Mapping[str, Expr]) -> Range:
        if not any(name in values for name in self.names):
            return self
        return Range(self.start.substitute(values), self.stop.substitute(values), self.step.substitute(values))

    def covers(self, other: Range, facts: Facts | None = None) -> bool:
        """True only if every element of `other` is surely one of these."""
        if self == other:
            return True
        step, gap = self.step.integer, difference(other.start, self.start)
        other_step = 0 if other.is_index else other.step.integer
        aligned = step and gap is not None and other_step is not None and gap % step == other_step % step == 0
        if step not in (1, -1) and not aligned:
            return False
        (low, high), (other_low, other_high) = self.bounds(facts), other.bounds(facts)
        return proves_le(low, other_low, facts) and proves_le(other_high, high, facts)

    def may_overlap(self, other: Range, facts: Facts | None = None) -> bool:
        """False only if the two surely share no element."""
        (low, high), (other_low, other_high) = self.bounds(facts), other.bounds(facts)
        if proves_lt(high, other_low, facts) or proves_lt(other_high, low, facts):
            return False
        period = gcd(*(0 if part.is_index else part.step.integer or 1 for part in (self, other)))
        gap = difference(self.start, other.start)
        return gap is None or period == 0 or gap % period == 0


class Subset(Printed):
    """One range for each dimension. Its elements are visited in row-major order. Immutable."""

    __slots__ = ("names", "ranges")

    def __init__(self, ranges: Iterable[Range] = ()) -> None:
        self.ranges = tuple(ranges)
        self.names = tuple(dict.fromkeys([name for part in self.ranges for name in part.names]))
        self.text = ", ".join([part.text for part in self.ranges])

    def __len__(self) -> int:
        return len(self.ranges)

    def __iter__(self) -> Iterator[Range]:
        return iter(self.ranges)

    def __getitem__(self, dimension: int) -> Range:
        return self.ranges[dimension]

    @property
    def shape(self) -> tuple[Expr, ...]:
        return tuple(part.size for part in self.ranges)

    @property
    def size(self) -> Expr:
        return _size(self)

    @property
    def is_element(self) -> bool:
        return all(part.is_index for part in self.ranges)

    def substitute(self, values: Mapping[str, Expr]) -> Subset:
        if not any(name in values for name in self.names):
            return self
        return Subset(part.substitute(values) for part in self.ranges)

    def covers(self, other: Subset, facts: Facts | None = None) -> bool:
        """True only if every element of `other` is surely one of these."""
        return len(self) == len(other) and all(a.covers(b, facts) for a, b in zip(self, other, strict=True))

    def may_overlap(self, other: Subset, facts: Facts | None = None) -> bool:
        """False only if the two surely share no element."""
        return len(self) != len(other) or all(a.may_overlap(b, facts) for a, b in zip(self, other, strict=True))

    def hull(self, other: Subset, facts: Facts | None = None) -> Subset:
        """A subset that covers both."""
        return Subset(_hull(a, b, facts) for a, b in zip(self, other, strict=True))


@lru_cache(maxsize=8192)
def _last(span: Range) -> Expr:
    return span.at(span.size - 1)


@lru_cache(maxsize=8192)
def _size(subset: Subset) -> Expr:
    return product(subset.shape)


def _hull(first: Range, second: Range, facts: Facts | None) -> Range:
    if first == second:
        return first
    (low, high), (other_low, other_high) = first.bounds(facts), second.bounds(facts)
    return Range(minimum(low, other_low, facts), maximum(high, other_high, facts) + 1)


def corner(subset: Subset, last: bool = False) -> Subset:
    """A subset's first element, or its last."""
    return Subset(Range(span.last if last else span.start) for span in subset)


@lru_cache(maxsize=8192)
def parse_subset(text: str) -> Subset:
    """Read `0:N, i, 1:8:2`. A range needs both of its ends."""
    prefix = "_["
    try:
        tree = parse_tree(f"{prefix}{text}]")
        if not isinstance(tree, ast.Subscript) or not isinstance(tree.value, ast.Name):
            raise refusal(tree, "expected ranges separated by commas")
        parts = tree.slice.elts if isinstance(tree.slice, ast.Tuple) else [tree.slice]
        if not 1 <= len(parts) <= MAX_RANK:
            raise refusal(tree, f"expected 1 to {MAX_RANK} dimensions")
        return Subset([_range(part) for part in parts])
    except ParseError as error:
        raise ParseError(error.reason, error.line, max(error.column - len(prefix), 1)) from None


def _range(tree: ast.expr) -> Range:
    if not isinstance(tree, ast.Slice):
        return Range(convert(tree))
    if tree.lower is None or tree.upper is None:
        raise refusal(tree, "a range needs a start and an end")
    return Range(convert(tree.lower), convert(tree.upper), ONE if tree.step is None else convert(tree.step))
