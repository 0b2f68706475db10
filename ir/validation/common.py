"""Checks that rules of every level share."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

from anyorder.ir.errors import ValidationError
from anyorder.ir.expr import BITWISE, Expr, is_float, is_name
from anyorder.ir.graph import State, Transition
from anyorder.ir.memory import Container
from anyorder.ir.nodes import Edge, Node

Culprit = Node | State | Edge | Transition | Container | str


def broken(rule: str, culprit: Culprit, reason: str) -> ValidationError:
    ids: tuple[int, ...] = ()
    if isinstance(culprit, Edge | Transition):
        ids = culprit.src.id, culprit.dst.id
        where = f"{'edge' if isinstance(culprit, Edge) else 'transition'} {culprit}"
    elif isinstance(culprit, Node | State):
        ids = (culprit.id,)
        where = f"{'node' if isinstance(culprit, Node) else 'state'} {culprit}"
    else:
        where = f"container {culprit.name}" if isinstance(culprit, Container) else culprit
    error = ValidationError(rule, f"{where} {reason}", ids)
    error.culprit = culprit
    return error


def check_names(culprit: Culprit, names: Collection[str]) -> None:
    for name in names:
        if not is_name(name):
            raise broken("bad-name", culprit, f"uses {name!r}, which cannot be a name")
    if len(set(names)) != len(names):
        raise broken("duplicate-name", culprit, f"repeats a name among {', '.join(names)}")


def check_defined(culprit: Culprit, names: Iterable[str], floats: Mapping[str, bool]) -> None:
    """`floats` holds each name in scope, and whether it is a float."""
    for name in names:
        if name not in floats:
            raise broken("undefined-symbol", culprit, f"uses {name}, which is not a symbol or map parameter here")


def check_indices(culprit: Culprit, exprs: tuple[Expr, ...], floats: Mapping[str, bool]) -> None:
    """Sizes and indices are integers computed from integer symbols."""
    for expr in exprs:
        for name in expr.names:
            if floats.get(name, True):
                check_defined(culprit, [name], floats)
                raise broken("not-an-integer", culprit, f"uses the float {name} as a size or index")
        if not is_symbolic_integer(expr):
            raise broken("not-an-integer", culprit, f"uses {expr}, which is not an integer expression of symbols")


@lru_cache(maxsize=8192)
def is_symbolic_integer(expr: Expr) -> bool:
    parts = list(expr.walk())
    return not is_float(expr, {}) and not any(part.op == "index" or _misuses_float(part, {}) for part in parts)


def _misuses_float(part: Expr, floats: Mapping[str, bool]) -> bool:
    return (part.op == "index" or part.op in BITWISE) and any(is_float(arg, floats) for arg in part.args)


def check_types(culprit: Culprit, expr: Expr, floats: Mapping[str, bool]) -> None:
    for part in _integer_only_parts(expr):
        if _misuses_float(part, floats):
            raise broken("not-an-integer", culprit, f"needs integers in {part}")


@lru_cache(maxsize=8192)
def _integer_only_parts(expr: Expr) -> tuple[Expr, ...]:
    return tuple(part for part in expr.walk() if part.op == "index" or part.op in BITWISE)
