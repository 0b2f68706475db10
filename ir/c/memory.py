"""Containers as C: where they are allocated, and how an edge addresses them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from anyorder.ir.algebra import simplify
from anyorder.ir.c.expressions import constant, translate
from anyorder.ir.c.source import C_TYPES, CFunction, CVariable, Value, widened
from anyorder.ir.dtypes import DTYPES
from anyorder.ir.errors import IRError
from anyorder.ir.expr import ONE, ZERO, Expr
from anyorder.ir.graph import far_end
from anyorder.ir.memory import Container
from anyorder.ir.nodes import Access, Edge
from anyorder.ir.subsets import Subset

Symbols = Mapping[str, CVariable]
_MAX_STACK_ELEMENTS = 64  # Most transients are this small and need no `calloc`, and thousands fit a thread's stack.
_COMBINED = {
    "sum": "{old} + {new}",
    "product": "{old} * {new}",
    "min": "{new} < {old} ? {new} : {old}",
    "max": "{new} > {old} ? {new} : {old}",
}


class Buffer(NamedTuple):
    """A container's first element, and the symbols as they were when its layout was fixed."""

    container: Container
    pointer: CVariable
    symbols: Symbols


@dataclass(frozen=True)
class Context:
    """A place in a function, and what the program's names mean there."""

    function: CFunction
    symbols: Symbols
    #: By name, but a view by its access node, as each of those has its own binding.
    buffers: dict[str | Access, Buffer] = field(default_factory=dict)
    #: Whether other threads may be running this too.
    threaded: bool = False

    def write(self, line: str) -> None:
        self.function.lines.append(line)

    def with_symbols(self, more: Symbols) -> Context:
        return replace(self, symbols={**self.symbols, **more})

    def value(self, variable: CVariable) -> Value:
        return widened(self.function.name(variable), variable.dtype)

    def symbol(self, expr: Expr, symbols: Symbols | None = None) -> Value:
        variable = (self.symbols if symbols is None else symbols).get(expr.name)
        if variable is None or expr.op != "name":
            raise IRError(f"{expr} has no value")
        return self.value(variable)

    def text(self, expr: Expr, symbols: Symbols | None = None) -> str:
        """An expression that reads no memory."""
        if expr.op == "const":
            return constant(expr.number)[0]
        return translate(expr, lambda part: self.symbol(part, symbols))[0]

    def element(self, buffer: Buffer, indices: Sequence[str]) -> str:
        container, terms = buffer.container, []
        for index, offset, stride in zip(indices, container.offset, container.strides, strict=True):
            shifted = index if offset == ZERO else f"({index} + {self.text(offset, buffer.symbols)})"
            if shifted != "0LL":
                terms.append(shifted if stride == ONE else f"{shifted} * {self.text(stride, buffer.symbols)}")
        return f"{self.function.name(buffer.pointer)}[{' + '.join(terms) or 0}]"


class CPort(NamedTuple):
    """The container at one end of an edge's path, and the part of it that the edge names."""

    buffer: Buffer
    subset: Subset
    wcr: str | None

    @property
    def dtype(self) -> str:
        return self.buffer.container.dtype

    def element(self, context: Context, positions: Sequence[str] = ()) -> str:
        """Positions count within the subset. There is one for each dimension, or each that is not a single index."""
        given, every = iter(positions), len(positions) == len(self.subset)
        indices = []
        for span in self.subset:
            start = context.text(span.start)
            position = next(given, None) if every or not span.is_index else None
            if position is not None and span.step != ONE:
                position = f"({position} * {context.text(span.step)})"
            indices.append(start if position is None else position if start == "0LL" else f"({start} + {position})")
        return context.element(self.buffer, indices)

    def load(self, context: Context, positions: Sequence[str] = ()) -> Value:
        return widened(self.element(context, positions), self.dtype)

    def store(self, context: Context, value: str, positions: Sequence[str] = ()) -> None:
        element = self.element(context, positions)
        if self.wcr is None:
            context.write(f"{element} = {value};")
        else:
            context.write(f"{_combiner(context, self.dtype, self.wcr)}(&{element}, {value});")


def _combiner(context: Context, dtype: str, wcr: str) -> str:
    """A function that applies a WCR. Its parameter converts the value to the container's dtype first."""
    body = f"*cell = {_COMBINED[wcr].format(old='*cell', new='value')};"
    if context.threaded:
        # Atomic min and max need OpenMP 5.1, and compilers differ over atomic arithmetic on _Bool.
        is_atomic = wcr in ("sum", "product") and dtype != "bool"
        body = f"#pragma omp {'atomic' if is_atomic else 'critical'}\n{body}"
    return context.function.source.define(f"{C_TYPES[dtype]}* cell, {C_TYPES[dtype]} value", body)


def access_at(edge: Edge, reads: bool) -> Access:
    end = far_end(edge, reads)
    if not isinstance(end, Access):
        raise IRError(f"the edge {edge} leads to no access node")
    return end


def port_of(context: Context, edge: Edge, reads: bool, subset: Subset | None) -> CPort:
    node = access_at(edge, reads)
    buffer = context.buffers.get(node) or context.buffers[node.data]
    return CPort(buffer, buffer.container.whole if subset is None else subset, None if reads else edge.memlet.wcr)


@lru_cache(maxsize=4096)
def _extent(shape: tuple[Expr, ...], strides: tuple[Expr, ...]) -> Expr:
    extent = ONE
    for size, stride in zip(shape, strides, strict=True):
        extent += (size - 1) * stride
    return simplify(extent)


def _from_heap(context: Context, container: Container) -> str:
    extent = _extent(container.shape, container.strides)
    return f"calloc({context.text(extent)}, {max(DTYPES[container.dtype].bits // 8, 1)})"


def allocate(context: Context, container: Container, zeroed: bool) -> list[str]:
    """Give a transient new memory. Returns the statements that release it."""
    function, extent = context.function, _extent(container.shape, container.strides).integer
    on_stack = extent is not None and 0 < extent <= _MAX_STACK_ELEMENTS
    if on_stack:
        pointer = CVariable(container.dtype, is_pointer=True)
        initialiser = " = {0}" if zeroed else ""
        context.write(f"{C_TYPES[container.dtype]} {function.local(pointer)}[{extent}]{initialiser};")
    else:
        pointer = function.declare(container.dtype, _from_heap(context, container), is_pointer=True)
    context.buffers[container.name] = Buffer(container, pointer, context.symbols)
    return [] if on_stack else [f"free({function.name(pointer)});"]


def reserve(context: Context, container: Container, number: int) -> tuple[Callable[[], None], list[str]]:
    """Declare a transient that is persistent, or whose layout may change while its graph runs.

    Returns what to call before each use, which allocates if need be, and the statements that release it.
    """
    function, persists = context.function, container.lifetime == "persistent"
    layout = [part for part in container.shape + container.strides + container.offset if part.names]
    pointer, saved = CVariable(container.dtype, is_pointer=True), [CVariable("int64") for _ in layout]
    # The number keeps two equal nested graphs from sharing one function, and so one static variable.
    storage = f"static /* {number} */ " if persists else ""
    for variable in (pointer, *saved):
        context.write(f"{storage}{variable.c_type} {function.local(variable)} = 0;")
    context.buffers[container.name] = Buffer(container, pointer, context.symbols)
    name = function.name(pointer)

    def provide() -> None:
        pairs = [(function.name(variable), context.text(part)) for variable, part in zip(saved, layout, strict=True)]
        if persists and context.threaded:
            context.write("#pragma omp critical")
        with function.block(f"if ({' || '.join([f'!{name}', *(f'{old} != {new}' for old, new in pairs)])})"):
            function.lines += [f"{old} = {new};" for old, new in pairs]
            function.lines += [f"free({name});", f"{name} = {_from_heap(context, container)};"]

    return provide, [] if persists else [f"free({name});"]


def alias(context: Context, container: Container, port: CPort, symbols: Symbols) -> Buffer:
    """A view or a nested graph's argument: it starts at the port's first element and has its own layout."""
    pointer = context.function.declare(container.dtype, f"&{port.element(context)}", is_pointer=True)
    return Buffer(container, pointer, symbols)
