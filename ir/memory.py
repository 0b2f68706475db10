"""Containers, and the memlets that name parts of them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from anyorder.ir.algebra import product, simplify
from anyorder.ir.errors import ParseError
from anyorder.ir.expr import ONE, ZERO, Expr
from anyorder.ir.formats.syntax import ExprLike, as_expr
from anyorder.ir.subsets import Range, Subset, parse_subset

WCR_KINDS = ("sum", "product", "min", "max")
LIFETIMES = ("scope", "graph", "persistent")
_WHOLE_MEMLET = re.compile(r"\s*(\w+)\[([^\[\]]*)\](?:\s*->\s*\[([^\[\]]*)\])?\s*")


@dataclass(frozen=True, slots=True)
class Container:
    """A named array of at least one dimension. Make one with `container()`.

    The program's own arguments have sizes of 1 or more. Elsewhere a symbolic size may also come to 0.

    Index `i` of a dimension is valid if `0 <= i + offset < size`. The address is the sum of `(i + offset) * stride`.

    - An *argument* (not transient) is an input and a result. In a nested graph it aliases the caller's memory.
    - A *transient* starts uninitialised, or zeroed if any of its access nodes has `setzero`. With the lifetime "scope"
      it is made anew on each entry to the innermost scope that holds all of its uses: an iteration of a map, a run of
      a state, else a run of the graph. With "graph" it is always the last, and "persistent" also survives calls.
    - A *view* is a transient with no memory. Each of its access nodes is bound by an edge with the connector `views`
      on the view's side. It starts at the first element of that edge's subset and uses its own strides.

    A `scalar` has the shape (1,), and a transition may read it by its bare name. `storage` is a label with no effect.
    """

    name: str
    dtype: str
    shape: tuple[Expr, ...]
    strides: tuple[Expr, ...]
    offset: tuple[Expr, ...]
    transient: bool = False
    view: bool = False
    scalar: bool = False
    lifetime: str = "scope"
    storage: str = "default"

    @property
    def whole(self) -> Subset:
        """The subset of all elements."""
        return _whole(self.shape, self.offset)

    @property
    def size(self) -> Expr:
        return self.whole.size

    @property
    def names(self) -> tuple[str, ...]:
        """The symbols that its layout depends on."""
        return tuple(dict.fromkeys([name for part in self.shape + self.strides + self.offset for name in part.names]))

    def substitute(self, values: Mapping[str, Expr]) -> Container:
        shape, strides, offset = (
            _normal(part.substitute(values) for part in parts) for parts in (self.shape, self.strides, self.offset)
        )
        return replace(self, shape=shape, strides=strides, offset=offset)


@lru_cache(maxsize=4096)
def _whole(shape: tuple[Expr, ...], offset: tuple[Expr, ...]) -> Subset:
    return Subset(Range(-shift, size - shift) for size, shift in zip(shape, offset, strict=True))


@lru_cache(maxsize=4096)
def row_major(shape: tuple[Expr, ...]) -> tuple[Expr, ...]:
    """The strides of a dense array in C order."""
    return tuple(product(shape[dimension + 1 :]) for dimension in range(len(shape)))


def _normal(parts: Iterable[ExprLike]) -> tuple[Expr, ...]:
    return tuple([simplify(as_expr(part)) for part in parts])


def container(
    name: str,
    dtype: str = "float64",
    shape: Iterable[ExprLike] = (),
    *,
    strides: Iterable[ExprLike] | None = None,
    offset: Iterable[ExprLike] | None = None,
    transient: bool = False,
    view: bool = False,
    lifetime: str = "scope",
    storage: str = "default",
) -> Container:
    """A container, in C order unless strides are given. An empty shape makes a scalar, and a view is transient."""
    given = _normal(shape)
    sizes = given or (ONE,)
    steps = row_major(sizes) if strides is None else _normal(strides)
    shifts = (ZERO,) * len(sizes) if offset is None else _normal(offset)
    return Container(name, dtype, sizes, steps, shifts, transient or view, view, not given, lifetime, storage)


@dataclass(frozen=True, slots=True)
class Memlet:
    """What an edge moves. `Memlet()`, also called EMPTY, moves nothing and only orders two nodes.

    On a path through map entries or exits, the innermost memlet is the real access. The outer ones, and those on a
    nested graph's edges, are summaries: passes trust them, but their `wcr`, `dynamic` and `volume` have no effect.

    `subset` indexes `data`. On a copy, `data` may name either end (the source, if both have one name) and
    `other_subset` indexes the other. Both have as many elements, which are paired in row-major order.

    With `wcr` (one of WCR_KINDS) a write becomes `old = f(old, value)`, after the value is converted to the
    container's dtype. A tasklet must write every element of an output unless the memlet is `dynamic` or, for an
    array output, has a `wcr` or a `volume`. `volume` counts the elements moved; None stands for the subset's size.
    """

    data: str = ""
    subset: Subset = Subset()  # noqa: RUF009 (it is immutable)
    other_subset: Subset | None = None
    wcr: str | None = None
    dynamic: bool = False
    volume: Expr | None = None

    @property
    def is_empty(self) -> bool:
        return not self.data

    @property
    def names(self) -> tuple[str, ...]:
        """The symbols that it uses, perhaps with repeats."""
        names = self.subset.names if self.other_subset is None else self.subset.names + self.other_subset.names
        return names if self.volume is None else names + self.volume.names

    def substitute(self, values: Mapping[str, Expr]) -> Memlet:
        if not any(name in values for name in self.names):
            return self
        other = None if self.other_subset is None else self.other_subset.substitute(values)
        volume = None if self.volume is None else simplify(self.volume.substitute(values))
        return replace(self, subset=self.subset.substitute(values), other_subset=other, volume=volume)

    def __str__(self) -> str:
        if self.is_empty:
            return ""
        text = f"{self.data}[{self.subset}]"
        if self.other_subset is not None:
            text += f" -> [{self.other_subset}]"
        if self.wcr:
            text += f" wcr {self.wcr}"
        if self.dynamic:
            text += " dynamic"
        return text if self.volume is None else f"{text} volume [{self.volume}]"


EMPTY = Memlet()


def memlet(text: str, *, wcr: str | None = None, dynamic: bool = False, volume: ExprLike | None = None) -> Memlet:
    """A memlet from `A[0:N, i]` or, for a copy, `A[0:4] -> [0:2, 0:2]`."""
    match = _WHOLE_MEMLET.fullmatch(text)
    if match is None:
        raise ParseError(f"expected a memlet such as A[0:N] or A[0:2] -> [1:3], not {text!r}")
    other = None if match[3] is None else parse_subset(match[3])
    return Memlet(match[1], parse_subset(match[2]), other, wcr, dynamic, None if volume is None else as_expr(volume))
