"""Index arithmetic for the generator: linear expressions, rectangular windows, and proofs about them.

This shares nothing with the passes' subset analysis, so one mistake cannot hide in both.
"""

from __future__ import annotations

from math import prod
from typing import NamedTuple


class Variable(NamedTuple):
    """A symbol or a map parameter. Its bounds are inclusive and mention only older variables.

    Its role is "size" (fixed for the whole run), "counter" (of a loop or a map) or "assigned" (on transitions).
    """

    age: int
    role: str
    low: Linear
    high: Linear

    @property
    def width(self) -> Linear:
        return self.high.plus(self.low, -1)


class Linear(NamedTuple):
    """`constant` plus a sum of variables times coefficients, oldest variable first."""

    constant: int
    terms: tuple[tuple[Variable, int], ...] = ()

    def plus(self, other: Linear, times: int = 1) -> Linear:
        constant = self.constant + times * other.constant
        if not other.terms:
            return Linear(constant, self.terms)
        merged = {variable.age: (variable, factor) for variable, factor in self.terms}
        for variable, factor in other.terms:
            merged[variable.age] = (variable, merged.get(variable.age, (variable, 0))[1] + times * factor)
        return Linear(constant, tuple(merged[age] for age in sorted(merged) if merged[age][1]))

    def shifted(self, amount: int) -> Linear:
        return Linear(self.constant + amount, self.terms)

    def least(self) -> int:
        """A lower bound, found by putting in each variable's worst bound, youngest first."""
        value = self
        while value.terms:
            variable, factor = value.terms[-1]
            value = Linear(value.constant, value.terms[:-1]).plus(variable.low if factor > 0 else variable.high, factor)
        return value.constant

    def most(self) -> int:
        return -ZERO.plus(self, -1).least()

    def at_most(self, other: Linear) -> bool:
        """Whether `self <= other` surely holds."""
        if self.terms == other.terms:
            return self.constant <= other.constant
        return other.plus(self, -1).least() >= 0


ZERO = Linear(0)
ONE = Linear(1)


def value_of(variable: Variable) -> Linear:
    return Linear(0, ((variable, 1),))


class Span(NamedTuple):
    """`length` indices of one dimension, from `start` and `step` apart. The length is at least 1."""

    start: Linear
    length: Linear = ONE
    step: int = 1

    def at(self, position: Linear) -> Linear:
        return self.start.plus(position, self.step)

    @property
    def last(self) -> Linear:
        return self.start if self.length == ONE else self.at(self.length.shifted(-1))

    def covers(self, other: Span) -> bool:
        if self == other:
            return True
        return self.step == 1 and self.start.at_most(other.start) and other.last.at_most(self.last)

    def misses(self, other: Span) -> bool:
        return self.last.shifted(1).at_most(other.start) or other.last.shifted(1).at_most(self.start)


Window = tuple[Span, ...]
Shape = tuple[Linear, ...]


def whole(shape: Shape) -> Window:
    return tuple(Span(ZERO, size) for size in shape)


def shape_of(window: Window) -> Shape:
    return tuple(span.length for span in window)


def squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != ONE)


def is_static(shape: Shape) -> bool:
    """Whether a container may have this shape."""
    return all(variable.role == "size" for size in shape for variable, _ in size.terms)


def most_elements(shape: Shape) -> int:
    return prod(size.most() for size in shape)


def covers(outer: Window, inner: Window) -> bool:
    return all(a.covers(b) for a, b in zip(outer, inner, strict=True))


def may_overlap(first: Window, second: Window) -> bool:
    return first == second or not any(a.misses(b) for a, b in zip(first, second, strict=True))


def variables_of(window: Window) -> list[Variable]:
    return [variable for span in window for variable, _ in span.start.terms + span.length.terms]


def swept(window: Window, variable: Variable) -> Window | None:
    """What a window passes over as a variable takes every value within its bounds, if that is a window too."""
    if variables_of(window).count(variable) != 1:
        return None
    axis = next((axis for axis, span in enumerate(window) if (variable, 1) in span.start.terms), None)
    if axis is None or window[axis].length != ONE:
        return None
    start = window[axis].start.plus(value_of(variable), -1).plus(variable.low)
    return (*window[:axis], Span(start, variable.width.shifted(1)), *window[axis + 1 :])


def joined(first: Window, second: Window) -> Window | None:
    """The window that two make up, if they lie end to end in one dimension and agree in the others."""
    differing = [axis for axis, (a, b) in enumerate(zip(first, second, strict=True)) if a != b]
    if len(differing) != 1:
        return None
    axis = differing[0]
    for a, b in ((first[axis], second[axis]), (second[axis], first[axis])):
        if a.step == b.step == 1 and a.last.shifted(1) == b.start:
            return (*first[:axis], Span(a.start, a.length.plus(b.length)), *first[axis + 1 :])
    return None
