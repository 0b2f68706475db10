"""Reads the parts of the text format that fit on one line."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

from anyorder.ir.dtypes import DTYPES
from anyorder.ir.expr import TRUE, Expr
from anyorder.ir.formats.scanner import Scanner
from anyorder.ir.formats.syntax import parse_expr
from anyorder.ir.limits import MAX_RANK
from anyorder.ir.memory import EMPTY, LIFETIMES, WCR_KINDS, Container, Memlet, container
from anyorder.ir.subsets import parse_subset

T = TypeVar("T")
_CONTAINER_OPTIONS = ("strides", "offset", "lifetime", "storage")


class Reference(NamedTuple):
    """A name that may be defined further down."""

    name: str
    line: Scanner
    position: int

    def resolve(self, known: Mapping[str, T], what: str) -> T:
        if self.name not in known:
            raise self.line.error(f"there is no {what} called {self.name} here", self.position)
        return known[self.name]

    def define(self, known: dict[str, T], value: T) -> None:
        if self.name in known:
            raise self.line.error(f"{self.name} is defined twice", self.position)
        known[self.name] = value


def reference(line: Scanner) -> Reference:
    position = line.position
    return Reference(line.name(), line, position)


class EdgeTail(NamedTuple):
    """What follows the name of an edge's source. `position` is that of the target's name."""

    src_conn: str | None
    position: int
    dst: str
    dst_conn: str | None
    memlet: Memlet


def dataflow_line(line: Scanner) -> tuple[str, int, EdgeTail | None]:
    """Reads a whole edge, or a node as far as its `=`."""
    position, name = line.position, line.name()
    if line.accept("="):
        return name, position, None
    src_conn = line.name() if line.accept(".") else None
    if not line.accept("->"):
        raise line.expected("'->'" if src_conn else "'=' or '->'")
    dst_position, dst, dst_conn = line.position, line.name(), line.name() if line.accept(".") else None
    return name, position, EdgeTail(src_conn, dst_position, dst, dst_conn, _memlet(line) if line.accept(":") else EMPTY)


def ports(line: Scanner) -> tuple[tuple[str, ...], tuple[str, ...]]:
    inputs = tuple(line.listed("()", line.name))
    line.expect("->")
    return inputs, tuple(line.listed("()", line.name))


def number_literal(line: Scanner) -> int | float:
    position = line.position
    value = line.embedded(parse_expr)
    if value.op != "const":
        raise line.error("expected a number", position)
    return value.number


def typed_name(line: Scanner) -> tuple[str, str]:
    name = line.name()
    line.expect(":")
    return name, line.one_of(DTYPES)


def _binding(line: Scanner) -> tuple[Reference, Expr]:
    name = reference(line)
    line.expect("=")
    return name, line.embedded(parse_expr)


def symbol_mapping(line: Scanner) -> dict[str, Expr]:
    mapping: dict[str, Expr] = {}
    for name, value in line.listed("()", lambda: _binding(line)):
        name.define(mapping, value)
    return mapping


def transition_clauses(line: Scanner) -> tuple[Expr, tuple[tuple[str, Expr], ...]]:
    condition = line.enclosed("()", parse_expr) if line.keyword("if") else TRUE
    bindings = line.listed("()", lambda: _binding(line)) if line.keyword("do") else []
    return condition, tuple((name.name, value) for name, value in bindings)


def _dimensions(line: Scanner) -> list[Expr]:
    position = line.position
    sizes = line.listed("[]", lambda: line.embedded(parse_expr))
    if not 1 <= len(sizes) <= MAX_RANK:
        raise line.error(f"expected 1 to {MAX_RANK} dimensions", position)
    return sizes


def declaration(line: Scanner) -> Container:
    role = line.name()
    name, dtype = typed_name(line)
    shape = _dimensions(line) if line.sees("[") else []
    options: dict[str, Any] = {}
    while option := line.keyword(*(each for each in _CONTAINER_OPTIONS if each not in options)):
        if option == "lifetime":
            options[option] = line.one_of(LIFETIMES)
        else:
            options[option] = line.name_or_string() if option == "storage" else _dimensions(line)
    return container(name, dtype, shape, transient=role != "argument", view=role == "view", **options)


def _memlet(line: Scanner) -> Memlet:
    data, subset = line.name(), line.enclosed("[]", parse_subset)
    other = line.enclosed("[]", parse_subset) if line.accept("->") else None
    if line.at_end:
        return Memlet(data, subset, other)
    wcr = line.one_of(WCR_KINDS) if line.keyword("wcr") else None
    dynamic = line.keyword("dynamic") is not None
    volume = line.enclosed("[]", parse_expr) if line.keyword("volume") else None
    return Memlet(data, subset, other, wcr, dynamic, volume)
