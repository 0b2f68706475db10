"""Expressions and tasklet code between DaCe's dialect of Python and the IR's. Each means what its C++ would do."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterator, Mapping
from typing import Any

import dace
import sympy
from dace import symbolic

from .. import releases
from .arithmetic import DTYPES, ExpressionLifter, Typed, Unliftable, converted, dtype_named

Names = Mapping[str, Typed]

_CACHED = 4096
"""The distinct expressions of some hundreds of programs, whose variants are lifted over and over."""
_LOWERED_CALLS = {"mod": "({0} % {1} + {1}) % {1}", "ceil_div": "int_ceil({0}, {1})"}


def _parsed(text: str) -> list[ast.stmt]:
    try:
        return ast.parse(text.strip()).body
    except SyntaxError as error:
        raise Unliftable("code that is not plain Python") from error


@functools.lru_cache(maxsize=_CACHED)
def _words(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(re.findall(r"[^\W\d]\w*", text)))


def _mentioned(text: str, names: Names) -> tuple[tuple[str, Typed], ...]:
    """All that lifting the text depends on, as a key for a cache."""
    return tuple((word, names[word]) for word in _words(text) if word in names)


class _CodeLifter:
    """Lifts one block of a tasklet. A local has the type of its first value, and ends with its block."""

    def __init__(self, names: Names, stored: Mapping[str, str], declared: dict[str, str]) -> None:
        self.names, self.stored, self.declared = dict(names), stored, declared
        self.expressions = ExpressionLifter(self.names, functools.partial(_lift_index, self.names))

    def lines(self, statements: list[ast.stmt]) -> Iterator[str]:
        for each in statements:
            if isinstance(each, ast.If):
                yield f"if {self.expressions.lift(each.test).text}:"
                yield from self._block(each.body)
                yield from ["else:", *self._block(each.orelse)] if each.orelse else []
            elif isinstance(each, ast.AnnAssign) and isinstance(each.target, ast.Name):
                name, dtype = each.target.id, dtype_named(each.annotation)
                if name not in self.names:
                    self.declared[name], self.names[name] = dtype, Typed(name, dtype)
                if each.value is not None:
                    yield self._assignment(each.target, converted(self.expressions.lift(each.value), dtype))
            elif isinstance(each, ast.AugAssign):
                yield self._assignment(each.target, self.expressions.lift(ast.BinOp(each.target, each.op, each.value)))
            elif isinstance(each, ast.Assign) and len(each.targets) == 1:
                yield self._assignment(each.targets[0], self.expressions.lift(each.value))
            elif not isinstance(each, ast.Pass) and not _changes_no_data(each):
                raise Unliftable(f"a statement of the kind {type(each).__name__}")

    def _block(self, statements: list[ast.stmt]) -> list[str]:
        lines = list(_CodeLifter(self.names, self.stored, self.declared).lines(statements))
        return [f"    {line}" for line in lines or ["pass"]]

    def _assignment(self, target: ast.expr, value: Typed) -> str:
        if isinstance(target, ast.Name) and target.id not in self.names:
            self.names[target.id] = Typed(target.id, value.dtype)
        place = self.expressions.lift(target)
        name = _words(ast.unparse(target))[0]
        value = converted(value, place.dtype)
        is_converted_anyway = place.dtype == (self.stored.get(name) or self.declared.get(name))
        text = value.uncast if is_converted_anyway and value.uncast else value.text
        return f"{name if isinstance(target, ast.Name) else place.text} = {text}"


def _changes_no_data(statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.Expr):
        return False
    return all(ast.unparse(node.func) == "printf" for node in ast.walk(statement) if isinstance(node, ast.Call))


def lift_code(text: str, names: Names, stored: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """The code, and the types of the locals that it declares. `stored` has the types of its outputs' containers."""
    return _lift_code(text, _mentioned(text, names), tuple(stored.items()))


@functools.lru_cache(maxsize=_CACHED)
def _lift_code(text: str, names: tuple[Any, ...], stored: tuple[Any, ...]) -> tuple[str, dict[str, str]]:
    declared: dict[str, str] = {}
    lines = _CodeLifter(dict(names), dict(stored), declared).lines(_parsed(text))
    return ast.unparse(ast.parse("\n".join(lines) or "pass")), declared


def lift_expression(text: str, names: Names, stored_as: str = "") -> str:
    """From the Python text of a condition, or of a value that a symbol of some type is given."""
    return _lift_expression(text, _mentioned(text, names), stored_as, False)


@functools.lru_cache(maxsize=_CACHED)
def _lift_expression(text: str, mentioned: tuple[Any, ...], stored_as: str, is_subset: bool) -> str:
    statements, names = _parsed(text), dict(mentioned)
    if len(statements) != 1 or not isinstance(statements[0], ast.Expr):
        raise Unliftable("code that is not an expression")
    value = ExpressionLifter(names, functools.partial(_lift_index, names), is_subset).lift(statements[0].value)
    return ast.unparse(ast.parse(value.uncast if value.dtype == stored_as and value.uncast else value.text))


def lift_size(value: Any, names: Names) -> str:
    """From what DaCe keeps in SymPy: a bound of a subset, a size or a stride, or a nested SDFG's symbol."""
    if isinstance(value, symbolic.SymExpr):
        value = value.expr
    if isinstance(value, (int, sympy.Integer)):
        return str(int(value))
    text = _printed(value)
    # The types of integers are left out, so that equal sizes stay equal wherever they stand.
    typed = tuple(pair for pair in _mentioned(text, names) if pair[1].is_float or pair[1].constant is not None)
    return _lift_expression(text, typed, "", True)


def lift_length(value: Any, names: Names) -> str:
    """Of a container. A caller works it out in Python, where `(N + 1) // 2` is exact. DaCe's C++ has `N/2 + 1/2`."""
    for rounding, whole in ((sympy.floor, symbolic.int_floor), (sympy.ceiling, symbolic.int_ceil)):
        if isinstance(value, sympy.Basic) and value.has(rounding):
            value = value.replace(rounding, lambda exact, whole=whole: whole(*sympy.together(exact).as_numer_denom()))
    return lift_size(value, names)


def _lift_index(names: Names, index: ast.expr) -> str:
    text = ast.unparse(index)
    # SymPy may rewrite a division, and not always to what C++ would have computed. It cannot read casts or elements.
    if re.search("[/%]", text) and not re.search(r"[.\[]", text):
        return lift_size(text, names)
    return _lift_expression(text, _mentioned(text, names), "", True)


@functools.lru_cache(maxsize=_CACHED, typed=True)
def _printed(value: Any) -> str:
    value = symbolic.pystr_to_symbolic(value) if isinstance(value, str) else value
    text = str(symbolic.DaceSympyPrinter(frozenset()).doprint(value))
    # DaCe turns SymPy's exact quotients into integer division before it prints C++, which is slow.
    return str(symbolic.symstr(value)) if "/" in text else text


def _filled(template: str, arguments: list[ast.expr]) -> ast.expr:
    return ast.parse(template.format(*(f"({ast.unparse(each)})" for each in arguments)), mode="eval").body


def lift_dtype(dtype: Any) -> str:
    name = dtype.as_numpy_dtype().name if type(dtype) is dace.typeclass else str(dtype)
    if name not in DTYPES:
        raise Unliftable(f"the type {name}")
    return str(name)


def lower_dtype(name: str) -> Any:
    return getattr(dace, "bool_" if name == "bool" else name)


class _Lower(ast.NodeTransformer):
    """Respells the IR's expressions for a "tasklet", a "transition" or a "subset"."""

    def __init__(self, place: str, subscripted: frozenset[str] = frozenset()) -> None:
        self.place, self.subscripted = place, subscripted

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return _filled("{0}[0]", [node]) if node.id in self.subscripted else node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        node.slice = self.visit(node.slice)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if self.place == "subset" and isinstance(node.op, (ast.Div, ast.FloorDiv)):
            return _filled("int_floor({0}, {1})", [node.left, node.right])
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        name = ast.unparse(node.func)
        node.args = [self.visit(argument) for argument in node.args]
        if name in _LOWERED_CALLS:
            return _filled(_LOWERED_CALLS[name], node.args)
        if name not in DTYPES:
            return node
        if self.place == "tasklet":
            return _filled(f"{type_name(name)}({{0}})", node.args)
        return _filled("int({0})", node.args) if "int" in name else node.args[0]  # Only a tasklet knows `dace`.


def type_name(dtype: str) -> str:
    return "dace.bool_" if dtype == "bool" else f"dace.{dtype}"


class _IndicesAsLocals(ast.NodeTransformer):
    """Keeps remainders in subscripts from SymPy, which would make `i % 5` of `(i % 5 + 5) % 5`."""

    def __init__(self) -> None:
        self.count = 0
        self.pending: list[ast.stmt] = []

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        indices = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        named = [self._named(index) if "%" in ast.unparse(index) else index for index in indices]
        node.slice = ast.Tuple(named) if len(named) > 1 else named[0]
        return node

    def _named(self, index: ast.expr) -> ast.expr:
        self.count += 1
        self.pending += ast.parse(f"index_{self.count}_ = {ast.unparse(index)}").body
        return ast.Name(f"index_{self.count}_")

    def visit_Assign(self, node: ast.stmt) -> list[ast.stmt]:
        outer, self.pending = self.pending, []
        self.generic_visit(node)
        own, self.pending = self.pending, outer
        return [*own, node]

    visit_If = visit_Assign


def lower_code(text: str) -> str:
    tree = _Lower("tasklet").visit(ast.parse(text))
    return ast.unparse(tree if releases.mod_floors() else _IndicesAsLocals().visit(tree))


def lower_transition(text: str, subscripted: frozenset[str]) -> str:
    """`subscripted` names the IR's scalars that have become arrays of one element."""
    return ast.unparse(_Lower("transition", subscripted).visit(ast.parse(text)))


@functools.lru_cache(maxsize=_CACHED)
def lower_value(text: str) -> Any:
    if text.isdecimal():
        return sympy.Integer(text)
    return symbolic.pystr_to_symbolic(ast.unparse(_Lower("subset").visit(ast.parse(text))))
