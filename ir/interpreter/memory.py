"""Memory while a program runs. Every access is checked, and logged for the race detector.

Beside its value, each cell has a *derivation*: a hash of the code and the input elements that the value came from.
Two programs can reach one value by luck, as when `min` hides a wrong operand, but their derivations then differ.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from anyorder.ir.dtypes import DTYPES
from anyorder.ir.errors import ExecutionError
from anyorder.ir.evaluate import CONVERTERS, LOSSES, Env, closure, note_loss
from anyorder.ir.expr import Expr
from anyorder.ir.graph import State, Transition
from anyorder.ir.limits import MAX_ELEMENTS
from anyorder.ir.memory import Container
from anyorder.ir.nodes import Edge, Node
from anyorder.ir.subsets import Subset

READ, WRITE = "read", "write"
#: The name of the memory that side effects write to.
OUTSIDE = "the outside world"
Actor = Node | Edge | State | Transition
#: An address that is unique in the run; READ, WRITE or a WCR; who did it; and the memory that holds the address.
Record = tuple[int, str, Actor, "Memory"]
_COMBINE: dict[str, Callable[[Any, Any], Any]] = {
    "sum": lambda old, new: old + new,
    "product": lambda old, new: old * new,
    "min": min,
    "max": max,
}


def actor_id(actor: Actor) -> int:
    """A copy counts as its target, and a transition as its source."""
    if isinstance(actor, Edge):
        return actor.dst.id
    return actor.src.id if isinstance(actor, Transition) else actor.id


def describe(actor: Actor) -> str:
    if isinstance(actor, Edge):
        return f"the copy {actor}"
    return f"the transition {actor}" if isinstance(actor, Transition) else str(actor)


class RunState:
    """What all graphs of one run share."""

    def __init__(self, budget: int, summaries: bool, poison: bool) -> None:
        self.budget, self.summaries, self.poison = budget, summaries, poison
        self.steps = 0
        self.log: list[Record] = []
        self.env: Env = {LOSSES: []}
        self.effects: list[tuple[str, tuple[int | float, ...]]] = []
        self.states_run: set[int] = set()
        self.maps_run: set[int] = set()
        #: That of the value which is being computed. Each read adds to it, and a write stores it.
        self.derivation = 0
        #: The derivations of what acts other than through memory: side effects, and data that steers control flow.
        self.observed: set[int] = set()
        self.next_address = 0
        #: Who is running, for errors that do not know.
        self.actor: Actor | None = None
        #: A read that comes too early is one face of a race, so it waits until the state's races have been looked for.
        self.uninitialised: ExecutionError | None = None
        self.outside = Memory(self, OUTSIDE, "int64", 1)

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self.budget:
            raise ExecutionError("budget", f"the program did not end within {self.budget} steps")


class Memory:
    """One allocation. An uninitialised cell holds None."""

    __slots__ = ("base", "cells", "convert", "derivations", "dtype", "growth", "layout", "name", "run")

    def __init__(self, run: RunState, name: str, dtype: str, size: int, layout: Layout | None = None) -> None:
        self.run, self.name, self.dtype, self.layout = run, name, dtype, layout
        self.cells: list[Any] = [None] * size
        self.derivations = [0] * size
        self.convert = CONVERTERS[dtype]
        self.base = run.next_address
        run.next_address += size
        #: For cells under a WCR of floats: a bound on any partial result, and the finest unit that it counts.
        self.growth: dict[int, tuple[float, int]] = {}

    def element(self, position: int) -> str:
        """How the container that owns this memory would index a cell."""
        if self.layout is None:
            return self.name
        indices = [0] * len(self.layout)
        for dimension, (_, stride, offset) in sorted(
            enumerate(self.layout), key=lambda pair: (-pair[1][1], -pair[1][0])
        ):
            index, position = divmod(position, stride) if stride else (0, position)
            indices[dimension] = index - offset
        return f"{self.name}{indices}"

    def defined(self, position: int, actor: Actor) -> Any:
        value = self.cells[position]
        if value is not None:
            return value
        if self.run.uninitialised is None:
            reason = f"{describe(actor)} uses {self.element(position)}, which is uninitialised"
            self.run.uninitialised = ExecutionError("uninitialised", reason, (actor_id(actor),))
        return self.convert(0, self.run.env)

    def add_derivation(self, position: int, how: str) -> None:
        """For a value that joins the cell's own. The order of several makes no difference."""
        self.derivations[position] = hash(self.derivations[position] + hash((self.run.derivation, how)) ** 2)

    def combine(self, position: int, value: Any, wcr: str, actor: Actor) -> None:
        if self.run.poison and (value is None or self.cells[position] is None):
            self.cells[position] = None
            return
        old = self.defined(position, actor)
        if isinstance(value, float) and not self._exact_in_any_order(position, old, value, wcr):
            note_loss(self.run.env)
        self.cells[position] = self.convert(_COMBINE[wcr](old, value), self.run.env)

    def _exact_in_any_order(self, position: int, old: float, value: float, wcr: str) -> bool:
        if wcr in ("min", "max"):
            return not math.isnan(old) and not math.isnan(value)
        if self.run.env[LOSSES] or not math.isfinite(old) or not math.isfinite(value):
            return False
        (old_top, old_unit), (top, unit) = old.as_integer_ratio(), value.as_integer_ratio()
        bound, finest = self.growth.get(position, (1, 1))
        if wcr == "sum":
            bound, finest = max(bound, abs(old)) + abs(value), max(finest, old_unit, unit)
        else:
            bound = max(bound, abs(old_top)) * max(1, abs(top))
        self.growth[position] = bound, finest
        return bound <= 2 ** (53 if DTYPES[self.dtype].bits == 64 else 24) // finest


@dataclass(slots=True)
class Promise:
    """What a summary memlet, or a view's binding, says about the accesses made through it."""

    edge: Edge
    readable: set[int]
    writable: set[int]
    allows_wcr: bool
    written: set[int] = field(default_factory=set)

    def check(self, memory: Memory, position: int, mode: str, actor: Actor) -> None:
        if mode == READ:
            missing = None if position in self.readable or position in self.written else "a read of"
        elif position not in self.writable:
            missing = "a write to"
        else:
            missing = None if mode == WRITE or self.allows_wcr or position in self.written else f"the WCR ({mode}) on"
            self.written.add(position)
        if missing:
            reason = (
                f"the memlet of the edge {self.edge} does not cover {missing} "
                f"{memory.element(position)} by {describe(actor)}"
            )
            raise ExecutionError("summary", reason, (self.edge.src.id, self.edge.dst.id))


@dataclass(slots=True)
class TwoWays:
    """An argument that is both input and output: old values come by one path, and new ones leave by another."""

    incoming: Window
    outgoing: Window
    own: Promise

    def check(self, memory: Memory, position: int, mode: str, actor: Actor) -> None:
        is_new = mode != READ or position in self.own.written
        for promise in (self.own, *(self.outgoing if is_new else self.incoming).promises):
            promise.check(memory, position, mode, actor)


Check = Promise | TwoWays
#: The size, stride and offset of each dimension.
Layout = tuple[tuple[int, int, int], ...]


def layout_of(container: Container, env: Env) -> Layout:
    return _layout_function(container.shape, container.strides, container.offset)(container.name, env)


@lru_cache(maxsize=4096)
def _layout_function(*parts: tuple[Expr, ...]) -> Callable[[str, Env], Layout]:
    literal: Any = tuple(zip(*([part.integer for part in each] for each in parts), strict=True))
    if all(None not in dimension and dimension[0] >= 0 for dimension in literal):
        return lambda name, env: literal
    dimensions = [[closure(part) for part in dimension] for dimension in zip(*parts, strict=True)]

    def layout(name: str, env: Env) -> Layout:
        values = tuple([(size(env), stride(env), shift(env)) for size, stride, shift in dimensions])
        if min(values)[0] < 0:
            raise ExecutionError("shape", f"{name} has the shape {[size for size, _, _ in values]}")
        return values

    return layout


def allocate(run: RunState, container: Container, layout: Layout) -> Window:
    extent = 1 + sum([(size - 1) * stride for size, stride, _ in layout if size])
    if any(stride < 0 for _, stride, _ in layout) or extent > MAX_ELEMENTS:
        raise ExecutionError("shape", f"{container.name} has a negative stride or more than {MAX_ELEMENTS} elements")
    run.spend(extent // 64)
    return Window(container.name, Memory(run, container.name, container.dtype, extent, layout), 0, layout)


@lru_cache(maxsize=8192)
def spans_of(subset: Subset) -> Callable[[Env], list[range]]:
    """A function that gives a subset's concrete ranges."""
    literal: Any = [(part.start.integer, part.stop.integer, part.step.integer) for part in subset]
    if all(None not in part and part[2] for part in literal):
        ranges = [range(*part) for part in literal]
        return lambda env: ranges.copy()
    parts = [(closure(part.start), closure(part.stop), closure(part.step)) for part in subset]

    def spans(env: Env) -> list[range]:
        try:
            return [range(start(env), stop(env), step(env)) for start, stop, step in parts]
        except ValueError:
            raise ExecutionError("shape", f"[{subset}] has a step of 0") from None

    return spans


def count(spans: Sequence[range]) -> int:
    """The number of points. Unlike len(), this does not overflow."""
    return math.prod([(span[-1] - span[0]) // span.step + 1 if span else 0 for span in spans])


@dataclass(slots=True)
class Window:
    """A container as one graph sees it: some memory, a starting cell and a layout."""

    name: str
    memory: Memory
    start: int
    layout: Layout
    promises: tuple[Check, ...] = ()

    def position(self, indices: Sequence[int]) -> int:
        if len(indices) != len(self.layout):
            raise ExecutionError("shape", f"{self.name} has {len(self.layout)} dimension(s), not {len(indices)}")
        position = self.start
        for index, (size, stride, offset) in zip(indices, self.layout):  # noqa: B905 (a keyword is slow here)
            if not 0 <= index + offset < size:
                valid = ", ".join(f"{-offset}:{size - offset}" for size, _, offset in self.layout)
                raise ExecutionError("out-of-bounds", f"{self.name}{list(indices)} is outside {self.name}[{valid}]")
            position += (index + offset) * stride
        if not 0 <= position < len(self.memory.cells):
            raise ExecutionError(
                "out-of-bounds", f"{self.name}{list(indices)} is outside the memory of {self.memory.name}"
            )
        return position

    def whole(self) -> list[range]:
        return [range(-offset, size - offset) for size, _, offset in self.layout]

    def origin(self, spans: Sequence[range]) -> int:
        """Where a view of these ranges starts. Only what is then accessed has to be in bounds."""
        if len(spans) != len(self.layout):
            raise ExecutionError("shape", f"{self.name} has {len(self.layout)} dimension(s), not {len(spans)}")
        steps = [(span.start + offset) * stride for span, (_, stride, offset) in zip(spans, self.layout, strict=True)]
        return self.start + sum(steps)

    def positions(self, spans: Sequence[range]) -> list[int]:
        """The cells of a subset, in row-major order."""
        if not all(spans):
            return []
        self.position([span[0] for span in spans])
        self.position([span[-1] for span in spans])
        self.memory.run.spend(count(spans))
        positions = self.cells_of(spans)
        if min(positions) < 0 or max(positions) >= len(self.memory.cells):
            raise ExecutionError("out-of-bounds", f"{self.name} reaches outside the memory of {self.memory.name}")
        return positions

    def covered(self, spans: Sequence[range]) -> set[int]:
        """The cells of a summary, which may reach past the container."""
        inside = [_clipped(span, valid) for span, valid in zip(spans, self.whole(), strict=False)]
        # Checking summaries must not push a program over its budget, so it has a bound of its own.
        if count(inside) > MAX_ELEMENTS:
            raise ExecutionError("shape", f"an outer memlet of {self.name} covers more than {MAX_ELEMENTS} elements")
        return set(self.cells_of(inside))

    def cells_of(self, spans: Sequence[range]) -> list[int]:
        positions = [self.start]
        for span, (_, stride, offset) in zip(spans, self.layout):  # noqa: B905 (a keyword is slow here)
            if stride and len(positions) == 1:
                first = positions[0] + offset * stride
                positions = list(range(first + span.start * stride, first + span.stop * stride, span.step * stride))
            else:
                positions = [position + (index + offset) * stride for position in positions for index in span]
        return positions

    def peek(self, position: int, actor: Actor) -> Any:
        """Read a cell that may be uninitialised, as a copy does."""
        memory = self.memory
        memory.run.log.append((memory.base + position, READ, actor, memory))
        for promise in self.promises:
            promise.check(memory, position, READ, actor)
        return memory.cells[position]

    def read(self, position: int, actor: Actor) -> Any:
        memory = self.memory
        run, value = memory.run, memory.cells[position]
        run.log.append((memory.base + position, READ, actor, memory))  # As in `peek`, but this is the hottest path.
        for promise in self.promises:
            promise.check(memory, position, READ, actor)
        run.derivation = hash((run.derivation, memory.derivations[position]))
        return memory.defined(position, actor) if value is None else value

    def read_for_control(self, position: int, actor: Actor) -> Any:
        """Read a cell that a transition or a map's range depends on."""
        self.memory.run.observed.add(self.memory.derivations[position])
        return self.read(position, actor)

    def write(self, position: int, value: Any, wcr: str | None, actor: Actor) -> None:
        memory = self.memory
        memory.run.log.append((memory.base + position, wcr or WRITE, actor, memory))
        for promise in self.promises:
            promise.check(memory, position, wcr or WRITE, actor)
        if value is not None:
            value = memory.convert(value, memory.run.env)
        if wcr:
            memory.add_derivation(position, wcr)
            memory.combine(position, value, wcr, actor)
            return
        memory.cells[position] = value
        memory.derivations[position] = memory.run.derivation
        if memory.growth:
            memory.growth.pop(position, None)


def _clipped(span: range, valid: range) -> range:
    rising = span if span.step > 0 else span[::-1]
    skipped = max(0, -((rising.start - valid.start) // rising.step))
    return range(rising.start + skipped * rising.step, min(rising.stop, valid.stop), rising.step)
