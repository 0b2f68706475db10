"""One graph while it is being generated: its containers, its variables and what surely holds values."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from anyorder.fuzz.generate.affine import ONE, Linear, Shape, Variable, Window, covers, joined, variables_of, whole
from anyorder.fuzz.generate.choices import Chooser
from anyorder.fuzz.generate.features import Feature
from anyorder.fuzz.generate.headroom import Headroom
from anyorder.fuzz.generate.styles import Style
from anyorder.ir import Editor, Graph, Memlet, Node, State, Subset, container, parse_subset

Strides = tuple[Shape, ...]  # each stride is a product of sizes
_COUNTER_NAMES = ("i", "j", "k")
_SIZE_NAMES = ("N", "M")
# Old containers go out of use, so that a long program is as dense in interactions as a short one.
_WORKING_SET = 8
# Optional nesting stops at this depth, and where a body would run more often than this.
_MAX_DEPTH = 4
_MAX_RUNS = 64


@dataclass(eq=False)
class Array:
    """A container. Windows count from 0 whatever its offset is."""

    name: str
    dtype: str
    shape: Shape
    strides: Strides
    offset: tuple[int, ...]
    transient: bool
    writable: bool = True
    #: The WCRs that a write may have, where None is a plain write. A nested graph's caller narrows these.
    updates: tuple[str | None, ...] = (None, "sum", "max", "min", "product")


Known = dict[Array, tuple[Window, ...]]


@dataclass(frozen=True)
class Part:
    """Elements that an operation reads or writes. It writes all of them, unless with a WCR or dynamically."""

    array: Array
    window: Window
    wcr: str | None = None
    dynamic: bool = False

    @property
    def shape(self) -> Shape:
        return tuple(span.length for span in self.window)

    @property
    def is_point(self) -> bool:
        return all(span.length == ONE for span in self.window)

    @property
    def must_fill(self) -> bool:
        return not (self.wcr or self.dynamic)


@dataclass(frozen=True, kw_only=True)
class Port(Part):
    """A part, and where an edge for it attaches. A target's `old` is a source for the very same elements."""

    node: Node
    connector: str | None = None
    old: Port | None = None


@dataclass
class Shared:
    """What all graphs of a program have in common."""

    chooser: Chooser
    style: Style
    editor: Editor
    fill_graph: Callable[[Space, list[Part]], None]
    sizes: list[Linear] = field(default_factory=list)
    shapes: list[Shape] = field(default_factory=list)
    dtype: str = "float64"
    headroom: Headroom = field(default_factory=Headroom)
    ages: Iterator[int] = field(default_factory=count)


class Space:
    """One graph while it is being generated. Every part of the generator asks it what is there, and adds through it."""

    def __init__(self, shared: Shared, graph: Graph, parent: Space | None = None) -> None:
        self.shared, self.graph, self.parent = shared, graph, parent
        self.chooser, self.style, self.editor = shared.chooser, shared.style, shared.editor
        self.state: State = self.editor.add_state(graph)
        #: For each container in use, the windows that surely hold values here.
        self.known: Known = {}
        self.unread: dict[Array, Window] = {}
        self.last_read: deque[Array] = deque(maxlen=3)
        self.last_range: Shape = ()
        self.live: list[Variable] = list(parent.live) if parent else []
        #: At most how often the current place runs one after another, and side by side.
        self.repeats: int = parent.repeats if parent else 1
        self.lanes: int = parent.lanes if parent else 1
        self.depth: int = parent.depth if parent else 0
        self.in_map: bool = parent.in_map if parent else False
        self.may_have_effects = True
        self.symbol_mapping: dict[str, str] = {}
        self._names: dict[int, tuple[str, int]] = {}
        self._containers = count()

    def has(self, feature: Feature) -> bool:
        return feature in self.style.features

    def wants(self, feature: Feature, probability: float) -> bool:
        return self.has(feature) and self.chooser.chance(probability)

    def departs(self) -> bool:
        """Whether to do something other than the plain thing."""
        return self.chooser.chance(self.style.irregular)

    @property
    def spent(self) -> int:
        """How many nodes and states the whole program has."""
        return self.editor.program.next_id

    @property
    def may_grow(self) -> bool:
        """Whether there is room for one more level of maps, graphs or loops."""
        return self.depth < _MAX_DEPTH and self.repeats * self.lanes <= _MAX_RUNS

    # Variables

    @property
    def counter(self) -> Variable | None:
        """That of the innermost loop of this graph."""
        return next((each for each in reversed(self.live) if each.role == "counter" and self.owns(each)), None)

    def variable(self, role: str, low: Linear, high: Linear, name: str | None = None) -> Variable:
        """A new variable of this graph, which is live until the enclosing `region` ends."""
        variable = Variable(next(self.shared.ages), role, low, high)
        if name is None:
            taken = [self._names[other.age][0] for other in self.live if other.age in self._names]
            free = _unused(_COUNTER_NAMES if role == "counter" else ("p", "q"), [*taken, *self.symbol_mapping])
            name = free[self.chooser.chance(0.15)]
        self._names[variable.age] = name, 0
        self.live.append(variable)
        return variable

    def owns(self, variable: Variable) -> bool:
        return variable.age in self._names and self._names[variable.age][0] not in self.symbol_mapping

    def name_of(self, variable: Variable) -> str:
        return self._resolve(variable)[0]

    def _resolve(self, variable: Variable) -> tuple[str, int]:
        """A name and its distance from the variable. A variable from outside is declared when first used."""
        if variable.age not in self._names:
            self._names[variable.age] = self._import(variable)
        return self._names[variable.age]

    def _import(self, variable: Variable) -> tuple[str, int]:
        stems = _SIZE_NAMES if variable.role == "size" else _COUNTER_NAMES
        taken = [name for name, _ in self._names.values()]
        if self.parent is None:
            name, shift = _unused(stems, taken)[0], 0
        else:
            renames = self.wants(Feature.SYMBOL_MAPPING, 0.6)
            outer = self.parent.name_of(variable)
            name = self.chooser.pick(_unused(stems, taken)[:2]) if renames or outer in taken else outer
            shift = int(renames and self.chooser.chance(0.3))
            self.symbol_mapping[name] = self.parent.text(Linear(shift, ((variable, 1),)))
        self.editor.add_symbol(self.graph, name)
        return name, shift

    @contextmanager
    def region(self, repeats: int = 1, lanes: int = 1) -> Iterator[None]:
        """A loop body, a branch or a map."""
        saved = len(self.live), self.repeats, self.lanes, self.depth, self.in_map
        self.repeats *= repeats
        self.lanes *= lanes
        self.depth += 1
        yield
        live, self.repeats, self.lanes, self.depth, self.in_map = saved
        del self.live[live:]

    # Text

    def text(self, value: Linear) -> str:
        constant, parts = value.constant, []
        for variable, factor in value.terms:
            name, shift = self._resolve(variable)
            constant -= factor * shift
            parts.append((factor < 0, name if abs(factor) == 1 else f"{abs(factor)} * {name}"))
        if not parts:
            return str(constant)
        if constant:
            parts.append((constant < 0, str(abs(constant))))
        text = " ".join(f"{'-' if negative else '+'} {part}" for negative, part in sorted(parts, key=lambda p: p[0]))
        return text[2:] if text[0] == "+" else f"-{text[2:]}"

    def indices(self, part: Part) -> str:
        texts = []
        for span, offset in zip(part.window, part.array.offset, strict=True):
            start = self.text(span.start.shifted(-offset))
            stop = "" if span.length == ONE else f":{self.text(span.last.shifted(1 - offset))}"
            texts.append(f"{start}{stop}:{span.step}" if stop and span.step != 1 else start + stop)
        return ", ".join(texts)

    def subset(self, part: Part) -> Subset:
        return parse_subset(self.indices(part))

    def memlet(self, part: Part) -> Memlet:
        return Memlet(part.array.name, self.subset(part), wcr=part.wcr, dynamic=part.dynamic)

    # Containers

    def container_name(self, stem: str) -> str:
        return f"{stem}{next(self._containers)}"

    def declare(self, array: Array, **options: Any) -> Array:
        """The options are those of `container`. An array of shape () becomes a scalar, which has the shape (1,)."""
        strides = [" * ".join(f"({self.text(size)})" for size in factors) or "1" for factors in array.strides]
        shape = [self.text(size) for size in array.shape]
        options |= {"strides": strides or None, "offset": array.offset or None, "transient": array.transient}
        self.editor.set_container(self.graph, container(array.name, array.dtype, shape, **options))
        if not array.shape:
            array.shape, array.strides, array.offset = (ONE,), ((),), (0,)
        return array

    def admit(self, array: Array, initialised: bool) -> None:
        """Let later operations use an array."""
        self.known[array] = (whole(array.shape),) if initialised else ()
        if len(self.known) > _WORKING_SET and self.parent is None:
            idle = (other for other in self.known if other not in self.unread)
            retired = next(idle, next(iter(self.known)))
            if retired is not array:
                del self.known[retired]
                self.unread.pop(retired, None)

    def holds_values(self, array: Array, window: Window) -> bool:
        return any(covers(known, window) for known in self.known.get(array, ()))

    def forget_since(self, before: Known) -> None:
        """Assume nothing of what ran since `before` held. Arguments that are new since then came with values."""
        initial = {array: (whole(array.shape),) for array in self.known if not array.transient and not self.parent}
        self.known = {array: before.get(array, initial.get(array, ())) for array in self.known}

    def note_write(self, part: Part) -> None:
        if part.array not in self.known:
            return
        # Nothing is remembered in terms of a symbol that a transition may change.
        if part.must_fill and all(variable.role != "assigned" for variable in variables_of(part.window)):
            self.note_values(part.array, part.window)
        self.unread.pop(part.array, None)
        # Where a part of an array was updated, the next reader may well want all of it.
        everything = whole(part.array.shape)
        widens = part.window != everything and self.holds_values(part.array, everything) and self.chooser.chance(0.5)
        self.unread[part.array] = everything if widens and self.counter is None else part.window

    def note_values(self, array: Array, window: Window) -> None:
        if self.holds_values(array, window):
            return
        kept = []
        for other in self.known[array]:
            window = joined(other, window) or window
            if not covers(window, other):
                kept.append(other)
        self.known[array] = (*kept[-3:], window)


def _unused(stems: tuple[str, ...], taken: Iterable[str]) -> list[str]:
    """At least two names."""
    used = set(taken)
    names = (f"{stem}{number or ''}" for number in range(len(used) + 2) for stem in stems)
    return [name for name in names if name not in used]
